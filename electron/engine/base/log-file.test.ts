import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { trimLogFile } from './log-file.ts';

test('a log keeps its last whole lines, and its writer goes on at the new end', () => {
  const directory = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const path = join(directory, 'log');
  const writer = openSync(path, 'a');
  for (let line = 0; line < 6; line++) {
    writeSync(writer, `line ${line}\n`);
    trimLogFile(path, 36);
  }
  writeSync(writer, 'later\n');
  closeSync(writer);
  expect(readFileSync(path, 'utf8')).toBe('line 4\nline 5\nlater\n');
});
