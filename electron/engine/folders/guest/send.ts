import { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import * as z from 'zod';
import type { Held } from '../../../protocol/changes.ts';
import { Failure } from '../../../protocol/failure.ts';
import type { Copy } from '../copy.ts';
import { stampOf } from '../host/folder.ts';
import { parentOf } from '../names.ts';
import { forGuest, type PathState } from '../reconcile.ts';
import { asFile, type FileVersion, FOLDER, linkTarget, typeOf } from '../version.ts';
import { timeInCopy } from '../version-times.ts';
import type { Channel } from './channel.ts';
import { done, type FileService, Nothing } from './service.ts';

const BATCH = 1000;
const LARGEST_HELD = 16 * 1024 * 1024;

const Refusals = done(z.object({ refused: z.array(z.tuple([z.string(), z.string().max(200).nullable()])) }));

/** Told how many more paths and bytes have gone. */
export type OnProgress = (paths: number, bytes: number) => void;

export interface SendOptions {
  /** Replace whatever is there. Only for a copy that nobody has worked in yet. */
  force?: boolean;
  signal?: AbortSignal;
  onProgress?: OnProgress;
}

export interface Unsent {
  /** They changed on the host while they were read. */
  stale: string[];
  /** The sandbox could not take them. */
  failed: Held[];
  /** Some have work in the sandbox that must be collected first. */
  moved: boolean;
}

/**
 * A version's bytes, once they are known to be that version's. The real file may have been given a secret since it was
 * searched, and the sandbox must not get even a part of that.
 */
async function* checkedBytes(copy: Copy, path: string, file: FileVersion): AsyncGenerator<Buffer> {
  if (copy.stores.blobs.has(file.hash)) return yield* copy.bytes(path, file);
  if (file.size <= LARGEST_HELD) return yield* await Array.fromAsync(copy.bytes(path, file));
  const stats = await copy.host.stat(path);
  // Reading it to its end throws if it is another version.
  if (!stats || stampOf(stats) !== copy.ledger.get(path).stamp)
    await finished(Readable.from(copy.bytes(path, file)).resume());
  yield* copy.bytes(path, file);
}

/** False when the bytes turned out not to be this version's. The guest then throws them away. */
async function sendOne(copy: Copy, channel: Channel, state: PathState, onProgress?: OnProgress): Promise<boolean> {
  const { path } = state;
  const version = forGuest(state);
  const file = asFile(version);
  const type = version ? typeOf(version) : 'gone';
  await channel.send({ path, type, mode: file?.mode, target: linkTarget(version), time: timeInCopy(copy, state) });
  if (!file) return true;
  let whole = true;
  try {
    for await (const chunk of checkedBytes(copy, path, file)) {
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
 * Makes the sandbox's copy what the ledger says it is. A path with work in the sandbox that has not been collected is
 * left alone, and the next collection finds the conflict.
 */
export async function sendUnsent(copy: Copy, files: FileService, options: SendOptions = {}): Promise<Unsent> {
  const { ledger } = copy;
  const folder = copy.folder.name;
  const unsent: Unsent = { stale: [], failed: [], moved: false };

  async function sendBatch(batch: readonly PathState[]): Promise<void> {
    const sent = new Map(batch.map((state) => [state.path, forGuest(state)]));
    const talk = async (channel: Channel): Promise<void> => {
      for (const state of batch) {
        if (!(await sendOne(copy, channel, state, options.onProgress)) && sent.delete(state.path))
          unsent.stale.push(state.path);
        options.onProgress?.(1, 0);
      }
      await channel.send({});
      for (const [path, reason] of (await channel.message(Refusals)).done.refused) {
        if (!sent.delete(path)) continue;
        if (reason) unsent.failed.push({ path, reason });
        // A folder may well stay for good, with withheld files in it.
        else unsent.moved ||= ledger.get(path).guest !== FOLDER;
      }
    };
    await files.exchange({ operation: 'put', folder, force: options.force ?? false }, talk, options.signal);
    copy.stores.db.transaction(() => {
      for (const [path, guest] of sent) {
        // A folder gets its time when it has been filled. Whatever arrives in one changes that time again.
        ledger.update(path, (state) => ({ ...state, guest, timeUnsent: guest === FOLDER && state.time !== null }));
      }
      for (const parent of new Set([...sent.keys()].map(parentOf)))
        if (parent) ledger.update(parent, (state) => ({ ...state, timeUnsent: state.time !== null }));
    });
    files.commit(folder);
  }

  const removals = ledger.unsentRemovals();
  for (let start = 0; start < removals.length; start += BATCH) {
    await sendBatch(removals.slice(start, start + BATCH).map((path) => ledger.get(path)));
  }
  for (const page of ledger.unsentPages(BATCH)) {
    const batch = page.filter((state) => forGuest(state) !== null);
    if (batch.length > 0) await sendBatch(batch);
  }
  await sendTimes(copy, files, options);
  return unsent;
}

/** Gives the sandbox the dates of files whose contents it has. One that has work in the sandbox keeps its own. */
async function sendTimes(copy: Copy, files: FileService, { force = false, signal }: SendOptions): Promise<void> {
  const { ledger } = copy;
  const folder = copy.folder.name;
  for (let batch = ledger.unsentTimes(BATCH); batch.length > 0; batch = ledger.unsentTimes(BATCH)) {
    const times = batch.flatMap(({ path, time }) => (time === null ? [] : [[path, time]]));
    await files.ask({ operation: 'touch', folder, force, times }, Nothing, signal);
    copy.stores.db.transaction(() => {
      for (const { path } of batch) ledger.update(path, (state) => ({ ...state, timeUnsent: false }));
    });
    files.commit(folder);
  }
}
