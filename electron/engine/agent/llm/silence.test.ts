import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { LOCAL_STALL_MS } from './local/llama-server.ts';
import { SilenceWatch } from './silence.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const pass = (minutes) => vi.advanceTimersByTimeAsync(minutes * 60_000);
const local = (checkAlive) => ({ url: 'here', stallMs: LOCAL_STALL_MS, checkAlive });

test('a model that reasons for long is left alone while anything comes, and given up after five silent minutes', async () => {
  const waits = [];
  using watch = new SilenceWatch({ url: 'there' }, { onQuiet: (wait) => waits.push(wait) });
  for (let round = 0; round < 10; round++) {
    await pass(4);
    watch.hear();
  }
  const since = Date.now();
  await pass(4);
  expect([watch.signal.aborted, waits.at(-1).silence]).toEqual([false, { since, until: since + 290_000 }]);
  await pass(1);
  expect(watch.signal.reason).toMatchObject({ silence: 'midway', message: expect.stringContaining('for 5 min') });
});

test('a local server that answers checks has an hour, once', async () => {
  using watch = new SilenceWatch(
    local(async () => {}),
    {},
  );
  await pass(59);
  expect(watch.signal.aborted).toBe(false);
  await pass(1);
  expect(watch.signal.reason).toMatchObject({ isTransient: false, message: expect.stringContaining('for 60 min') });
});

test('a local server that answers nothing is given up after five minutes', async () => {
  using watch = new SilenceWatch(
    local(() => new Promise(() => {})),
    {},
  );
  await pass(4);
  expect(watch.signal.aborted).toBe(false);
  await pass(1);
  expect(watch.signal.reason).toMatchObject({ isTransient: false, message: expect.stringContaining('Restart it') });
});

test('after another model is chosen, a reply goes on for as long as it keeps arriving', async () => {
  const choice = new AbortController();
  using watch = new SilenceWatch({ url: 'there' }, { replaced: choice.signal });
  watch.hear();
  choice.abort();
  await pass(0.4);
  expect(watch.signal.aborted).toBe(false);
  await pass(0.1);
  expect(watch.signal.reason.isReplaced).toBe(true);
});
