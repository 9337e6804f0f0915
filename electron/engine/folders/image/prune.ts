import { basename } from 'node:path';
import { settlesWithin } from '../../base/abort.ts';
import { sha256 } from '../../base/hash.ts';
import type { Copy } from '../copy.ts';
import { errorCode } from '../host/folder.ts';
import { SecretCache } from '../secrets/cache.ts';
import { asFile, type FileVersion } from '../state/version.ts';
import { type ContentKey, Pack, readPackHeader, toContentKey } from './pack.ts';
import type { FolderImageStore, PackReader } from './store.ts';

// A root agent can read every byte of a pack. So contents that its folder no longer offers are erased: by force when a
// path is withheld, and otherwise only if that disturbs no running machine.

/** How long a machine may take to let go, before the new task gets a pack of its own. */
const PATIENCE_MS = 5000;
/** How long it may take when something was withheld, before it is powered off. */
const DEADLINE_MS = 120_000;

/** A digest of what the last scan withheld. */
export function digestWithholding({ facts }: Copy): string {
  return sha256(JSON.stringify([facts.rules, facts.keptOut, facts.secrets?.map(({ path }) => path)])).slice(0, 24);
}

/** Returns the key of a version that may be in a pack. One in which the search found a secret never is. */
export function toPackableKey({ stores }: Copy, file: FileVersion | null): ContentKey | null {
  return file && file.size > 0 && !SecretCache.forDatabase(stores.db).getFinding(file.hash) ? toContentKey(file) : null;
}

/** The contents that the real folder offers to tasks, as of the copy's last scan. */
function listOfferedContents(copy: Copy): Set<ContentKey | null> {
  const offered = new Set<ContentKey | null>();
  for (const { version } of copy.ledger.unchangedPaths()) offered.add(toPackableKey(copy, asFile(version)));
  for (const { host, withheld, pulled } of copy.ledger.changed())
    if (!withheld && !pulled) offered.add(toPackableKey(copy, asFile(host)));
  return offered;
}

async function askToRelease(reader: PackReader, blocks: ReadonlySet<number>, force: boolean): Promise<boolean> {
  const releasing = reader.release(blocks, force).catch(() => false);
  if ((await settlesWithin(releasing, force ? DEADLINE_MS : PATIENCE_MS)) && (await releasing)) return true;
  if (force) await reader.evict();
  return force;
}

/** Windows lets nobody write to a file that QEMU has open. */
export async function isWritable(pack: Pack): Promise<boolean> {
  try {
    await (await pack.openForWriting()).close();
    return true;
  } catch (error) {
    if (errorCode(error) === 'EBUSY') return false;
    throw error;
  }
}

/**
 * Erases from a pack all contents that are not offered. Without `force` it returns false instead, if that would disturb a
 * running machine. Call it inside `withPacks`.
 */
export async function prunePack(
  store: FolderImageStore,
  pack: Pack,
  isOffered: (key: ContentKey, block: number) => boolean,
  force: boolean,
): Promise<boolean> {
  const unwanted: [ContentKey, number][] = [];
  for (const [key, block] of pack.contents) if (!isOffered(key, block)) unwanted.push([key, block]);
  if (unwanted.length === 0 && !pack.needsErasing) return true;
  const readers = [...store.readersOf(basename(pack.path))];
  const isLocked = !(await isWritable(pack));
  if (isLocked && !force) return false;
  if (unwanted.length > 0) {
    const blocks = new Set(unwanted.map(([, block]) => block));
    const released = await Promise.all(readers.map((reader) => askToRelease(reader, blocks, force)));
    if (released.includes(false)) return false;
    await pack.remove(unwanted.map(([key]) => key));
  }
  if (isLocked) await Promise.all(readers.map((reader) => reader.evict()));
  await pack.erase();
  return true;
}

export interface PruneReasons {
  /** Paths have gone from the folder, perhaps into a place that is kept out. */
  hasVanished?: boolean;
  /** The name of a pack to which other tasks have added contents that this task's machine is about to see. */
  grown?: string;
}

/** Erases what the folder no longer offers from those of its packs that may need it. The ledger must be up to date. */
export async function pruneFolder(
  store: FolderImageStore,
  copy: Copy,
  reasons: PruneReasons,
  signal: AbortSignal,
): Promise<void> {
  const digest = digestWithholding(copy);
  const { hasWithdrawn = false } = copy.facts;
  await store.withPacks(copy.folder.path, signal, async () => {
    let offered: Set<ContentKey | null> | undefined;
    for (const name of await store.listPacks(copy.folder.path)) {
      const header = readPackHeader(store.pathOf(name));
      const [hasOtherRules, hasGrown] = [header?.prunedFor !== digest, name === reasons.grown];
      // What other tasks have added may be withheld now, without this copy ever having had it.
      const force = hasWithdrawn || (hasGrown && hasOtherRules) || header?.needsErasing === true;
      const isDue = force || hasOtherRules || hasGrown || reasons.hasVanished;
      const pack = isDue && (await Pack.load(store.pathOf(name)));
      if (!pack) continue;
      const kept = offered ?? listOfferedContents(copy);
      offered = kept;
      if (!(await prunePack(store, pack, (key) => kept.has(key), force)) || !hasOtherRules) continue;
      pack.header.prunedFor = digest;
      await pack.save();
    }
  });
  copy.updateFacts({ hasWithdrawn: undefined });
}
