import { PassThrough } from 'node:stream';
import { setImmediate as tick } from 'node:timers/promises';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { ContainerLink, MAX_SILENCE_SECONDS } from './link.ts';

const KB = 1024;

function frame(kind, channel, payload = Buffer.alloc(0), size = payload.length) {
  const header = Buffer.alloc(9, kind);
  header.writeUInt32BE(channel, 1);
  header.writeUInt32BE(size, 5);
  return Buffer.concat([header, payload]);
}

const credit = (bytes) => Buffer.from(bytes.toString(16).padStart(8, '0'), 'hex');

function connect() {
  const [container, engine] = [new PassThrough(), new PassThrough()];
  const link = new ContainerLink(container, engine);
  onTestFinished(() => link.end('The test is over.'));
  const sent = { bytes: 0 };
  engine.on('data', (data) => {
    sent.bytes += data.length;
  });
  return { link, container, sent };
}

afterEach(() => void vi.useRealTimers());

test.each([
  ['more than a window that nobody reads', Array(9).fill(frame('D', 1, Buffer.alloc(128 * KB))), 'rules'],
  ['a flood of single bytes that nobody reads', Array(1100).fill(frame('D', 1, Buffer.alloc(1))), 'rules'],
  ['credit that it was never owed', [frame('W', 1, credit(1))], 'rules'],
  ['data after its end', [frame('E', 1), frame('D', 1, Buffer.from('x'))], 'rules'],
  ['a frame of a gigabyte', [frame('D', 1, Buffer.alloc(0), 2 ** 30)], 'no frame'],
  ["a shell's greeting", [Buffer.from('Welcome to the build machine\n')], 'no frame'],
])('a container that sends %s loses its link', async (_name, frames, reason) => {
  const { link, container } = connect();
  const channel = link.open();
  container.write(Buffer.concat(frames));
  expect([await link.ended, await link.ready, channel.destroyed]).toEqual([
    expect.stringContaining(reason),
    false,
    true,
  ]);
});

test('a write waits for the container to take it', async () => {
  const { link, container, sent } = connect();
  const written = vi.fn();
  link.open().write(Buffer.alloc(1500 * KB), written);
  await tick();
  expect([Math.round(sent.bytes / KB), written.mock.calls.length]).toEqual([1024, 0]);
  container.write(frame('W', 1, credit(512 * KB)));
  await vi.waitFor(() => expect([Math.round(sent.bytes / KB), written.mock.calls.length]).toEqual([1500, 1]));
});

test('the number of channels is bounded, and a closed one makes room', async () => {
  const { link } = connect();
  const channels = Array.from({ length: 800 }, () => link.open());
  expect(channels.filter(({ destroyed }) => !destroyed)).toHaveLength(768);
  channels[0].destroy();
  await tick();
  expect(link.open().destroyed).toBe(false);
});

test('silence ends the link, and an answer to a ping puts that off', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  const { link, container } = connect();
  vi.advanceTimersByTime((MAX_SILENCE_SECONDS - 2) * 1000);
  container.write(frame('P', 0));
  await tick();
  vi.advanceTimersByTime((MAX_SILENCE_SECONDS - 2) * 1000);
  expect(link.isAlive).toBe(true);
  vi.advanceTimersByTime(3000);
  expect(await link.ended).toContain('silent for 30 seconds');
});

test('credit from a container that reads nothing does not let a writer go on', async () => {
  const container = new PassThrough();
  const link = new ContainerLink(container, new PassThrough());
  onTestFinished(() => link.end('The test is over.'));
  const written = vi.fn();
  link.open().write(Buffer.alloc(512 * KB), written);
  container.write(frame('W', 1, credit(512 * KB)));
  await tick();
  expect([link.isAlive, written.mock.calls.length]).toEqual([true, 0]);
});

test("the keys that detach a runtime's client never reach it", () => {
  const engine = new PassThrough();
  const link = new ContainerLink(new PassThrough(), engine);
  link.writeFile('/file', Buffer.from([0x10, 0x11]));
  expect(engine.read().toString('hex')).toMatch(/100011$/);
  link.end('The test is over.');
});
