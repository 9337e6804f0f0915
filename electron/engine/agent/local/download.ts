import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { type FileHandle, open, rename, rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../../../protocol/failure.ts';
import { describeRootCause } from '../providers/trouble.ts';
import { type Hub, type HubFile, Interruption } from './hub.ts';

/** The download gives up after this many attempts in a row that bring no new byte. */
const MOST_ATTEMPTS = 4;
const FIRST_PAUSE_MS = 500;
const STALL_MS = 60_000;

export interface Download extends HubFile {
  hub: Hub;
  source: string;
  /** The final path. The file gets this name only once it is complete and verified. */
  path: string;
  signal: AbortSignal;
  onChecking(): void;
}

export function partOf(path: string): string {
  return `${path}.part`;
}

/** Appends to the partial file whatever one request delivers. */
async function append(part: FileHandle, from: number, { hub, source, bytes, signal }: Download): Promise<void> {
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
    throw new Interruption(
      `The download broke off (${describeRootCause(error)}). What has arrived is kept: resume it to go on.`,
    );
  } finally {
    clearTimeout(timer);
    stalled.abort();
  }
}

async function fill(download: Download): Promise<void> {
  const { path, bytes, signal } = download;
  await using part = await open(partOf(path), 'a', 0o600);
  const size = async (): Promise<number> => (await part.stat()).size;
  let furthest = await size();
  for (let failures = 0; (await size()) < bytes; ) {
    try {
      await append(part, await size(), download);
    } catch (error) {
      signal.throwIfAborted();
      if ((await size()) > furthest) [furthest, failures] = [await size(), 0];
      if (!(error instanceof Interruption) || ++failures === MOST_ATTEMPTS) throw error;
      await sleep(FIRST_PAUSE_MS * 3 ** (failures - 1), null, { signal });
    }
  }
  await part.sync();
}

/** Downloads what the partial file still lacks, verifies the whole file, and renames it into place. */
export async function download(job: Download): Promise<void> {
  const part = partOf(job.path);
  await fill(job).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOSPC' && error.code !== 'EDQUOT') throw error;
    throw new Failure('disk_full', 'The disk is full. What has arrived is kept: make room, then resume the download.');
  });
  job.onChecking();
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(part, { highWaterMark: 1 << 20, signal: job.signal })) hash.update(chunk);
  if (hash.digest('hex') === job.sha256) return rename(part, job.path);
  await rm(part);
  throw new Failure(
    'download_failed',
    `What arrived for ${job.source} does not match the hub's checksum, and was deleted. Download it again.`,
  );
}
