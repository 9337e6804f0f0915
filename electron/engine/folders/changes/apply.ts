import type { ApplyResult } from '../../../protocol/changes.ts';
import type { Copy } from '../copy.ts';
import { type Metadata, toFileTimes, tryReadMetadata } from '../host/metadata.ts';
import { companionGroupKey, listGroupMembers } from '../state/companions.ts';
import { afterDiscard, isChanged, type PathState } from '../state/reconcile.ts';
import { asFile, fileVersion, isLeaf, sameContent, type Version } from '../state/version.ts';
import { timeInCopy } from '../state/version-times.ts';
import { appliedMode, pathKey, type Step, type StepDetails } from '../writer/plan.ts';
import { writeSteps } from '../writer/write.ts';
import { findMoves } from './moves.ts';
import { findRemovedMetadata } from './removed-metadata.ts';
import { itemStates, type JudgedItem, listChangedParents, type ReviewItem } from './review.ts';

interface WantedVersion {
  state: PathState;
  version: Version;
  backup: boolean;
}

/**
 * Builds the writer's steps for one copy's part of an apply. `arriving` holds the metadata of files that move in from
 * another folder of the task.
 */
function buildSteps(
  copy: Copy,
  wanted: readonly WantedVersion[],
  items: readonly ReviewItem[],
  arriving: ReadonlyMap<PathState, Metadata | null>,
): Step[] {
  const renames = new Map(items.flatMap(({ state, source }) => (source ? [[state.path, source] as const] : [])));
  const moves = findMoves(
    copy,
    wanted.map(({ state }) => state),
    renames,
  );
  const companionsOf = (path: string): Pick<StepDetails, 'companions' | 'foundBeside'> => {
    const others = listGroupMembers(copy.ledger, companionGroupKey(path), false).filter(
      (member) => member.path !== path,
    );
    const versions = (members: readonly PathState[], side: 'copy' | 'host'): StepDetails['companions'] =>
      members.length > 0 ? Object.fromEntries(members.map((member) => [member.path, member[side]])) : undefined;
    return { companions: versions(others, 'copy'), foundBeside: versions(others.filter(isChanged), 'host') };
  };
  return wanted.map(({ state, version, backup }) => {
    const { path, base } = state;
    const file = asFile(version);
    const source = arriving.has(state) ? undefined : moves.get(path);
    const carried =
      arriving.get(state) ?? (file && base === null && !source ? findRemovedMetadata(copy, state) : undefined);
    const after = file ? fileVersion({ ...file, mode: appliedMode((source ?? state).base, file.mode) }) : version;
    // Only a new file keeps its date from the sandbox. An edited file is dated when it is applied, since a build tool
    // would otherwise take it for older than the files built from it.
    const time = base === null && isLeaf(version) ? timeInCopy(copy, state) : null;
    // If a hard-linked file cannot be moved by one rename, the writer links it to its other names again.
    const linked = source && base === null && sameContent(source.base, version) ? source : state;
    const details: StepDetails = {
      from: source?.path,
      give: carried ?? (time === null ? undefined : { times: toFileTimes(time) }),
      otherNames: linked.links === null ? undefined : copy.ledger.otherNames(linked),
      ...companionsOf(path),
    };
    return { copy, path, before: base, after, backup, implied: false, details };
  });
}

/**
 * Writes changes that the gate has allowed to the real folders. When only some hunks of a single item are applied,
 * `partialVersion` is written instead of that item's version.
 */
export async function applyItems(
  task: string,
  items: readonly JudgedItem[],
  partialVersion: Version = null,
): Promise<ApplyResult> {
  const folders = listChangedParents(items);
  const arriving = new Map<PathState, Metadata | null>();
  for (const { copy, state, origin } of items)
    if (origin && origin.copy !== copy) arriving.set(state, await tryReadMetadata(origin.copy.host, origin.state.path));
  const steps = [...Map.groupBy(items, (item) => item.copy)].flatMap(([copy, own]) => {
    const wanted = [
      ...own.flatMap((item) =>
        itemStates(item).map((state) => ({ state, version: partialVersion ?? state.copy, backup: item.undoable })),
      ),
      ...folders
        .filter((folder) => folder.copy === copy)
        .map(({ state }) => ({ state, version: state.copy, backup: true })),
    ];
    return buildSteps(copy, wanted, own, arriving);
  });
  const failures = await writeSteps(task, steps, null);

  // A deleted folder that still holds withheld files stays on the disk, and its deletion stops being a change.
  const emptied = [...items.filter(({ state }) => state.copy === null), ...folders];
  for (const { copy, state } of emptied) {
    if (
      failures.get(pathKey(copy, state.path))?.kind !== 'not empty' ||
      copy.ledger.descendants(state.path).some(isChanged)
    )
      continue;
    copy.ledger.update(state.path, afterDiscard);
  }

  const result: ApplyResult = { applied: [], held: [] };
  for (const item of items) {
    const failure = itemStates(item)
      .reverse()
      .map(({ path }) => failures.get(pathKey(item.copy, path)))
      .find(Boolean);
    if (failure) result.held.push({ path: item.name, reason: failure.reason });
    else result.applied.push(item.name);
  }
  return result;
}
