import { createHash } from 'node:crypto';
import type { ApplyArguments, Change } from '../../protocol/changes.ts';
import { Failure } from '../../protocol/failure.ts';
import type { Verdict } from '../../protocol/gate.ts';
import type { AppliedPath, Policy } from '../gate/subject.ts';
import { applyVerdicts } from '../gate/verdict/apply.ts';
import type { Copy } from './copy.ts';
import { Links } from './host/links.ts';
import { ancestorsOf, nameOf } from './names.ts';
import { quotaOf } from './quota.ts';
import { inConflict, isChanged, type PathState } from './reconcile.ts';
import { asFile, FOLDER, isLeaf, linkTarget, typeOf } from './version.ts';

/** One line of a review. */
export interface Item {
  copy: Copy;
  name: string;
  state: PathState;
  /** For a rename: the path that goes. */
  source: PathState | null;
  conflict: boolean;
}

export interface JudgedItem extends Item {
  verdict: Verdict;
  /** False when what it replaces does not fit the quota. */
  undoable: boolean;
}

/** How the protocol names a path. */
export function nameIn(copies: readonly Copy[], copy: Copy, path: string): string {
  return copies.length > 1 ? `${copy.folder.name}/${path}` : path;
}

/** The copy and the path that a name stands for. `''` is a whole folder. */
export function locate(copies: readonly Copy[], name: string): { copy: Copy; path: string } {
  const parts = name.split('/').filter((part) => part !== '' && part !== '.');
  const copy = copies.length > 1 ? copies.find(({ folder }) => folder.name === parts[0]) : copies[0];
  if (!copy) {
    const hint = copies.map(({ folder }) => `${folder.name}/`).join(' or ');
    throw new Failure('not_found', hint ? `"${name}" must begin with ${hint}.` : 'This task has no folder.');
  }
  return { copy, path: parts.slice(copies.length > 1 ? 1 : 0).join('/') };
}

export function statesOf(item: Item): PathState[] {
  return item.source ? [item.source, item.state] : [item.state];
}

/** Whether the two sides disagree about what is a folder: each has something where the other has a file. */
function clashes({ ledger }: Copy, state: PathState, isLeafAt: (path: string) => boolean): boolean {
  if (state.copy === null) return false;
  if (ancestorsOf(state.path).some(isLeafAt)) return true;
  return (
    isLeaf(state.copy) && state.host === FOLDER && ledger.descendants(state.path).some((below) => below.copy !== null)
  );
}

function itemsOf(copies: readonly Copy[], copy: Copy): Item[] {
  const changed = copy.ledger.changed();
  const parents = new Set(changed.flatMap((state) => ancestorsOf(state.path)));
  const leaves = new Set([...parents].filter((path) => isLeaf(copy.ledger.get(path).copy)));
  const items = changed
    .map((state) => ({
      copy,
      name: nameIn(copies, copy, state.path),
      state,
      source: null as PathState | null,
      conflict: inConflict(state) || clashes(copy, state, (path) => leaves.has(path)),
    }))
    // A folder that comes or goes with its contents needs no line of its own.
    .filter(
      ({ state, conflict }) =>
        !parents.has(state.path) || isLeaf(state.base) || isLeaf(state.copy) || (conflict && inConflict(state)),
    );

  const deleted = new Map<string, Item[]>();
  for (const item of items) {
    const file = item.state.copy === null && !item.conflict && asFile(item.state.base);
    if (!file || file.size === 0) continue;
    if (!deleted.get(file.hash)?.push(item)) deleted.set(file.hash, [item]);
  }
  const renamed = new Set<Item>();
  for (const item of items) {
    const candidates = item.state.base === null && !item.conflict && deleted.get(asFile(item.state.copy)?.hash ?? '');
    if (!candidates || candidates.length === 0) continue;
    const namesake = candidates.slice(0, 100).findIndex(({ state }) => nameOf(state.path) === nameOf(item.state.path));
    const [source] = candidates.splice(Math.max(0, namesake), 1) as [Item];
    item.source = source.state;
    renamed.add(source);
  }
  return items.filter((item) => !renamed.has(item)).sort((a, b) => (a.name < b.name ? -1 : 1));
}

export function listItems(copies: readonly Copy[]): Item[] {
  return copies.flatMap((copy) => itemsOf(copies, copy));
}

