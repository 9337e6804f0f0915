import { once } from 'node:events';
import { extname, join } from 'node:path';
import { Worker } from 'node:worker_threads';
import type { DocumentComparison, DocumentKind } from '../../../protocol/document-diff.ts';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';

const WORKER_FILE = join(import.meta.dirname, `compare-main${extname(import.meta.filename)}`);
const TIMEOUT_SECONDS = 60;

/** Compares the extracted contents in a worker thread, since hostile contents can make a comparison take minutes. */
export async function compareInWorker(
  kind: DocumentKind,
  json: Buffer,
  signal: AbortSignal,
): Promise<DocumentComparison> {
  const worker = new Worker(WORKER_FILE, {
    workerData: { kind, json },
    resourceLimits: { maxOldGenerationSizeMb: 1024 },
  });
  const deadline = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  try {
    return (await once(worker, 'message', { signal: AbortSignal.any([signal, deadline]) }))[0];
  } catch (error) {
    signal.throwIfAborted();
    const why = deadline.aborted ? `Comparing it took over ${TIMEOUT_SECONDS} seconds.` : getErrorMessage(error);
    throw new Failure('file_refused', `${why} Save a copy to look at it.`);
  } finally {
    await worker.on('error', () => {}).terminate();
  }
}
