import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { OutputBacklog } from './backlog.ts';

async function backlogOf(text, times) {
  const source = new PassThrough({ highWaterMark: 8 << 20 });
  const backlog = new OutputBacklog(source);
  for (let count = 0; count < times; count++) source.write(text);
  source.end('last');
  await backlog.hasMore();
  const rest = async () => {
    const parts = [];
    while (await backlog.hasMore()) parts.push(backlog.take(10_000));
    return Buffer.concat(parts).toString();
  };
  return { source, backlog, rest };
}

test('a flood pauses its source, and nothing of it is lost', async () => {
  const { source, rest } = await backlogOf('日本語\r\n'.repeat(1000), 300);
  expect(source.readableLength).toBeGreaterThan(3_000_000);
  expect(await rest()).toBe(`${'日本語\r\n'.repeat(300_000)}last`);
});

test.each([
  ['lines', '日本語\r\n', /^\r\n(日本語\r\n){1,400}last$/],
  ['one long line', '😀é', /^é?(😀é){1,700}last$/u],
])('skipping a flood of %s leaves its end, in whole characters', async (_name, text, left) => {
  const { backlog, rest } = await backlogOf(text.repeat(1000), 300);
  expect(backlog.skipFlood()).toBe(true);
  expect(await rest()).toMatch(left);
});

test('ordinary output is never skipped', async () => {
  const { backlog, rest } = await backlogOf('line\r\n', 5000);
  expect([backlog.skipFlood(), await rest()]).toEqual([false, `${'line\r\n'.repeat(5000)}last`]);
});
