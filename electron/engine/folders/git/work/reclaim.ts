import { LIMITS } from '../../../../protocol/limits.ts';
import { getOrCreate } from '../../../base/collections.ts';
import { mergeText } from '../../changes/text.ts';
import type { Copy } from '../../copy.ts';
import { ancestorsOf } from '../../state/paths.ts';
import { afterRestore, isChanged, type PathState, withCopyVersion } from '../../state/reconcile.ts';
import { asFile, FOLDER, sameContent, type Version } from '../../state/version.ts';
import { gitFields } from '../host/run.ts';
import { type EarlierEdit, leafOrNull, listEarlierWork, recordReturned } from './earlier-work.ts';
import { type DeliveredBranch, getDeliveredBranch } from './records.ts';

/**
 * Finds the paths at which the user's HEAD has had the branch's version, as after a merge. Later edits there are the
 * user's decision.
 */
async function findMergedPaths({ folder }: Copy, { base, commit }: DeliveredBranch): Promise<Set<string>> {
  const versionsUpTo = async (tip: string): Promise<Set<string>> => {
    const options = ['--raw', '-z', '-m', '--no-abbrev', '--no-renames', '--relative', '--format='];
    const fields = await gitFields(folder.path, ['log', ...options, tip, ...(base ? [`^${base}`] : []), '--']).catch(
      () => [],
    );
    return new Set(
      fields.flatMap((field, at) => (at % 2 === 0 ? `${field.trim().split(' ')[3]} ${fields[at + 1]}` : [])),
    );
  };
  const both = (await versionsUpTo(commit)).intersection(await versionsUpTo('HEAD'));
  return new Set([...both].map((version) => version.slice(version.indexOf(' ') + 1)));
}

/** Whether the real file contains none of the difference between two versions. */
async function lacksEdit(copy: Copy, { path, host }: PathState, before: Version, after: Version): Promise<boolean> {
  if (sameContent(leafOrNull(host), after)) return false;
  if (sameContent(leafOrNull(host), before)) return true;
  const files = [after, host, before].map(asFile);
  const [old, mine, theirs] = await Promise.all(
    files.map((file) => (file && file.size <= LIMITS.diffFile ? copy.loadVersion(path, file) : null)),
  );
  return Boolean(old && mine && theirs && mergeText(old, mine, theirs)?.equals(mine));
}

/** Remembers the version of each real file that was last checked here, so that it is not checked again. */
const lastChecked = new WeakMap<Copy, Map<string, Version>>();

/**
 * Turns delivered work into a change again when it has left the real folder. A copy follows the real folder, so the
 * task would otherwise lose its work when the user leaves its branch, or clears applied work out of their folder once
 * they have the branch.
 */
export async function reclaimDeliveredWork(copy: Copy): Promise<void> {
  const branch = getDeliveredBranch(copy, '');
  if (!branch) return;
  const { ledger, stores } = copy;
  const seen = getOrCreate(lastChecked, copy, () => new Map());
  const returning: { path: string; before: Version; after: Version }[] = [];
  for (const [path, deltas] of listEarlierWork(copy)) {
    const [{ before, isDelivered: wasDelivered }, { after }] = [deltas[0] as EarlierEdit, deltas.at(-1) as EarlierEdit];
    const state = ledger.get(path);
    if (!wasDelivered || seen.get(path) === state.host) continue;
    seen.set(path, state.host);
    const isUnbroken = deltas.slice(1).every((delta, index) => delta.before === deltas[index]?.after);
    if (!isUnbroken || state.withheld || (isChanged(state) && leafOrNull(state.base) !== after)) continue;
    const file = asFile(after);
    const isStored = isChanged(state) || !file || stores.blobs.has(file.hash);
    if (isStored && (await lacksEdit(copy, state, before, after))) returning.push({ path, before, after });
  }
  if (returning.length === 0) return;
  const merged = await findMergedPaths(copy, branch);
  stores.db.transaction(() => {
    for (const { path, before, after } of returning.filter((each) => !merged.has(each.path))) {
      for (const parent of after === null ? [] : ancestorsOf(path))
        ledger.update(parent, (state) =>
          state.copy === null ? withCopyVersion({ ...state, undone: true }, FOLDER) : state,
        );
      ledger.update(path, (state) => {
        const base = sameContent(state.host, before) ? state.host : before;
        const saved = { ...state, base, copy: isChanged(state) ? state.copy : after, undone: true };
        return afterRestore(state, saved, 'restore');
      });
      recordReturned(copy, path);
      seen.delete(path);
    }
  });
}