/** The items at or below the names; all of them without names. */
export function select(copies: readonly Copy[], items: readonly Item[], names: readonly string[] | undefined): Item[] {
  if (!names) return [...items];
  const key = (copy: Copy, path: string): string => `${copy.id}/${path}`;
  const exact = new Set(items.flatMap((item) => statesOf(item).map(({ path }) => key(item.copy, path))));
  const wanted = new Map(
    names.map((name) => {
      const { copy, path } = locate(copies, name);
      // What is typed need not have the Unicode form of what is on the disk.
      const spelling = [path, path.normalize('NFC'), path.normalize('NFD')].find((form) => exact.has(key(copy, form)));
      return [key(copy, spelling ?? path), name];
    }),
  );
  const unmatched = new Map(wanted);
  const selected = items.filter((item) => {
    const keys = statesOf(item).flatMap(({ path }) => ['', ...ancestorsOf(path), path].map((at) => key(item.copy, at)));
    for (const at of keys) unmatched.delete(at);
    return keys.some((at) => wanted.has(at));
  });
  for (const name of unmatched.values()) {
    throw new Failure('not_found', `"${name}" has no change. "guesthouse changes" lists those there are.`);
  }
  return selected;
}

function kindOf({ base, copy }: PathState): AppliedPath['kind'] {
  return base === null ? 'added' : copy === null ? 'deleted' : 'modified';
}

const SEVERITY = ['allow', 'ask', 'deny'];
const UNDONE = 'You undid, rewound or rejected this change, so it is never applied automatically.';

/** The gate's verdict on applying these items together. */
export function judge(items: readonly Item[], policy: Policy): JudgedItem[] {
  const copies = new Map(items.map(({ copy }) => [copy.folder.name, copy]));
  const replaced = (item: Item): number => asFile((item.source ?? item.state).base)?.size ?? 0;
  let room = items[0] ? quotaOf(items[0].copy.stores.db) : 0;
  const undoable = new Set<Item>();
  for (const item of items.toSorted((a, b) => replaced(a) - replaced(b))) {
    room -= replaced(item);
    if (room >= 0 || replaced(item) === 0) undoable.add(item);
  }

  const links = new Links();
  const paths = items.flatMap((item) =>
    statesOf(item).map((state): AppliedPath => {
      const target = linkTarget(state.copy);
      return {
        folder: item.copy.folder.name,
        path: state.path,
        kind: state === item.source ? 'modified' : kindOf(state),
        type: typeOf(state.copy ?? state.base ?? FOLDER),
        leadsOut: target !== null && links.leadsOut(item.copy, state.path, target),
        undoable: undoable.has(item),
      };
    }),
  );
  const verdicts = applyVerdicts(
    paths,
    (folder, directory) => copies.get(folder)?.ledger.countFiles(directory) ?? 0,
    policy,
  );
  const severity = ({ effect, source }: Verdict): number => SEVERITY.indexOf(effect) * 2 + Number(source === 'always');
  let next = 0;
  return items.map((item) => {
    let verdict = statesOf(item)
      .map(() => verdicts[next++] as Verdict)
      .reduce((a, b) => (severity(b) > severity(a) ? b : a));
    if (verdict.effect === 'allow' && statesOf(item).some((state) => state.undone)) {
      verdict = { effect: 'ask', source: 'mode', rules: [], reason: UNDONE };
    }
    return { ...item, verdict, undoable: undoable.has(item) };
  });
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
    ...(source ? { kind: 'renamed', from: source.path } : { kind: kindOf(state) }),
    type: typeOf(state.copy ?? state.base ?? FOLDER),
    version: changeVersion(item),
    conflict,
    caution: needsExplicitYes(item) ? verdict.reason : null,
    blocked: verdict.effect === 'deny' ? verdict.reason : null,
  };
}

/** What an approval to apply these items says, and is fingerprinted over. */
export function toArguments(copies: readonly Copy[], items: readonly Item[]): ApplyArguments {
  const changes = items.flatMap((item) =>
    statesOf(item).map((state) => ({
      name: nameIn(copies, item.copy, state.path),
      kind: kindOf(state),
      base: state.base,
      next: state.copy,
    })),
  );
  return { changes };
}

/** Changes whenever anything that a review shows does. */
export function reviewFingerprint(items: readonly Item[]): string {
  const hash = createHash('sha256');
  for (const item of items) {
    for (const state of statesOf(item))
      hash.update(JSON.stringify([item.copy.id, state.path, state.base, state.copy, state.host]));
  }
  return hash.digest('hex');
}

export function changeVersion(item: Item): string {
  return reviewFingerprint([item]).slice(0, 24);
}

/** The changed folders above these items that have no line of their own, children first. */
export function foldersAround(items: readonly Item[]): { copy: Copy; state: PathState }[] {
  const found = new Map<string, { copy: Copy; state: PathState }>();
  for (const item of items) {
    for (const path of statesOf(item).flatMap((state) => ancestorsOf(state.path))) {
      const key = `${item.copy.id}/${path}`;
      if (!found.has(key)) found.set(key, { copy: item.copy, state: item.copy.ledger.get(path) });
    }
  }
  return [...found.values()]
    .filter(({ state }) => isChanged(state) && !inConflict(state) && !isLeaf(state.base) && !isLeaf(state.copy))
    .sort((a, b) => (a.state.path < b.state.path ? 1 : -1));
}
