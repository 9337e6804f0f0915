import { expect, test } from 'vitest';
import { JobLog } from './log.ts';

test('a reader gets each character once and whole, as plain text', () => {
  const [log, bytes] = [new JobLog(), Buffer.from('é😀日本語\n'.repeat(50))];
  let [text, from] = ['', 0];
  for (let at = 0; at < bytes.length; at += 5) {
    log.add(bytes.subarray(at, at + 5));
    const { output, next } = log.since(from);
    [text, from] = [text + output, next];
  }
  expect(text).toBe(bytes.toString());
  log.add(Buffer.from('\x1b[32mok\x1b[0m\r\n10%\r20%'));
  log.addNote('[Ours]');
  expect(log.since(from).output).toBe('ok\n10%\n20%\n[Ours]\n');
});

test('of a flood only the end is kept, and what is missed is counted', () => {
  const log = new JobLog();
  for (let count = 0; count < 1000; count++) log.add(Buffer.from('😀'.repeat(1000)));
  expect(log.tail.length).toBe(200_000);
  expect(log.since(0, 5)).toEqual({ output: '😀😀', missed: 1_999_996, next: 2_000_000 });
  expect(log.since(3_000_000)).toEqual({ output: '', missed: 0, next: 2_000_000 });
});
