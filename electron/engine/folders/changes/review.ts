import { createHash } from 'node:crypto';
import type { ApplyArguments, Change } from '../../../protocol/changes.ts';
import { Failure } from '../../../protocol/failure.ts';
import type { Verdict } from '../../../protocol/gate.ts';
import type { AppliedPath, Policy } from '../../gate/subject.ts';
import { computeApplyVerdicts } from '../../gate/verdict/apply.ts';
import { readHook } from '../../store/hook.ts';
import type { Copy } from '../copy.ts';
import { getDroppedParts } from '../documents/dropped-parts.ts';
import { LinkChecker } from '../host/links.ts';
import { ancestorsOf } from '../state/paths.ts';
import { inConflict, isChanged, type PathState } from '../state/reconcile.ts';
import { asFile, changeKind, FOLDER, isLeaf, linkTarget, sameContent, typeOf } from '../state/version.ts';
import { getQuota } from '../storage/quota.ts';
import { pathKey } from '../writer/plan.ts';
import { listCautions } from './cautions.ts';
import { foldIntoChanges } from './fold.ts';
import { type ChangeEntry, findItemGroups, findMoveOrigins } from './groups.ts';
import { createHookCautions } from './hook-files.ts';
import { findRenames, type Moves } from './moves.ts';

interface NamedEntry extends ChangeEntry {
  name: string;
}

/** One line of a review: a changed path, or both ends of a rename. */
export interface ReviewItem extends NamedEntry {
  conflict: boolean;
  /** For a move that is not a plain rename, the item that the contents come from. */
  origin: NamedEntry | null;
  /** For the other end of such a move, the item that its old contents go to. */
  destination: NamedEntry | null;
  /** For an item that is only decided together with others, the name of the first item of its group. */
  group: string | null;
}

export interface JudgedItem extends ReviewItem {
  verdict: Verdict;
  /** This is false when the version that the item replaces does not fit the quota. */
  undoable: boolean;
}

/** The name of a path in the protocol. It starts with the folder's name only when the task has several folders. */
export function toChangeName(copies: readonly Copy[], copy: Copy, path: string): string {
  return copies.length > 1 ? `${copy.folder.name}/${path}` : path;
}

/** Finds the copy and the path that a protocol name stands for. The path `''` is the whole folder. */
export function resolveChangeName(copies: readonly Copy[], name: string): { copy: Copy; path: string } {
  const parts = name.split('/').filter((part) => part !== '' && part !== '.');
  const copy = copies.length > 1 ? copies.find(({ folder }) => folder.name === parts[0]) : copies[0];
  if (!copy) {
    const hint = copies.map(({ folder }) => `${folder.name}/`).join(' or ');
    throw new Failure('not_found', hint ? `"${name}" must begin with ${hint}.` : 'This task has no folder.');
  }
  return { copy, path: parts.slice(copies.length > 1 ? 1 : 0).join('/') };
}

export function itemStates(item: ReviewItem): PathState[] {
  return item.source ? [item.source, item.state] : [item.state];
}

/** Whether one side has a file where the other side has a folder with something in it. */
function hasTypeClash({ ledger }: Copy, state: PathState, isLeafAt: (path: string) => boolean): boolean {
  if (state.copy === null) return false;
  if (ancestorsOf(state.path).some(isLeafAt)) return true;
  return (
    isLeaf(state.copy) && state.host === FOLDER && ledger.descendants(state.path).some((below) => below.copy !== null)
  );
}

function listCopyItems(copies: readonly Copy[], copy: Copy): ReviewItem[] {
  const changed = copy.ledger.changed();
  const parents = new Set(changed.flatMap((state) => ancestorsOf(state.path)));
  const leaves = new Set([...parents].filter((path) => isLeaf(copy.ledger.get(path).copy)));
  const items = changed.map(
    (state): ReviewItem => ({
      copy,
      name: toChangeName(copies, copy, state.path),
      state,
      source: null,
      conflict: inConflict(state) || hasTypeClash(copy, state, (path) => leaves.has(path)),
      origin: null,
      destination: null,
      group: null,
    }),
  );
  for (const group of findItemGroups(items))
    if (group.some(({ conflict }) => conflict)) for (const item of group) item.conflict = true;

  const paths = items.map((item) => {
    const { path, base, copy: after } = item.state;
    return { item, path, before: base, after, standsAlone: inConflict(item.state) };
  });
  const findSources = (listed: readonly { item: ReviewItem }[]): Moves =>
    findRenames(
      copy,
      listed.flatMap(({ item }) => (item.conflict ? [] : item.state)),
    );
  return foldIntoChanges(paths, findSources).map(({ change, source }) => ({
    ...change.item,
    source: source?.item.state ?? null,
  }));
}

