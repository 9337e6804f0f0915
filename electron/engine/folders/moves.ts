import type { Copy } from './copy.ts';
import { nameOf, parentOf } from './names.ts';
import type { PathState } from './reconcile.ts';
import { asFile, FOLDER, isLeaf, type Version } from './version.ts';
import { timeInCopy } from './version-times.ts';

// The sandbox reports only what each path holds. These functions work out what has moved where, from contents, names and
// dates. A move keeps a file's date, so equal dates tell a move from a coincidence, and equal files from one another.

/** By the new path: the state of the path that it came from. */
export type Moves = Map<string, PathState>;

interface End {
  state: PathState;
  version: Version;
  /** In whole seconds, since some ways of copying keep no more. */
  second: number | null;
}

/** Two ends with the same key are a pair. An end with none pairs with nothing. */
type Key = (end: End) => string | null;

function contentOf({ version }: End): string {
  return asFile(version)?.hash ?? String(version);
}

const BY_ALL: Key = (end) => (end.second === null ? null : `${contentOf(end)}/${end.second}/${nameOf(end.state.path)}`);
const BY_DATE: Key = (end) => (end.second === null ? null : `${contentOf(end)}/${end.second}`);
const BY_NAME: Key = (end) => `${contentOf(end)}/${nameOf(end.state.path)}`;
/** Empty files and links are too often alike by chance. */
const BY_CONTENT: Key = (end) => (asFile(end.version)?.size ? contentOf(end) : null);

/** Pairs by the first key, then what is left by the second, and so on. */
function pair(copy: Copy, sources: readonly PathState[], targets: readonly PathState[], keys: readonly Key[]): Moves {
  const moves: Moves = new Map();
  if (sources.length === 0) return moves;
  const secondOf = (time: number | null): number | null => (time === null ? null : Math.floor(time / 1000));
  const free = new Set(sources.map((state) => ({ state, version: state.base, second: secondOf(state.time) })));
  const wanting = targets.map((state) => ({ state, version: state.copy, second: secondOf(timeInCopy(copy, state)) }));
  for (const key of keys) {
    const candidates = Map.groupBy([...free].reverse(), key);
    candidates.delete(null);
    for (const target of wanting.filter(({ state }) => !moves.has(state.path))) {
      const alike = candidates.get(key(target));
      const source = alike?.at(-1)?.state === target.state ? undefined : alike?.pop();
      if (source && free.delete(source)) moves.set(target.state.path, source.state);
    }
  }
  return moves;
}

/** The files and links that were deleted in one place and added, with the same contents, in another. */
export function findRenames(copy: Copy, changed: readonly PathState[]): Moves {
  const deleted = changed.filter(({ base, copy }) => copy === null && isLeaf(base));
  const added = changed.filter(({ base, copy }) => base === null && isLeaf(copy));
  return pair(copy, deleted, added, [BY_ALL, BY_DATE, BY_NAME, BY_CONTENT]);
}

/** A folder has moved when all that moved out of it went into one new folder, under the same names. */
function movedFolders(changed: readonly PathState[], moves: Moves): Moves {
  const deleted = new Map(
    changed.filter(({ base, copy }) => base === FOLDER && copy === null).map((state) => [state.path, state]),
  );
  const added = new Set(changed.filter(({ base, copy }) => base === null && copy === FOLDER).map(({ path }) => path));
  const targets = new Map<PathState, Set<string>>();
  for (const [path, source] of moves) {
    for (let [to, from] = [path, source.path]; nameOf(to) === nameOf(from) && to && from; ) {
      [to, from] = [parentOf(to), parentOf(from)];
      const folder = deleted.get(from);
      if (folder) targets.set(folder, (targets.get(folder) ?? new Set()).add(to));
    }
  }
  const sole = [...targets].flatMap(([folder, [to = '', ...others]]) =>
    added.has(to) && others.length === 0 ? { to, folder } : [],
  );
  // Several folders that were poured into one have not moved.
  const unique = [...Map.groupBy(sole, ({ to }) => to).values()].flatMap((same) => (same.length === 1 ? same : []));
  return new Map(unique.map(({ to, folder }) => [to, folder]));
}

/**
 * All that is to bring its tags and permissions along when these changes are applied. Beside `renames`, that is a file
 * that moved onto or out from under another, a file that was moved and edited, and a folder.
 */
export function findMoves(copy: Copy, changed: readonly PathState[], renames: Moves): Moves {
  const moves = new Map(renames);
  const add = (isSource: (state: PathState) => unknown, isTarget: (state: PathState) => unknown, keys: Key[]): void => {
    const used = new Set([...moves.values()].map(({ path }) => path));
    const sources = changed.filter((state) => !used.has(state.path) && isSource(state));
    const targets = changed.filter((state) => !moves.has(state.path) && isTarget(state));
    for (const [path, source] of pair(copy, sources, targets, keys)) moves.set(path, source);
  };
  const isRewritten = ({ base, copy }: PathState): boolean => asFile(base)?.hash !== asFile(copy)?.hash;
  add(
    (state) => asFile(state.base) && isRewritten(state),
    (state) => asFile(state.copy) && isRewritten(state),
    [BY_ALL, BY_DATE],
  );

  const namesakes = Map.groupBy(changed, ({ path }) => nameOf(path));
  const hasOneNamesake = ({ path }: PathState): boolean => namesakes.get(nameOf(path))?.length === 2;
  add(
    (state) => asFile(state.base) && state.copy === null && hasOneNamesake(state),
    (state) => asFile(state.copy) && state.base === null && hasOneNamesake(state),
    [({ state }) => nameOf(state.path)],
  );

  const parents = new Set(changed.map(({ path }) => parentOf(path)));
  add(
    ({ path, base, copy }) => base === FOLDER && copy === null && !parents.has(path),
    ({ path, base, copy }) => base === null && copy === FOLDER && !parents.has(path),
    [BY_ALL, BY_NAME, BY_DATE],
  );
  return new Map([...moves, ...movedFolders(changed, moves)]);
}
