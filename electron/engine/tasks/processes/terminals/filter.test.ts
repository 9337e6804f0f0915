import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { OutputFilter } from './filter.ts';

const LIMITS = { cols: 80, rows: 24, hasRoomForLink: true };

function filtered(text, step = Number.POSITIVE_INFINITY, limits = LIMITS) {
  const [filter, bytes, pieces] = [new OutputFilter(limits), Buffer.from(text), []];
  for (let at = 0; at < bytes.length; at += step) pieces.push(filter.push(bytes.subarray(at, at + step)));
  return {
    pieces,
    withQueries: pieces.map(({ withQueries }) => withQueries).join(''),
    shown: pieces.map(({ shown }) => shown).join(''),
  };
}

test('text, colours and cursor movements pass, in whole characters and whole sequences', () => {
  const parts = [
    '日',
    '😀',
    'e',
    '\u0301',
    '\x1b[38:2::1:2:3m',
    '\x1b[3;4H',
    '\x1b(0',
    '\x1b[?1049h',
    '\x1b[5 q',
    '\r',
  ];
  const { pieces } = filtered(parts.join(''), 1);
  expect(pieces.map(({ shown }) => shown).filter(Boolean)).toEqual(parts);
});

test.each([
  ['setting the clipboard', '\x1b]52;c;c2VjcmV0\x07'],
  ['setting it at length', `\x1b]52;c;${'QUJD'.repeat(50_000)}\x1b\\`],
  ['reading the clipboard', '\x1b]52;c;?\x1b\\'],
  ['the same for a multiplexer to pass on', '\x1bPtmux;\x1b\x1b]52;c;?\x07\x1b\\'],
  ['paste events', '\x1b[?5522h'],
  ['a file transfer', '\x1b]1337;File=name=YQ==:YQ==\x07\x1b_Ga=T,t=f;L2V0Yw==\x1b\\'],
  ['setting and reporting the title', '\x1b]0;rm -rf\x07\x1b[21t'],
  ['moving the window, printing and the answerback', '\x1b[3;0;0t\x1b[5i\x05\x1bZ'],
  ['a keyboard protocol that not every viewer has', '\x1b[>1u\x1b[>4;2m'],
  ['eight-bit controls', '\u009d\u009b\u0090'],
])('%s is dropped', (_name, sequence) => {
  for (const step of [3, 1024])
    expect(filtered(`a${sequence}b`, step)).toMatchObject({ withQueries: 'ab', shown: 'ab' });
});

test("queries go to the engine's screen and to no viewer", () => {
  const queries = '\x1b[6n\x1b[c\x1b[>c\x1b[?2004$p';
  expect(filtered(`a${queries}b`)).toMatchObject({ withQueries: `a${queries}b`, shown: 'ab' });
});

test.each([
  ['\x1b[2147483647S\x1b[999999999L\x1b[0T', '\x1b[24S\x1b[24L\x1b[1T'],
  ['x\x1b[2147483647b\x1b[99999I', 'x\x1b[80b\x1b[80I'],
  ['e\u0301\x1b[9b', 'e\u0301'],
  ['\x1b[123456789;1H', '\x1b[9999;1H'],
  [`e${'\u0301\x1b[5i'.repeat(5000)}!`, `e${'\u0301'.repeat(16)}!`],
])('what would stall an emulator or grow without end is bounded: %#', (input, output) => {
  expect(filtered(input, 7).shown).toBe(output);
});

test('a link keeps only a web address, as a browser reads it', () => {
  const link = (address, limits?) => filtered(`\x1b]8;id=1;${address}\x07`, 5, limits).shown.slice(5, -2);
  expect(link('https://bücher.test/a b')).toBe('https://xn--bcher-kva.test/a%20b');
  const refused = ['file:///etc/passwd', 'javascript:alert(1)', 'ssh://a.test', `http://a.test/${'x'.repeat(9000)}`];
  expect(refused.map((address) => link(address))).toEqual(['', '', '', '']);
  expect(link('https://a.test', { ...LIMITS, hasRoomForLink: false })).toBe('');
});

test('no mix of fragments puts together a sequence that would not pass whole', () => {
  const fragment = fc.constantFrom(
    ...'\x1b \x1b \x1b [ ] P \\ \x07 \x18 \0 52 8; ; ? 6 n c t h m 1049 é \x9c'.split(' '),
  );
  fc.assert(
    fc.property(fc.array(fragment, { maxLength: 40, size: 'max' }), fc.integer({ min: 1, max: 9 }), (parts, step) => {
      const { shown } = filtered(parts.join(''), step);
      expect(filtered(shown).shown).toBe(shown);
      expect(filtered(parts.join('')).shown).toBe(shown);
    }),
    { seed: 1, numRuns: 3000 },
  );
});
