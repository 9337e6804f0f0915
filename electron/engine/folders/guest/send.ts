import { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import * as z from 'zod';
import type { HeldPath } from '../../../protocol/changes.ts';
import { Failure } from '../../../protocol/failure.ts';
import { inBatches } from '../../base/collections.ts';
import type { Copy } from '../copy.ts';
import { toFileStamp } from '../host/folder.ts';
import { createProgressReporter } from '../progress.ts';
import { parentOf } from '../state/paths.ts';
import { type PathState, versionForGuest } from '../state/reconcile.ts';
import { asFile, type FileVersion, FOLDER, linkTarget, typeOf } from '../state/version.ts';
import { timeInCopy } from '../state/version-times.ts';
import type { FrameChannel } from './channel.ts';
import { doneMessage, EmptyReply, type FileService } from './file-service.ts';

const BATCH_SIZE = 1000;
const READ_AHEAD_FILES = 16;
const MAX_READ_AHEAD_BYTES = 256 * 1024;
const MAX_BUFFERED_BYTES = 16 * 1024 * 1024;

/** Creating a file in the sandbox takes about as long as sending this many bytes. */
const BYTES_PER_FILE = 40_000;
const MIN_REPORTED_BYTES = 8 * 1024 * 1024;

const Refusals = doneMessage(z.object({ refused: z.array(z.tuple([z.string(), z.string().max(200).nullable()])) }));

/** Called with the numbers of paths and bytes that were sent since the last call. */
export type OnProgress = (paths: number, bytes: number) => void;

/** Returns a callback that reports how much of all that is unsent now has been sent. A small send reports nothing. */
export function createSendReporter(copy: Copy, onProgress: (step: string) => void): OnProgress {
  const total = { files: 0, bytes: 0 };
  const done = { ...total };
  for (const page of copy.ledger.unsentPages(BATCH_SIZE)) {
    total.files += page.length;
    for (const state of page) total.bytes += asFile(versionForGuest(state))?.size ?? 0;
  }
  if (total.bytes + total.files * BYTES_PER_FILE < MIN_REPORTED_BYTES) return () => {};
  const report = createProgressReporter(`Copying ${copy.folder.name}`, total, BYTES_PER_FILE, onProgress);
  return (paths, bytes) => {
    done.files += paths;
    done.bytes += bytes;
    report(done);
  };
}

export interface Selection {
  send: PathState[];
  /** These are to be asked about again once the others are sent, which may free the room of their old versions. */
  later: PathState[];
  failed: HeldPath[];
}

export interface SendOptions {
  /** Overwrite whatever is in the sandbox. Use this only for a copy that nobody has worked in yet. */
  force?: boolean;
  signal?: AbortSignal;
  onProgress?: OnProgress;
  /** Whether git tracks a file as executable. This counts only if the real folder's disk cannot say so itself. */
  isExecutable?(path: string): boolean;
  /** Chooses which paths of a batch to send, and names those that cannot be. It is not asked about removals. */
  select?(batch: readonly PathState[]): Promise<Selection>;
}

export interface SendResult {
  /** The paths that changed on the host while they were read. */
  stale: string[];
  /** The paths that the sandbox could not write. */
  failed: HeldPath[];
  /** Some paths were skipped because they have work in the sandbox that must be collected first. */
  hasUncollectedWork: boolean;
  /** `select` held some paths back. */
  hasHeldBack?: boolean;
}

/**
 * Yields a version's bytes only after verifying them. A secret may have been added to the real file since it was
 * searched, and the sandbox must not get even a part of it.
 */
async function* readVerifiedBytes(copy: Copy, path: string, file: FileVersion): AsyncGenerator<Buffer> {
  if (copy.stores.blobs.has(file.hash)) return yield* copy.streamVersion(path, file);
  if (file.size <= MAX_BUFFERED_BYTES) return yield* await Array.fromAsync(copy.streamVersion(path, file));
  const stats = await copy.host.stat(path);
  // Reading the file to its end throws if it is another version.
  if (!stats || toFileStamp(stats) !== copy.ledger.get(path).stamp)
    await finished(Readable.from(copy.streamVersion(path, file)).resume());
  yield* copy.streamVersion(path, file);
}

/** Returns a function that yields the bytes of `batch[index]`. It reads the next few small files meanwhile. */
function createBatchReader(
  copy: Copy,
  batch: readonly PathState[],
): (index: number, file: FileVersion) => AsyncGenerator<Buffer> {
  const ahead = new Map<number, Promise<Buffer[]>>();
  return async function* (index, file) {
    for (const [offset, state] of batch.slice(index, index + READ_AHEAD_FILES).entries()) {
      const next = asFile(versionForGuest(state));
      if (!next || next.size > MAX_READ_AHEAD_BYTES || ahead.has(index + offset)) continue;
      const reading = Array.fromAsync(readVerifiedBytes(copy, state.path, next));
      // A failure is reported when that file's turn comes.
      reading.catch(() => {});
      ahead.set(index + offset, reading);
    }
    const reading = ahead.get(index);
    ahead.delete(index);
    yield* reading ? await reading : readVerifiedBytes(copy, (batch[index] as PathState).path, file);
  };
}

/** Returns false if the bytes turned out not to be the expected version. The guest then discards them. */
async function sendPath(
  copy: Copy,
  channel: FrameChannel,
  state: PathState,
  read: (file: FileVersion) => AsyncGenerator<Buffer>,
  isExecutable: boolean,
  onProgress?: OnProgress,
): Promise<boolean> {
  const { path } = state;
  const version = versionForGuest(state);
  const file = asFile(version);
  const type = version ? typeOf(version) : 'gone';
  const mode = file ? file.mode | (isExecutable ? 0o111 : 0) : undefined;
  await channel.send({ path, type, mode, target: linkTarget(version), time: timeInCopy(copy, state) });
  if (!file) return true;
  let whole = true;
  try {
    for await (const chunk of read(file)) {
      await channel.send(chunk);
      onProgress?.(0, chunk.length);
    }
  } catch (error) {
    if (error instanceof Failure) throw error;
    whole = false;
  }
  await channel.send({ whole });
  return whole;
}

/**
 * Updates the sandbox's copy to match the ledger. A path with uncollected work in the sandbox is left alone, and the
 * next collection finds the conflict.
 */
export async function sendPendingPaths(copy: Copy, files: FileService, options: SendOptions = {}): Promise<SendResult> {
  const { ledger } = copy;
  const folder = copy.folder.name;
  const result: SendResult = { stale: [], failed: [], hasUncollectedWork: false };
  // On a disk without execute bits, a script would otherwise stop being executable each time that it is sent.
  const keepsExecutable = (await copy.getModeSupport()) !== 'all';

  async function sendBatch(batch: readonly PathState[]): Promise<void> {
    const sent = new Map(batch.map((state) => [state.path, versionForGuest(state)]));
    const talk = async (channel: FrameChannel): Promise<void> => {
      const readFile = createBatchReader(copy, batch);
      for (const [index, state] of batch.entries()) {
        const read = (file: FileVersion): AsyncGenerator<Buffer> => readFile(index, file);
        const isExecutable = keepsExecutable && options.isExecutable?.(state.path) === true;
        if (!(await sendPath(copy, channel, state, read, isExecutable, options.onProgress)) && sent.delete(state.path))
          result.stale.push(state.path);
        options.onProgress?.(1, 0);
      }
      await channel.send({});
      for (const [path, reason] of (await channel.readMessage(Refusals)).done.refused) {
        if (!sent.delete(path)) continue;
        if (reason) result.failed.push({ path, reason });
        // A folder does not count, since it may stay for good if it holds withheld files.
        else result.hasUncollectedWork ||= ledger.get(path).guest !== FOLDER;
      }
    };
    const request = { operation: 'put', folder, force: options.force ?? false, keepsExecutable };
    await files.exchange(request, talk, options.signal);
    copy.stores.db.transaction(() => {
      for (const [path, guest] of sent) {
        // A folder's time is sent after its contents, because every file that arrives changes that time.
        ledger.update(path, (state) => ({ ...state, guest, timeUnsent: guest === FOLDER && state.time !== null }));
      }
      for (const parent of new Set([...sent.keys()].map(parentOf)))
        if (parent) ledger.update(parent, (state) => ({ ...state, timeUnsent: state.time !== null }));
    });
    files.commit(folder);
  }

  for (const paths of inBatches(ledger.unsentRemovals(), BATCH_SIZE))
    await sendBatch(paths.map((path) => ledger.get(path)));
  for (const page of ledger.unsentPages(BATCH_SIZE)) {
    for (let batch = page.filter((state) => versionForGuest(state) !== null); batch.length > 0; ) {
      const { send, later, failed } = (await options.select?.(batch)) ?? { send: batch, later: [], failed: [] };
      result.failed.push(...failed);
      if (send.length + later.length < batch.length) result.hasHeldBack = true;
      if (send.length > 0) await sendBatch(send);
      batch = later;
    }
  }
  await sendTimes(copy, files, options);
  return result;
}

/**
 * Sends the modification times of files whose contents the sandbox has. A file with uncollected work keeps its own
 * time.
 */
async function sendTimes(copy: Copy, files: FileService, { force = false, signal }: SendOptions): Promise<void> {
  const { ledger } = copy;
  const folder = copy.folder.name;
  for (let batch = ledger.unsentTimes(BATCH_SIZE); batch.length > 0; batch = ledger.unsentTimes(BATCH_SIZE)) {
    const times = batch.flatMap(({ path, time }) => (time === null ? [] : [[path, time]]));
    await files.request({ operation: 'touch', folder, force, times }, EmptyReply, signal);
    copy.stores.db.transaction(() => {
      for (const { path } of batch) ledger.update(path, (state) => ({ ...state, timeUnsent: false }));
    });
    files.commit(folder);
  }
}
