import { Failure } from '../../protocol/failure.ts';
import { hostNames, isInGit } from '../gate/verdict/names.ts';
import { discardItems } from './apply.ts';
import type { Copy } from './copy.ts';
import { mergeOf, partOf } from './diff.ts';
import { changeCopy } from './history.ts';
import { ancestorsOf, isValidPath } from './names.ts';
import { keepForLater } from './quota.ts';
import { discarded, isChanged, resolved, rewritten } from './reconcile.ts';
import type { Item } from './review.ts';
import { searchContents } from './secrets/contents.ts';
import { Scanner } from './secrets/scanner.ts';
import { settingAside } from './set-aside.ts';
import { asFile, FOLDER, fileVersion, isLeaf, type Version } from './version.ts';

export async function storeVersion(copy: Copy, bytes: Buffer, modeOf: Version): Promise<string> {
  const stored = await copy.stores.blobs.add([bytes]);
  // These bytes include lines of the user's, which can hold a secret that the sandbox has never had.
  const scanner = Scanner.of(copy.stores.db);
  await scanner.once(stored.hash, () => searchContents(bytes));
  scanner.save();
  return fileVersion({ ...stored, mode: asFile(modeOf)?.mode ?? 0o644 });
}

/** Ends a conflict with `version` as the task's version, and adjusts the paths above and below it to fit. */
function keepTask({ copy, state }: Item, version: Version): void {
  const { ledger } = copy;
  changeCopy(copy, state.path, (now) => resolved(now, version));
  if (version === null) return;
  for (const path of ancestorsOf(state.path)) {
    if (isLeaf(ledger.get(path).copy)) changeCopy(copy, path, (now) => resolved(now, FOLDER));
  }
  if (isLeaf(version))
    for (const { path } of ledger.descendants(state.path)) changeCopy(copy, path, (now) => resolved(now, null));
}

function keepHost(item: Item): void {
  const { copy, state } = item;
  for (const below of copy.ledger.descendants(state.path))
    if (isChanged(below)) copy.ledger.update(below.path, discarded);
  discardItems([item]);
}

const KEPT = { host: 'your version', task: "the task's version", merge: 'a merge' };

/**
 * Ends the conflict of `item` and of `group`, the items that are decided with it. Only the ledger changes. The real
 * folder changes with a later apply.
 */
export async function resolveConflict(item: Item, keep: keyof typeof KEPT, group: readonly Item[] = []): Promise<void> {
  const { copy, state } = item;
  if (!item.conflict) throw new Failure('usage', `"${item.name}" has no conflict. Apply it or discard it.`);
  let version = state.copy;
  if (keep === 'merge') {
    const merged = group.length === 0 && (await mergeOf(item));
    if (!merged)
      throw new Failure('usage', `The two versions of "${item.name}" cannot be merged cleanly. Keep one of them.`);
    const modeChanged = asFile(state.copy)?.mode !== asFile(state.base)?.mode;
    version = await storeVersion(copy, merged, modeChanged ? state.copy : state.host);
  }
  // The user's version becomes the base, which a later merge or a branch needs if they edit the file again.
  if (keep !== 'host') await keepForLater(copy, state.path, state.host);
  const copies = [...new Set([item, ...group].map((each) => each.copy))];
  settingAside(copies, 'conflict', `The conflict in ${item.name}, which ended with ${KEPT[keep]}`, () => {
    for (const each of [item, ...group]) {
      if (keep === 'host') keepHost(each);
      else keepTask(each, each === item ? version : each.state.copy);
    }
  });
}

/** Resets these items to the real folder's versions, and puts the task's versions in the trash. */
export function discard(items: readonly Item[]): void {
  const names = items
    .slice(0, 3)
    .map(({ name }) => name)
    .join(', ');
  const title = `Changes to ${names}${items.length > 3 ? ` and ${items.length - 3} more` : ''}`;
  settingAside([...new Set(items.map(({ copy }) => copy))], 'discard', title, () => discardItems(items));
}

export async function discardHunks(item: Item, hunks: readonly number[]): Promise<void> {
  const version = await storeVersion(item.copy, await partOf(item, hunks, false), item.state.copy);
  settingAside([item.copy], 'discard', `Part of the changes to ${item.name}`, () =>
    changeCopy(item.copy, item.state.path, (state) => rewritten(state, version)),
  );
}

/** Moves a file that the task added. */
export function renameAdded({ copy, state, name }: Item, to: string): void {
  if (state.base !== null || !isLeaf(state.copy))
    throw new Failure('usage', `"${name}" is not a new file, so it cannot be renamed here.`);
  if (!isValidPath(to) || isInGit(hostNames(to)))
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
    for (const path of ancestorsOf(to)) changeCopy(copy, path, (now) => rewritten(now, FOLDER));
    changeCopy(copy, to, (now) => rewritten(now, state.copy));
    changeCopy(copy, state.path, (now) => rewritten(now, null));
    for (const path of ancestorsOf(state.path).reverse()) {
      const unused =
        copy.ledger.get(path).base === null && copy.ledger.children(path).every((child) => child.copy === null);
      if (unused) changeCopy(copy, path, (now) => rewritten(now, null));
    }
  });
}
