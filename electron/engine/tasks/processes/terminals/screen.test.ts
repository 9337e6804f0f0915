import { expect, test } from 'vitest';
import { linkTo } from './filter.ts';
import { Screen } from './screen.ts';

const SIZE = { cols: 20, rows: 6 };

async function screenOf(text) {
  const answers = [];
  const screen = new Screen(SIZE, (answer) => answers.push(answer));
  await screen.write([text]);
  return { screen, answers };
}

test.each([
  ['scrollback in colour', `${'\x1b[31mred\x1b[0m 日本語😀\r\n'.repeat(30)}$ `, 'more'],
  ['a line that is just full', 'x'.repeat(20), 'y'],
  ['a cursor above a full last line', `\x1b[6;1H${'x'.repeat(20)}\x1b[2;5H`, 'y'],
  ['a full-screen program', '$ vim\r\n\x1b[?1049h\x1b[Htext\x1b[6;1H\x1b[44mbar\x1b[2;2H', 'y\x1b[?1049lback'],
  ['a scrolling region', '\x1b[?1049htop\x1b[6;1Hbottom\x1b[2;5r\x1b[5;1Ha', '\r\nb\r\nc'],
])('a replay of %s goes on as the original does', async (_name, before, after) => {
  const { screen: original } = await screenOf(before);
  const { screen: copy } = await screenOf(original.replay(100));
  expect(copy.replay(100)).toBe(original.replay(100));
  const [went, goes] = await Promise.all([screenOf(before + after), screenOf(original.replay(100) + after)]);
  expect(goes.screen.replay(100)).toBe(went.screen.replay(100));
});

test.each([
  [
    'short, long and empty lines',
    Array.from({ length: 400 }, (_, n) => `\x1b[3${n % 8}m${'日x'.repeat(n % 23)}\r\n`).join(''),
  ],
  ['one endless line', '0123456'.repeat(2000)],
  ['lines under a full-screen program', `${'line\r\n'.repeat(350)}\x1b[?1049h\x1b[Hon top`],
])('the history of %s comes back whole', async (_name, text) => {
  const { screen: original } = await screenOf(text);
  const { screen: copy } = await screenOf(await original.history());
  expect(copy.replay(10_000)).toBe(original.replay(10_000));
});

test("a replay holds a program's modes, and none of its queries", async () => {
  const modes = ['\x1b[?25l', '\x1b[?1006h', '\x1b[?1002h', '\x1b[?2004h', '\x1b[?1h', '\x1b[6 q'];
  const { screen, answers } = await screenOf(`${modes.join('')}ab\x1b[6n`);
  for (const mode of modes) expect(screen.replay(0)).toContain(mode);
  expect([answers, (await screenOf(screen.replay(0))).answers]).toEqual([['\x1b[1;3R'], []]);
});

test('an emoji and a wide character take two cells each', async () => {
  expect((await screenOf('😀日a\x1b[6n')).answers).toEqual(['\x1b[1;6R']);
});

test('a replay keeps links', async () => {
  const [docs, one] = [
    `${linkTo('https://a.test/')}文 docs 文${linkTo('')}`,
    `${linkTo('https://b.test/')}x${linkTo('')}`,
  ];
  const { screen } = await screenOf(`see ${docs} ${one}!`);
  // biome-ignore lint/suspicious/noControlCharactersInRegex: it takes out the underlining
  expect(screen.replay(0).replace(/\x1b\[[\d;]*[mH]/g, '')).toBe(`see ${docs} ${one}!`);
});

test('links that are written over one another run out of room', async () => {
  const { screen } = await screenOf(`\r${linkTo('https://a.test/')}x`.repeat(4999));
  expect(screen.hasRoomForLink).toBe(true);
  await screen.write([`${linkTo('https://a.test/')}x`]);
  expect(screen.hasRoomForLink).toBe(false);
});
