import { randomUUID } from 'node:crypto';
import { Failure } from '../protocol/failure.ts';
import type { Params } from '../protocol/methods.ts';
import type { Session } from './session.ts';

export const CONNECTION_LOST = 'The connection to the Guesthouse engine was lost.';

export interface ProcessOptions extends Omit<Params<'process/open'>, 'process'> {
  /** Without this, the process gets an empty standard input. */
  input?: AsyncIterable<Buffer>;
  onStart?(): void;
  /** A chunk is acknowledged once the returned promise settles, so a slow reader pauses the process. */
  onOutput(stream: 'stdout' | 'stderr', bytes: Buffer): unknown;
}

/** Runs a program in a task's sandbox, and returns its exit status. Fails with `sandbox_lost` if it ends without one. */
export async function runInSandbox(
  { peer, closed }: Pick<Session, 'peer' | 'closed'>,
  { input, onStart, onOutput, ...command }: ProcessOptions,
): Promise<number> {
  const id = randomUUID();
  // Writes and acknowledgements fail only when the process or the connection is gone, which `exit` reports.
  const ignore = (): void => {};

  const stopReading = peer.on('process/output', ({ process, stream, data }) => {
    if (process !== id) return;
    const bytes = Buffer.from(data, 'base64');
    Promise.resolve(onOutput(stream, bytes))
      .finally(() => peer.call('process/acknowledge', { process, bytes: bytes.length }))
      .catch(ignore);
  });
  let stopWaiting = ignore;
  const exit = new Promise<{ status: number | null; error: string | null }>((resolve) => {
    stopWaiting = peer.on('process/exit', (result) => result.process === id && resolve(result));
    void closed.then(() => resolve({ status: null, error: CONNECTION_LOST }));
  });
  const forwardInput = async (): Promise<void> => {
    for await (const chunk of input ?? [])
      await peer.call('process/write', { process: id, data: chunk.toString('base64') });
    await peer.call('process/write', { process: id, data: null });
  };

  try {
    await peer.call('process/open', { process: id, ...command });
    onStart?.();
    forwardInput().catch(ignore);
    const { status, error } = await exit;
    if (status === null) throw new Failure('sandbox_lost', error ?? 'The sandbox stopped.');
    return status;
  } finally {
    stopReading();
    stopWaiting();
  }
}
