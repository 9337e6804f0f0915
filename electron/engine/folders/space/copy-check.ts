import { Failure, type FailureCode, failedWith } from '../../../protocol/failure.ts';
import { succeeds } from '../../base/errors.ts';
import { sha256 } from '../../base/hash.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { MB } from '../../store/disk-space.ts';
import { listTaskFolders } from '../../store/tables/copies.ts';
import { getTaskIsolation } from '../../store/tables/tasks.ts';
import type { Copy } from '../copy.ts';
import { listOverrides } from '../host/withholding/overrides.ts';
import { checkFoldersFit, type FitOptions } from './fit.ts';
import { measureFolder } from './measure.ts';
import { getHostRoom, readGuestRoom } from './room.ts';

/** A failed copy is tried again once the host has this much more room. */
const NOTABLE_BYTES = 16 * MB;
/** A copy that failed like this would only fail again. One that was stopped, or lost its sandbox, would not. */
const LASTING_CODES: readonly FailureCode[] = ['sync_failed', 'disk_full', 'folder_too_large'];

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
  const { tree, paths } = await measureFolder(db, host, { isExact: true, signal });
  const choices = [getTaskIsolation(db, task), listTaskFolders(db, task), listOverrides(db, host.root)];
  return sha256(JSON.stringify([task, choices, tree.bytes, paths]));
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

async function saveFailure(copy: Copy, { code, message, oversize }: Failure): Promise<void> {
  const room = getHostRoom(copy.stores.db.directory);
  const [situation, hostRoom] = [await describeSituation(copy), Number.isFinite(room) ? room : null];
  copy.updateFacts({ failedCopy: { code, message, oversize, situation, hostRoom } });
}

async function removePartialCopy(copy: Copy, destination: Destination): Promise<void> {
  await destination.removeCopy(copy.folder.name);
  copy.updateFacts({ begun: undefined });
  await destination.sandbox.reclaim();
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
    // A copy that was begun is checked once the sandbox runs, and can delete what it holds of it.
    const unbegun = pending.filter(({ facts }) => !facts.begun);
    await checkFit(unbegun, { isNewSandbox: pending.length === copies.length, signal });
    if (isNewDisk) for (const copy of unbegun) this.#fitOnNewDisk.add(copy);
  }

  /** Call it before a folder is scanned while no sandbox runs, as for a review. A first scan reads every file. */
  async beforeScan(copy: Copy, signal: AbortSignal): Promise<void> {
    if (needsFirstCopy(copy) && copy.facts.rules === undefined && !this.#fitOnNewDisk.has(copy))
      await checkFit([copy], { isNewSandbox: true, signal });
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
      await removePartialCopy(copy, destination);
      await check();
    };
    if (!this.#fitOnNewDisk.delete(copy))
      await this.remember([copy], check().catch(checkWithoutPartialCopy), destination);
    copy.updateFacts({ begun: true });
  }

  /**
   * Awaits a step of these first copies, and stores a lasting failure. What `destination` has of them is deleted then,
   * since nothing would take a file out of it that the user keeps out later.
   */
  async remember<T>(copies: readonly Copy[], step: Promise<T>, destination?: Destination): Promise<T> {
    try {
      return await step;
    } catch (error) {
      const isLasting = error instanceof Failure && LASTING_CODES.includes(error.code);
      if (!isLasting || destination?.sandbox.isAlive === false) throw error;
      for (const copy of copies.filter(needsFirstCopy)) {
        // If either of these fails, the copy is simply tried again.
        if (destination && copy.facts.begun && !(await succeeds(removePartialCopy(copy, destination)))) continue;
        await succeeds(saveFailure(copy, error));
      }
      throw error;
    }
  }
}