function listGroups<T extends ReviewItem>(items: readonly T[]): T[][] {
  const grouped = items.filter(({ group }) => group !== null);
  return [...Map.groupBy(grouped, ({ group }) => group).values()];
}

export function listItems(copies: readonly Copy[]): ReviewItem[] {
  const items = copies.flatMap((copy) => listCopyItems(copies, copy));
  const origins = findMoveOrigins(items);
  for (const [item, origin] of origins) {
    item.origin = origin;
    origin.destination = item;
  }
  for (const members of findItemGroups(items, origins)) {
    const [group, conflict] = [members[0]?.name ?? null, members.some((item) => item.conflict)];
    for (const item of members) Object.assign(item, { group, conflict });
  }
  return items;
}

/** Selects the items at or below the names, and the rest of their groups. Without names, it selects all items. */
export function selectItems(
  copies: readonly Copy[],
  items: readonly ReviewItem[],
  names: readonly string[] | undefined,
): ReviewItem[] {
  if (!names) return [...items];
  const exact = new Set(items.flatMap((item) => itemStates(item).map(({ path }) => pathKey(item.copy, path))));
  const wanted = new Map(
    names.map((name) => {
      const { copy, path } = resolveChangeName(copies, name);
      // A typed name may be in another Unicode form than the name on the disk.
      const spelling = [path, path.normalize('NFC'), path.normalize('NFD')].find((form) =>
        exact.has(pathKey(copy, form)),
      );
      return [pathKey(copy, spelling ?? path), name];
    }),
  );
  const unmatched = new Map(wanted);
  const selected = items.filter((item) => {
    const keys = itemStates(item).flatMap(({ path }) =>
      ['', ...ancestorsOf(path), path].map((at) => pathKey(item.copy, at)),
    );
    for (const at of keys) unmatched.delete(at);
    return keys.some((at) => wanted.has(at));
  });
  for (const name of unmatched.values()) {
    throw new Failure('not_found', `"${name}" has no change. "guesthouse changes" lists those there are.`);
  }
  const chosen = new Set(selected);
  for (const group of listGroups(items))
    if (group.some((item) => chosen.has(item))) for (const item of group) chosen.add(item);
  return items.filter((item) => chosen.has(item));
}

const SEVERITY = ['allow', 'ask', 'deny'];
const WITHHELD_REASON = 'This path is kept out of the sandbox now, so its change is never applied automatically.';
const UNDONE_REASON =
  'You undid or rejected this change, or its folder was read-only, so it is never applied automatically.';

/** Asks the gate for a verdict on each item, given that all of them are applied together. */
export function judgeItems(items: readonly ReviewItem[], policy: Policy): JudgedItem[] {
  const copies = new Map(items.map(({ copy }) => [copy.folder.name, copy]));
  const replaced = (item: ReviewItem): number => asFile(item.state.base)?.size ?? 0;
  let budget = items[0] ? getQuota(items[0].copy.stores.db) : 0;
  const undoable = new Set<ReviewItem>();
  for (const item of items.toSorted((a, b) => replaced(a) - replaced(b))) {
    budget -= replaced(item);
    if (budget >= 0 || replaced(item) === 0) undoable.add(item);
  }

  const links = new LinkChecker();
  const listHookCautions = createHookCautions(items[0] ? readHook(items[0].copy.stores.db.directory) : null);
  const dropped = new Map([...copies.values()].map((copy) => [copy, getDroppedParts(copy)]));
  const written = new Set(
    items.flatMap(({ state }) => (sameContent(state.base, state.copy) ? [] : (asFile(state.copy)?.hash ?? []))),
  );
  const leaving = new Set(items.flatMap(({ copy, origin }) => (origin && origin.copy !== copy ? origin.state : [])));
  const pathsOf = (item: ReviewItem): AppliedPath[] => {
    const own = itemStates(item).map((state): AppliedPath => {
      const target = linkTarget(state.copy);
      return {
        folder: item.copy.folder.name,
        path: state.path,
        kind: state === item.source ? 'modified' : changeKind(state.base, state.copy),
        type: typeOf(state.copy ?? state.base ?? FOLDER),
        leadsOut: target !== null && links.leadsOut(item.copy, state.path, target),
        undoable: undoable.has(item),
        cautions: listCautions(item.copy, state, {
          movesTo: state === item.source ? item.state.path : undefined,
          isCopied: written.has(asFile(state.base)?.hash ?? ''),
          leavesFolder: leaving.has(state),
          dropped: dropped.get(item.copy)?.get(state.path),
        }),
      };
    });
    // Writing to a hard-linked file changes it under all its names, so the rules for each of those names count too.
    const others = asFile(item.state.copy) ? item.copy.ledger.otherNames(item.state) : [];
    return [...own, ...others.map((path) => ({ ...(own.at(-1) as AppliedPath), path }))].map((each) => ({
      ...each,
      cautions: [...(each.cautions ?? []), ...listHookCautions(item.copy.folder.path, each.path)],
    }));
  };
  const paths = items.map(pathsOf);
  const verdicts = computeApplyVerdicts(
    paths.flat(),
    (folder, directory) => copies.get(folder)?.ledger.countFiles(directory) ?? 0,
    policy,
  );
  const severity = ({ effect, source }: Verdict): number => SEVERITY.indexOf(effect) * 2 + Number(source === 'always');
  const strictest = (some: readonly Verdict[]): Verdict => some.reduce((a, b) => (severity(b) > severity(a) ? b : a));
  let next = 0;
  const judged = items.map((item, index): JudgedItem => {
    let verdict = strictest((paths[index] ?? []).map(() => verdicts[next++] as Verdict));
    if (verdict.effect === 'allow' && itemStates(item).some((state) => state.undone)) {
      verdict = { effect: 'ask', source: 'mode', rules: [], reason: UNDONE_REASON };
    } else if (verdict.effect === 'allow' && itemStates(item).some((state) => state.withheld)) {
      verdict = { effect: 'ask', source: 'mode', rules: [], reason: WITHHELD_REASON };
    }
    return { ...item, verdict, undoable: undoable.has(item) };
  });
  for (const group of listGroups(judged)) {
    const verdict = strictest(group.map((item) => item.verdict));
    const denied = group.find((item) => item.verdict.effect === 'deny');
    const shared = denied
      ? { ...verdict, reason: `It goes together with "${denied.name}". ${verdict.reason}` }
      : verdict;
    for (const item of group) if (item.verdict.effect !== 'deny') item.verdict = shared;
  }
  return judged;
}

