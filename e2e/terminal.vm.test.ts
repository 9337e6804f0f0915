import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { openSuite } from './support/suite.ts';
import { runCliOnTerminal, SIZE, viewTerminal } from './support/terminal.ts';
import { until } from './support/world.ts';

const suite = openSuite();
const PROMPT = 'agent@guesthouse';
let task: string;

const cli = (...args) => suite.world.cli(...args);

async function view(terminal?) {
  const viewer = await viewTerminal(suite.world, task, terminal);
  onTestFinished(viewer.close);
  return viewer;
}

beforeAll(async () => {
  task = await suite.newTask('--folder', suite.world.folder('work', { 'note.txt': 'first line\n' }));
  suite.sharedTask = task;
});

/** Opens a terminal, and waits until its shell answers. */
async function openShell() {
  const viewer = await view();
  await viewer.type('echo typed-$((6 * 7))\r');
  await viewer.shows('typed-42');
  return viewer;
}

test('a terminal outlives its viewer, with its scrollback and a full-screen program', async () => {
  const first = await view();
  await first.type('seq 50; vim note.txt\r');
  await first.shows('first line');
  await first.type('o日本語😀\x1b');
  await first.shows('日本語😀');
  first.close();

  const second = await view(first.number);
  expect(second.received[0].text).toMatch(/\n1\r\n2\r\n.*\n50\r\n.*\[\?1049h.*first line.*日本語😀/s);
  await until(async () => (await cli('terminals', task))[0].program === 'vim');
  expect(await suite.world.sh(task, 'ls -A')).toBe('note.txt\n');
  await second.type(':wq\r');
  // A full-screen program drops what is typed while it leaves, so each is followed to its very end.
  await second.shows(new RegExp(`\n50\r\n.*${PROMPT}`, 's'));
  expect(second.drawn()).not.toContain('first line');
  await second.type('top; echo left-$((1 + 2))\r');
  await second.shows('%CPU');
  await second.type('q');
  await second.shows('left-3');
  await until(async () => (await cli('terminals', task))[0].program === null);
  expect(await suite.changes(task)).toEqual(['modified note.txt']);
  await second.resize({ cols: 77, rows: 21 });
  await second.type('\x15stty size; tail -n1 note.txt; exit 4\r');
  await second.shows('21 77\r\n日本語😀');
  expect(await until(() => second.ending)).toEqual({ status: 4, reason: null });
  await cli('terminals', 'close', task, String(first.number));
});

test('a query is answered once, however many viewers there are and come', async () => {
  const main = await openShell();
  await view(main.number);
  await main.type(
    `clear; stty -echo; printf '\\e[6n\\e[c'; echo asked-$((1 + 1)); read -r all; stty echo; echo "got\${all//$'\\e'/ }."\r`,
  );
  await main.shows('asked-2');
  await (await view(main.number)).shows('asked-2');
  await main.type('\r');
  expect((await main.shows(/got .*\./))[0]).toBe('got [1;1R [?1;2c.');
});

test('a flood waits for no stalled viewer, sends it little, and ends on Ctrl-C', async () => {
  const main = await openShell();
  const [stalled, start] = [await view(main.number), main.received.length];
  stalled.stalled = true;
  await main.type(`yes '日本語😀 é'\r`);
  const total = (received) => received.reduce((sum, { text }) => sum + text.length, 0);
  await until(() => total(main.received) > 400_000);
  expect(total(stalled.received)).toBeLessThan(100_000);

  await stalled.type('\x03');
  await until(() => main.drawn().split('é').at(-1).includes(PROMPT));
  await main.type('echo after-$((2 + 2))\r');
  await main.shows('after-4');
  stalled.resume();
  await stalled.shows('after-4');
  expect(stalled.received.map(({ kind }) => kind)).toContain('screen');
  // The guest's own terminal may cut a character where it drops its output at the Ctrl-C.
  const [flood] = main.received
    .slice(start)
    .map(({ text }) => text)
    .join('')
    .split(/.{0,20}\^C/);
  expect(flood.match(/\ufffd/g)).toBeNull();
});

test('with no viewer a flood runs to its end, of which the last 10,000 lines stay', async () => {
  const first = await view();
  await first.type('seq 40000; exit\r');
  first.close();
  await until(async () => (await cli('terminals', task)).at(-1).state === 'ended');
  const [{ text }] = (await view(first.number)).received;
  const numbers = text.replaceAll('\x1b[0m', '').match(/^\d+$/gm).map(Number);
  expect(numbers).toEqual(Array.from({ length: numbers.length }, (_, index) => 40_001 - numbers.length + index));
  expect(numbers.length).toBe(10_000 + SIZE.rows - 2);
});

test('"guesthouse shell" keeps the clipboard and links from the sandbox, and can be left and joined', async () => {
  const first = runCliOnTerminal(suite.world, 'shell', task);
  await first.shows(PROMPT);
  first.type(
    `kept=yes; printf 'a\\e]52;c;c2VjcmV0\\a\\e]52;c;?\\a\\e]8;;http://a.test\\ab\\e]8;;\\a\\e[6n\\e[31mc\\n'; read -rsd R\r`,
  );
  await first.shows('ab\x1b[31mc');
  first.type('~.');
  expect(await first.status).toBe(0);
  expect(first.output).not.toContain('\x1b]');
  const [, number] = /--attach (\d+)/.exec(first.output);

  const second = runCliOnTerminal(suite.world, 'shell', task, '--attach', number);
  await second.shows('b\x1b[31mc');
  second.type('nohup sleep 4100 >/dev/null 2>&1 & sleep 0.3; echo "kept=$kept"; exit 5\r');
  await second.shows('kept=yes\r\n');
  expect(await second.status).toBe(5);
  expect(await cli('jobs', task)).toMatchObject([{ origin: 'user', state: 'running', command: '(a terminal)' }]);
  await cli('jobs', 'stop', task, '1');
  expect(await suite.world.attempt('shell', task, '--attach', '99')).toMatchObject({
    status: 125,
    value: { error: { code: 'not_found' } },
  });
});

test('"exec" is filtered on a terminal, and a killed "shell" leaves nothing behind', async () => {
  const exec = runCliOnTerminal(suite.world, 'exec', task, '--', 'printf', 'a\\e]52;c;c2VjcmV0\\a\\e[31mb');
  expect([await exec.status, exec.output]).toEqual([0, expect.stringContaining('a\x1b[31mb')]);

  const before = await cli('terminals', task);
  const shell = suite.world.start(['shell', task], { input: null });
  await until(() => shell.output.stdout.includes(PROMPT));
  expect(await cli('terminals', task)).toHaveLength(before.length + 1);
  shell.child.kill('SIGKILL');
  await until(async () => (await cli('terminals', task)).length === before.length);
});
