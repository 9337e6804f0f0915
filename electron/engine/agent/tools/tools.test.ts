import { expect, test } from 'vitest';
import { BUILT_IN_TOOLS } from './all.ts';
import { bash } from './bash.ts';
import { OutputCapture } from './capture.ts';
import { getPageOfLines } from './files.ts';
import { toDeclaration, validateCall } from './validate.ts';

test('a 0 counts as left out where a number starts at 1, and a negative one is refused', () => {
  const { parameters } = BUILT_IN_TOOLS.find(({ name }) => name === 'read_file');
  expect(parameters.parse({ path: 'a', offset: 0, limit: 0, page: 2 })).toEqual({
    path: 'a',
    offset: null,
    limit: null,
    page: 2,
  });
  expect(validateCall('bash', { command: 'ls', timeout_seconds: 0 }, [bash]).refusal).toBeNull();
  expect(validateCall('read_file', { path: 'a', offset: -1 }, BUILT_IN_TOOLS).refusal).toContain('offset');
});

test('the pages of a file add up to the file', () => {
  const text = Array.from({ length: 9000 }, (_, line) => `line ${line}\n`).join('');
  let whole = '';
  let pages = 0;
  for (let offset = 1; offset; pages++) {
    const [page, next] = getPageOfLines(text, offset, Number.MAX_SAFE_INTEGER).split(/\[Lines .* offset (\d+)\.\]$/);
    whole += page;
    offset = Number(next);
  }
  expect([whole, pages]).toEqual([text, 3]);
});

test('captured output is whole below the limit, and never has half a character above it', () => {
  const captured = (text) => {
    const capture = new OutputCapture();
    const bytes = Buffer.from(text);
    for (let at = 0; at < bytes.length; at += 7) capture.add(bytes.subarray(at, at + 7));
    return capture.text;
  };
  expect(captured('😀é'.repeat(9000))).toBe('😀é'.repeat(9000));
  expect(captured(`a${'😀'.repeat(40_000)}b`)).toMatch(
    /^a(😀)+\n\[\.\.\. \d+ characters of output left out \.\.\.\]\n(😀)+b$/u,
  );
});

test.each([
  ['nesting without end', JSON.parse(`${'{"a":'.repeat(5000)}1${'}'.repeat(5000)}`), 'nested'],
  ['a list', ['ls'], 'not a complete JSON object'],
  ['nothing', undefined, 'not a complete JSON object'],
  ['half a character', { command: 'echo \ud83d' }, 'broken Unicode'],
])('a call with %s is refused', (_name, input, reason) => {
  expect(validateCall('bash', input, [bash]).refusal).toContain(reason);
});

test('tools are declared without unions of types, and still take a null for what is left out', () => {
  expect(JSON.stringify(BUILT_IN_TOOLS.map((tool) => toDeclaration(tool).schema))).not.toMatch(/anyOf|"null"|9007199/);
  expect(toDeclaration(bash).schema.properties.timeout_seconds).toMatchObject({ type: 'number', maximum: 7200 });
  expect(validateCall('bash', { command: 'ls', timeout_seconds: null }, [bash]).refusal).toBeNull();
});
