import { Failure } from '../../../protocol/failure.ts';
import { joinFirstFew } from '../../base/names.ts';
import { isInGitDirectory, toFoldedSegments } from '../../gate/verdict/path-folding.ts';
import type { Copy } from '../copy.ts';
import { updateWithHistory } from '../history/history.ts';
import { editWithTrash } from '../history/trashed-changes.ts';
import { SecretCache } from '../secrets/cache.ts';
import { searchContents } from '../secrets/contents.ts';
import { ancestorsOf, isValidPath } from '../state/paths.ts';
import { afterDiscard, afterResolve, isChanged, withCopyVersion } from '../state/reconcile.ts';
import { asFile, FOLDER, fileVersion, isLeaf, type Version } from '../state/version.ts';
import { preserveIfSmall } from '../storage/quota.ts';
import { buildPartialText, mergeConflict } from './diff.ts';
import { itemStates, listChangedParents, type ReviewItem } from './review.ts';

/** Resets these items in the ledger to the real folder's versions. Call it in a transaction. */
function discardItems(items: readonly ReviewItem[]): void {
  const folders = listChangedParents(items);
  for (const item of items) for (const { path } of itemStates(item)) item.copy.ledger.update(path, afterDiscard);
  for (const { copy, state } of folders) {
    const below = copy.ledger.descendants(state.path);
    const needed = below.some((child) => child.copy !== null);
    if (needed === (state.host === FOLDER)) copy.ledger.update(state.path, afterDiscard);
  }
}

export async function storeVersion(copy: Copy, bytes: Buffer, modeOf: Version): Promise<string> {
  const stored = await copy.stores.blobs.add([bytes]);
  // These bytes include lines of the user's, which can hold a secret that the sandbox has never had.
  const scanner = SecretCache.forDatabase(copy.stores.db);
  await scanner.getOrSearch(stored.hash, () => searchContents(bytes));
  scanner.save();
  return fileVersion({ ...stored, mode: asFile(modeOf)?.mode ?? 0o644 });
}

/** Ends a conflict with `version` as the task's version, and adjusts the paths above and below it to fit. */
function keepTaskVersion({ copy, state }: ReviewItem, version: Version): void {
  const { ledger } = copy;
  updateWithHistory(copy, state.path, (now) => afterResolve(now, version));
  if (version === null) return;
  for (const path of ancestorsOf(state.path)) {
    if (isLeaf(ledger.get(path).copy)) updateWithHistory(copy, path, (now) => afterResolve(now, FOLDER));
  }
  if (isLeaf(version))
    for (const { path } of ledger.descendants(state.path))
      updateWithHistory(copy, path, (now) => afterResolve(now, null));
}

function keepHostVersion(item: ReviewItem): void {
  const { copy, state } = item;
  for (const below of copy.ledger.descendants(state.path))
    if (isChanged(below)) copy.ledger.update(below.path, afterDiscard);
  discardItems([item]);
}

const RESOLUTIONS = { host: 'your version', task: "the task's version", merge: 'a merge' };

/**
 * Ends the conflict of `item` and of `group`, the items that are decided with it. Only the ledger changes. The real
 * folder changes with a later apply.
 */
export async function resolveConflict(
  item: ReviewItem,
  keep: keyof typeof RESOLUTIONS,
  group: readonly ReviewItem[] = [],
): Promise<void> {
  const { copy, state } = item;
  if (!item.conflict) throw new Failure('usage', `"${item.name}" has no conflict. Apply it or discard it.`);
  let version = state.copy;
  if (keep === 'merge') {
    const merged = group.length === 0 && (await mergeConflict(item));
    if (!merged)
      throw new Failure('usage', `The two versions of "${item.name}" cannot be merged cleanly. Keep one of them.`);
    const modeChanged = asFile(state.copy)?.mode !== asFile(state.base)?.mode;
    version = await storeVersion(copy, merged, modeChanged ? state.copy : state.host);
  }
  // The user's version becomes the base, which a later merge or a branch needs if they edit the file again.
  if (keep !== 'host') await preserveIfSmall(copy, state.path, state.host);
  const copies = [...new Set([item, ...group].map((each) => each.copy))];
  editWithTrash(copies, 'conflict', `The conflict in ${item.name}, which ended with ${RESOLUTIONS[keep]}`, () => {
    for (const each of [item, ...group]) {
      if (keep === 'host') keepHostVersion(each);
      else keepTaskVersion(each, each === item ? version : each.state.copy);
    }
  });
}

/** Resets these items to the real folder's versions, and puts the task's versions in the trash. */
export function discardChanges(items: readonly ReviewItem[]): void {
  const names = items.map(({ name }) => name);
  const title = `Changes to ${joinFirstFew(names, 3)}`;
  editWithTrash([...new Set(items.map(({ copy }) => copy))], 'discard', title, () => discardItems(items));
}

export async function discardHunks(item: ReviewItem, hunks: readonly number[]): Promise<void> {
  const version = await storeVersion(item.copy, await buildPartialText(item, hunks, false), item.state.copy);
  editWithTrash([item.copy], 'discard', `Part of the changes to ${item.name}`, () =>
    updateWithHistory(item.copy, item.state.path, (state) => withCopyVersion(state, version)),
  );
}

/** Moves a file that the task added. */
export function renameAddedFile({ copy, state, name }: ReviewItem, to: string): void {
  if (state.base !== null || !isLeaf(state.copy))
    throw new Failure('usage', `"${name}" is not a new file, so it cannot be renamed here.`);
  if (!isValidPath(to) || isInGitDirectory(toFoldedSegments(to)))
    throw new Failure('usage', `"${to}" is not a usable path inside the folder.`);
  const taken = copy.ledger.get(to);
  if (
    taken.copy !== null ||
    taken.host !== null ||
    ancestorsOf(to).some((path) => isLeaf(copy.ledger.get(path).copy))
  ) {
    throw new Failure('usage', `"${to}" is taken. Choose another name.`);
  }
  copy.stores.db.transaction(() => {
    for (const path of ancestorsOf(to)) updateWithHistory(copy, path, (now) => withCopyVersion(now, FOLDER));
    updateWithHistory(copy, to, (now) => withCopyVersion(now, state.copy));
    updateWithHistory(copy, state.path, (now) => withCopyVersion(now, null));
    for (const path of ancestorsOf(state.path).reverse()) {
      const unused =
        copy.ledger.get(path).base === null && copy.ledger.children(path).every((child) => child.copy === null);
      if (unused) updateWithHistory(copy, path, (now) => withCopyVersion(now, null));
    }
  });
}
