import { Failure, failedWith } from '../../../protocol/failure.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { MB } from '../../store/disk-space.ts';
import { listTaskFolders } from '../../store/tables/copies.ts';
import { getTaskIsolation } from '../../store/tables/tasks.ts';
import type { Copy } from '../copy.ts';
import { checkFoldersFit, type FitOptions } from './fit.ts';
import { estimateFolderSize } from './measure.ts';
import { getHostRoom, readGuestRoom } from './room.ts';

/** A failed copy is tried again once the host has this much more room. */
const NOTABLE_BYTES = 16 * MB;

/** The running sandbox that is to get a copy. */
interface Destination {
  sandbox: Sandbox;
  removeCopy(name: string): Promise<void>;
}

function needsFirstCopy({ facts }: Copy): boolean {
  return facts.token === undefined;
}

async function checkFit(copies: readonly Copy[], options: Omit<FitOptions, 'isolation'>): Promise<void> {
  const [first] = copies;
  if (!first) return;
  const { db } = first.stores;
  const hosts = copies.map(({ host }) => host);
  await checkFoldersFit(db, hosts, { ...options, isolation: getTaskIsolation(db, first.task), isConnected: true });
}

/** Sums up what a first copy depends on, apart from the room on the host. */
async function describeSituation({ stores: { db }, host, task }: Copy, signal?: AbortSignal): Promise<string> {
  const { bytes, paths } = await estimateFolderSize(db, host, { reuse: false, signal });
  return JSON.stringify([task, getTaskIsolation(db, task), listTaskFolders(db, task).length, bytes, paths]);
}

/** Throws the failure of the last first copy, unless something has changed since. With `look`, it looks for a change. */
async function throwIfStillFailing(copy: Copy, look: boolean, signal: AbortSignal): Promise<void> {
  const { failedCopy } = copy.facts;
  if (!failedCopy) return;
  const { code, message, oversize, situation, hostRoom } = failedCopy;
  const hasMoreRoom = hostRoom !== null && getHostRoom(copy.stores.db.directory) >= hostRoom + NOTABLE_BYTES;
  if (look && (hasMoreRoom || situation !== (await describeSituation(copy, signal))))
    return copy.updateFacts({ failedCopy: undefined });
  const advice = `Nothing has changed since, so it was not tried again. To try anyway, send a message, or run "guesthouse folders retry ${copy.task}".`;
  throw new Failure(code, `${message} ${advice}`, oversize);
}

/** Decides whether a task's first copy of a folder may begin. It must fit, and must not have failed for nothing new. */
export class CopyCheck {
  /** The copies that were found to fit on the new disk that the starting sandbox gets. */
  readonly #fitOnNewDisk = new Set<Copy>();

  /** Call it before a sandbox starts, so that a refusal costs no boot, and no file is read for it. */
  async beforeStart(copies: readonly Copy[], isNewDisk: boolean, signal: AbortSignal): Promise<void> {
    this.#fitOnNewDisk.clear();
    const pending = copies.filter(needsFirstCopy);
    for (const copy of pending) await throwIfStillFailing(copy, true, signal);
    if (!isNewDisk) return;
    await checkFit(pending, { signal });
    for (const copy of pending) this.#fitOnNewDisk.add(copy);
  }

  /** Call it before a folder is scanned for a running sandbox. Without `look`, an earlier failure simply stands. */
  async beforeCopy(copy: Copy, destination: Destination, look: boolean, signal: AbortSignal): Promise<void> {
    if (!needsFirstCopy(copy)) return;
    await throwIfStillFailing(copy, look, signal);
    const { sandbox } = destination;
    const check = async (): Promise<void> => checkFit([copy], { guestRoom: await readGuestRoom(sandbox), signal });
    const checkWithoutPartialCopy = async (refusal: unknown): Promise<void> => {
      // The next attempt would delete what an interrupted one has left, so that room counts as free.
      if (!copy.facts.begun || !failedWith(refusal, 'folder_too_large')) throw refusal;
      await destination.removeCopy(copy.folder.name);
      copy.updateFacts({ begun: undefined });
      await sandbox.reclaim();
      await check();
    };
    if (!this.#fitOnNewDisk.delete(copy)) await this.remember(copy, sandbox, check().catch(checkWithoutPartialCopy));
    copy.updateFacts({ begun: true });
  }

  /** Awaits a step of a first copy. If it fails in a way that would only happen again, that is stored. */
  async remember<T>(copy: Copy, sandbox: Sandbox, step: Promise<T>): Promise<T> {
    try {
      return await step;
    } catch (error) {
      const isLasting = error instanceof Failure && (error.code === 'sync_failed' || error.oversize !== undefined);
      if (isLasting && sandbox.isAlive && needsFirstCopy(copy)) {
        const { code, message, oversize } = error;
        const room = getHostRoom(copy.stores.db.directory);
        const [situation, hostRoom] = [await describeSituation(copy), Number.isFinite(room) ? room : null];
        copy.updateFacts({ failedCopy: { code, message, oversize, situation, hostRoom } });
      }
      throw error;
    }
  }
}
