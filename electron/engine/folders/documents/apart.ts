import { once } from 'node:events';
import { extname, join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { Failure, messageOf } from '../../../protocol/failure.ts';
import type { Comparison, DocumentKind } from '../../../protocol/review.ts';

const PROGRAM = join(import.meta.dirname, `compare-main${extname(import.meta.filename)}`);
const DEADLINE_SECONDS = 60;

/** Compares the extracted contents in a worker thread, since hostile contents can make a comparison take minutes. */
export async function compareApart(kind: DocumentKind, json: Buffer, signal: AbortSignal): Promise<Comparison> {
  const worker = new Worker(PROGRAM, { workerData: { kind, json }, resourceLimits: { maxOldGenerationSizeMb: 1024 } });
  const deadline = AbortSignal.timeout(DEADLINE_SECONDS * 1000);
  try {
    return (await once(worker, 'message', { signal: AbortSignal.any([signal, deadline]) }))[0];
  } catch (error) {
    signal.throwIfAborted();
    const why = deadline.aborted ? `Comparing it took over ${DEADLINE_SECONDS} seconds.` : messageOf(error);
    throw new Failure('file_refused', `${why} Save a copy to look at it.`);
  } finally {
    await worker.on('error', () => {}).terminate();
  }
}
