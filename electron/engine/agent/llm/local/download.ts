import { createReadStream } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../../../../protocol/failure.ts';
import { sha256OfChunks } from '../../../base/hash.ts';
import { removeWithRetry, renameWithRetry } from '../../../base/held-files.ts';
import { describeRootCause } from '../providers/errors.ts';
import { DownloadInterruptedError, type HubClient, type HubFile } from './hub.ts';

/** The download gives up after this many attempts in a row that bring no new byte. */
const MAX_ATTEMPTS = 4;
const FIRST_PAUSE_MS = 500;
const STALL_MS = 60_000;

export interface DownloadRequest extends HubFile {
  hub: HubClient;
  source: string;
  /** The final path. The file gets this name only once it is complete and verified. */
  path: string;
  signal: AbortSignal;
  onChecking(): void;
}

export function getPartialPath(path: string): string {
  return `${path}.part`;
}

/** Appends to the partial file whatever one request delivers. */
async function appendFromHub(
  part: FileHandle,
  from: number,
  { hub, source, bytes, signal }: DownloadRequest,
): Promise<void> {
  const stalled = new AbortController();
  const timer = setTimeout(() => stalled.abort(new Error(`nothing came for ${STALL_MS / 1000} seconds`)), STALL_MS);
  try {
    const { start, body } = await hub.read(source, from, AbortSignal.any([signal, stalled.signal]));
    if (start < from) await part.truncate(0);
    let size = start;
    for await (const chunk of body) {
      timer.refresh();
      // Bytes beyond the stated size are never stored.
      await part.appendFile(chunk.subarray(0, bytes - size));
      size += chunk.length;
      if (size >= bytes) return;
    }
    throw new Error('the file ended early');
  } catch (error) {
    if (error instanceof Failure || (error as NodeJS.ErrnoException).syscall) throw error;
    throw new DownloadInterruptedError(
      `The download broke off (${describeRootCause(error)}). What has arrived is kept: resume it to go on.`,
    );
  } finally {
    clearTimeout(timer);
    stalled.abort();
  }
}

async function downloadWithRetries(download: DownloadRequest): Promise<void> {
  const { path, bytes, signal } = download;
  await using part = await open(getPartialPath(path), 'a', 0o600);
  const size = async (): Promise<number> => (await part.stat()).size;
  let furthest = await size();
  for (let failures = 0; (await size()) < bytes; ) {
    try {
      await appendFromHub(part, await size(), download);
    } catch (error) {
      signal.throwIfAborted();
      if ((await size()) > furthest) [furthest, failures] = [await size(), 0];
      if (!(error instanceof DownloadInterruptedError) || ++failures === MAX_ATTEMPTS) throw error;
      await sleep(FIRST_PAUSE_MS * 3 ** (failures - 1), null, { signal });
    }
  }
  await part.sync();
}

/** Downloads what the partial file still lacks, verifies the whole file, and renames it into place. */
export async function downloadAndVerify(job: DownloadRequest): Promise<void> {
  const part = getPartialPath(job.path);
  await downloadWithRetries(job).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOSPC' && error.code !== 'EDQUOT') throw error;
    throw new Failure('disk_full', 'The disk is full. What has arrived is kept: make room, then resume the download.');
  });
  job.onChecking();
  const hash = await sha256OfChunks(createReadStream(part, { highWaterMark: 1 << 20, signal: job.signal }));
  if (hash === job.sha256) return renameWithRetry(part, job.path);
  await removeWithRetry(part);
  throw new Failure(
    'download_failed',
    `What arrived for ${job.source} does not match the hub's checksum, and was deleted. Download it again.`,
  );
}
