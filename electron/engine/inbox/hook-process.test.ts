import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryDirectory } from '../folders/testing/tree.ts';
import { runHookProcess } from './hook-process.ts';

const run = (command, input = '{}', seconds = 30, cwd = temporaryDirectory()) =>
  runHookProcess({ command, searchPath: ['/usr/bin', '/bin'] }, cwd, input, seconds);

test('a large input arrives whole, and a hook need not read it', async () => {
  const [cwd, input] = [temporaryDirectory(), 'é'.repeat(1_000_000)];
  expect([await run('cat /dev/stdin > got', input, 30, cwd), await run('true', input)]).toEqual([null, null]);
  expect(readFileSync(join(cwd, 'got'), 'utf8') === `${input}\n`).toBe(true);
});

test('a hook that takes too long is stopped', async () => {
  expect(await run('sleep 100 & sleep 100', '{}', 0.2)).toBe('It was stopped after 0.2 seconds.');
});

test('a program that is missing is named', async () => {
  expect(await run('no-such-program')).toMatch(/status 127.*no-such-program/s);
});
