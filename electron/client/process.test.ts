import { Readable } from 'node:stream';
import { setImmediate as tick } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { Peer } from '../protocol/connection/peer.ts';
import { runInSandbox } from './process.ts';

/** Plays the engine at the wire: it answers every call, and records the parameters. */
function fakeEngine() {
  const requests = [];
  const send = (message) => peer.receive(JSON.stringify({ jsonrpc: '2.0', ...message }));
  const peer = new Peer((text) => {
    const request = JSON.parse(text);
    requests.push(request);
    queueMicrotask(() => send({ id: request.id, result: {} }));
  });
  const { promise: closed, resolve: disconnect } = Promise.withResolvers();
  const calls = (name) => requests.filter(({ method }) => method === `process/${name}`).map(({ params }) => params);
  const notify = (name, params) =>
    send({ method: `process/${name}`, params: { process: calls('open')[0].process, ...params } });
  return { session: { peer, closed }, calls, notify, disconnect };
}

const COMMAND = { task: 't1', argv: ['cat'], onOutput: () => {} };

test('input is forwarded and then closed, and only the output and status of this process are read', async () => {
  const { session, calls, notify } = fakeEngine();
  const output = [];
  const status = runInSandbox(session, {
    ...COMMAND,
    input: Readable.from([Buffer.from('in')]),
    onOutput: (stream, bytes) => output.push(`${stream} ${bytes}`),
  });
  await vi.waitFor(() => expect(calls('write').map(({ data }) => data)).toEqual([btoa('in'), null]));
  notify('output', { process: 'another', stream: 'stdout', data: btoa('not ours') });
  notify('exit', { process: 'another', status: 0, error: null });
  notify('output', { stream: 'stderr', data: btoa('ours') });
  notify('exit', { status: 3, error: null });
  expect([await status, output]).toEqual([3, ['stderr ours']]);
});

test('output is acknowledged only once the reader has taken it', async () => {
  const { session, calls, notify } = fakeEngine();
  const taken = Promise.withResolvers();
  void runInSandbox(session, { ...COMMAND, onOutput: () => taken.promise });
  notify('output', { stream: 'stdout', data: btoa('four') });
  await tick();
  expect(calls('acknowledge')).toEqual([]);
  taken.resolve();
  await vi.waitFor(() => expect(calls('acknowledge')).toMatchObject([{ bytes: 4 }]));
});

test.each([
  ['its sandbox stops', ({ notify }) => notify('exit', { status: null, error: 'It crashed.' }), /It crashed/],
  ['the connection closes', ({ disconnect }) => disconnect(), /connection .* was lost/],
])('a process fails when %s', async (_when, end, message) => {
  const engine = fakeEngine();
  const status = runInSandbox(engine.session, COMMAND);
  end(engine);
  await expect(status).rejects.toMatchObject({ code: 'sandbox_lost', message: expect.stringMatching(message) });
});