export function needsExplicitYes({ verdict }: JudgedItem): boolean {
  return verdict.effect === 'ask' && verdict.source === 'always';
}

export function toChange(item: JudgedItem): Change {
  const { copy, name, state, source, conflict, verdict } = item;
  return {
    folder: copy.folder.name,
    path: state.path,
    name,
    ...(source ? { kind: 'renamed', from: source.path } : { kind: changeKind(state.base, state.copy) }),
    ...(item.origin && { movedFrom: item.origin.name }),
    ...(item.destination && { movedTo: item.destination.name }),
    type: typeOf(state.copy ?? state.base ?? FOLDER),
    version: changeVersion(item),
    conflict,
    rewound: itemStates(item).some(({ cause }) => cause === 'rewind'),
    withheld: itemStates(item).some(({ withheld }) => withheld),
    group: item.group ?? name,
    caution: needsExplicitYes(item) ? verdict.reason : null,
    blocked: verdict.effect === 'deny' ? verdict.reason : null,
  };
}

/**
 * Builds the arguments of the action that applies these items. An approval shows them, and its fingerprint covers them.
 */
export function toApplyArguments(copies: readonly Copy[], items: readonly ReviewItem[]): ApplyArguments {
  const changes = items.map(({ copy, name, state, source }): ApplyArguments['changes'][number] => ({
    name,
    ...(source
      ? { kind: 'renamed', from: toChangeName(copies, copy, source.path) }
      : { kind: changeKind(state.base, state.copy) }),
    base: (source ?? state).base,
    next: state.copy,
  }));
  return { changes };
}

/** A hash that changes whenever a path or a version in the review does. */
export function reviewFingerprint(items: readonly ReviewItem[]): string {
  const hash = createHash('sha256');
  for (const item of items) {
    for (const state of itemStates(item))
      hash.update(JSON.stringify([item.copy.id, state.path, state.base, state.copy, state.host]));
  }
  return hash.digest('hex');
}

export function changeVersion(item: ReviewItem): string {
  return reviewFingerprint([item]).slice(0, 24);
}

/** Lists the changed folders above these items that have no item of their own, children first. */
export function listChangedParents(items: readonly ReviewItem[]): { copy: Copy; state: PathState }[] {
  const found = new Map<string, { copy: Copy; state: PathState }>();
  for (const item of items) {
    for (const path of itemStates(item).flatMap((state) => ancestorsOf(state.path))) {
      const key = pathKey(item.copy, path);
      if (!found.has(key)) found.set(key, { copy: item.copy, state: item.copy.ledger.get(path) });
    }
  }
  return [...found.values()]
    .filter(({ state }) => isChanged(state) && !inConflict(state) && !isLeaf(state.base) && !isLeaf(state.copy))
    .sort((a, b) => (a.state.path < b.state.path ? 1 : -1));
}
