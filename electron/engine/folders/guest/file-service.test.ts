import { Duplex } from 'node:stream';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { EmptyReply, FileService } from './file-service.ts';

const HEARTBEAT = Buffer.of(0x48, 0, 0, 0, 0);
const DONE = Buffer.concat([Buffer.of(0x4a, 0, 0, 0, 11), Buffer.from('{"done":{}}')]);

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] }));
afterEach(() => void vi.useRealTimers());

/** A service that sends only what the test pushes. */
function quietService() {
  const connections = [];
  const files = new FileService(async (restart) => {
    connections.push({ restart, stream: new Duplex({ read() {}, write: (_data, _encoding, next) => next() }) });
    return connections.at(-1).stream;
  });
  return {
    files,
    connections,
    ask: (signal?) => files.request({}, EmptyReply, signal).catch(({ message }) => message),
  };
}

test('a service is restarted once after it fell silent, and not after a request was given up', async () => {
  const { connections, ask } = quietService();
  const unanswered = ask();
  await vi.advanceTimersByTimeAsync(90_000);
  expect(await unanswered).toContain('nothing for 90 seconds');

  const abort = new AbortController();
  const givenUp = ask(abort.signal);
  await vi.advanceTimersByTimeAsync(1000);
  abort.abort(new Error('Given up'));
  expect(await givenUp).toBe('Given up');

  const answered = ask();
  await vi.advanceTimersByTimeAsync(1000);
  connections[2].stream.push(DONE);
  expect(await answered).toEqual({});
  expect(connections.map(({ restart }) => restart)).toEqual([false, true, false]);
});

test('a service is heard when it has nothing to do, or shows that it is at work', async () => {
  const { files, connections, ask } = quietService();
  await files.waitForActivity();

  const answered = ask();
  const seen = [];
  void files.waitForActivity().then(() => seen.push('heard'));
  void files.waitUntilIdle().then(() => seen.push('drained'));
  await vi.advanceTimersByTimeAsync(60_000);
  expect(seen).toEqual([]);
  connections[0].stream.push(HEARTBEAT);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(seen).toEqual(['heard']);
  connections[0].stream.push(DONE);
  expect(await answered).toEqual({});
});
