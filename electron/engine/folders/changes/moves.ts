import { getOrCreate } from '../../base/collections.ts';
import type { Copy } from '../copy.ts';
import { nameOf, parentOf } from '../state/paths.ts';
import type { PathState } from '../state/reconcile.ts';
import { asFile, FOLDER, isLeaf, type Version } from '../state/version.ts';
import { timeInCopy } from '../state/version-times.ts';

// The sandbox reports only what each path holds. These functions work out what has moved where, from contents, names
// and dates. A move keeps a file's date, so equal dates distinguish a move from a coincidence, and identical files from
// one another.

/** Maps each new path to the state of the path that it came from. */
export type Moves = Map<string, PathState>;

interface MoveEnd {
  state: PathState;
  isSource: boolean;
  version: Version;
  /** The modification time in whole seconds, since some ways of copying keep no finer time. */
  second: number | null;
}

/** A source and a target with the same key form a move. A null key matches nothing. */
type MatchKey = (end: MoveEnd) => string | null;

function contentKey({ version }: MoveEnd): string {
  return asFile(version)?.hash ?? String(version);
}

const BY_ALL: MatchKey = (end) =>
  end.second === null ? null : `${contentKey(end)}/${end.second}/${nameOf(end.state.path)}`;
const BY_DATE: MatchKey = (end) => (end.second === null ? null : `${contentKey(end)}/${end.second}`);
const BY_NAME: MatchKey = (end) => `${contentKey(end)}/${nameOf(end.state.path)}`;
/** Empty files and links are often identical by chance, so they never match by content alone. */
const BY_CONTENT: MatchKey = (end) => (asFile(end.version)?.size ? contentKey(end) : null);

/**
 * Returns keys that tell identical files apart: first the folder that their neighbours moved to, then the ends of their
 * paths.
 */
function tieBreakers(moves: Moves): MatchKey[] {
  const newParents = new Map([...moves].map(([path, source]) => [parentOf(source.path), parentOf(path)]));
  const byNeighbours: MatchKey = ({ state: { path }, isSource }) => {
    const parent = isSource ? newParents.get(parentOf(path)) : parentOf(path);
    return parent === undefined ? null : `${parent}/${nameOf(path)}`;
  };
  const byEnding =
    (parts: number): MatchKey =>
    ({ state }) =>
      state.path.split('/').slice(-parts).join('/');
  return [byNeighbours, byEnding(2), byEnding(3), byEnding(4)];
}

interface PairOptions {
  keys: readonly MatchKey[];
  /** The moves that earlier passes found. */
  known?: Moves;
  /** Leaves ambiguous ends unpaired. By default they are paired in order. */
  onlyUnambiguous?: boolean;
}

/** Pairs sources with targets by the first key, then pairs the remaining ends by the second key, and so on. */
function pairEnds(
  copy: Copy,
  sources: readonly PathState[],
  targets: readonly PathState[],
  pairing: PairOptions,
): Moves {
  const moves: Moves = new Map();
  if (sources.length === 0) return moves;
  const endOf = (state: PathState, isSource: boolean): MoveEnd => {
    const time = isSource ? state.time : timeInCopy(copy, state);
    return { state, isSource, version: isSource ? state.base : state.copy, second: time && Math.floor(time / 1000) };
  };
  const free = new Set([...sources.map((state) => endOf(state, true)), ...targets.map((state) => endOf(state, false))]);
  const pairBy = (key: MatchKey, onlySure: boolean): void => {
    for (const [value, ends] of Map.groupBy(free, key)) {
      const [from, to] = [ends.filter((end) => end.isSource), ends.filter((end) => !end.isSource)];
      if (value === null || (onlySure && ends.length > 2)) continue;
      for (const [index, target] of to.entries()) {
        const source = from[index];
        if (!source || source.state === target.state) continue;
        moves.set(target.state.path, source.state);
        for (const end of [source, target]) free.delete(end);
      }
    }
  };
  for (const key of pairing.keys) {
    pairBy(key, true);
    for (const breaker of free.size > 2 ? tieBreakers(new Map([...(pairing.known ?? []), ...moves])) : [])
      pairBy((end) => key(end) && breaker(end) && `${key(end)}\0${breaker(end)}`, true);
    if (!pairing.onlyUnambiguous) pairBy(key, false);
  }
  return moves;
}

/** Finds the files and links that were deleted in one place and added, with the same contents, in another. */
export function findRenames(copy: Copy, changed: readonly PathState[]): Moves {
  const deleted = changed.filter(({ base, copy }) => copy === null && isLeaf(base));
  const added = changed.filter(({ base, copy }) => base === null && isLeaf(copy));
  return pairEnds(copy, deleted, added, { keys: [BY_ALL, BY_DATE, BY_NAME, BY_CONTENT] });
}

/** A folder counts as moved when everything that left it went into one new folder, under the same names. */
function findMovedFolders(changed: readonly PathState[], moves: Moves): Moves {
  const deleted = new Map(
    changed.filter(({ base, copy }) => base === FOLDER && copy === null).map((state) => [state.path, state]),
  );
  const added = new Set(changed.filter(({ base, copy }) => base === null && copy === FOLDER).map(({ path }) => path));
  const targets = new Map<PathState, Set<string>>();
  for (const [path, source] of moves) {
    for (let [to, from] = [path, source.path]; nameOf(to) === nameOf(from) && to && from; ) {
      [to, from] = [parentOf(to), parentOf(from)];
      const folder = deleted.get(from);
      if (folder) getOrCreate(targets, folder, () => new Set()).add(to);
    }
  }
  const sole = [...targets].flatMap(([folder, [to = '', ...others]]) =>
    added.has(to) && others.length === 0 ? { to, folder } : [],
  );
  // Several folders that were merged into one do not count as moved.
  const unique = [...Map.groupBy(sole, ({ to }) => to).values()].flatMap((same) => (same.length === 1 ? same : []));
  return new Map(unique.map(({ to, folder }) => [to, folder]));
}

/**
 * Finds everything that should keep its tags and permissions when these changes are applied. Besides `renames`, that
 * covers files that moved onto another file or were replaced after moving, files that were moved and edited, and
 * folders.
 */
export function findMoves(copy: Copy, changed: readonly PathState[], renames: Moves): Moves {
  const moves = new Map(renames);
  const add = (
    isSource: (state: PathState) => unknown,
    isTarget: (state: PathState) => unknown,
    pairing: PairOptions,
  ): void => {
    const used = new Set([...moves.values()].map(({ path }) => path));
    const sources = changed.filter((state) => !used.has(state.path) && isSource(state));
    const targets = changed.filter((state) => !moves.has(state.path) && isTarget(state));
    for (const [path, source] of pairEnds(copy, sources, targets, { ...pairing, known: moves }))
      moves.set(path, source);
  };
  const hashOf = (version: Version): string | undefined => asFile(version)?.hash;
  const rewritten = new Set(changed.filter(({ base, copy }) => hashOf(base) !== hashOf(copy)));
  const hashesOn = (side: 'base' | 'copy'): Set<string | undefined> =>
    new Set([...rewritten].flatMap((state) => hashOf(state[side]) ?? []));
  const travelling = hashesOn('base').intersection(hashesOn('copy'));
  add(
    (state) => rewritten.has(state) && travelling.has(hashOf(state.base)),
    (state) => rewritten.has(state) && travelling.has(hashOf(state.copy)),
    { keys: [BY_ALL, BY_DATE] },
  );

  add(
    (state) => asFile(state.base) && state.copy === null,
    (state) => asFile(state.copy) && state.base === null,
    { keys: [({ state }) => nameOf(state.path)], onlyUnambiguous: true },
  );

  const parents = new Set(changed.map(({ path }) => parentOf(path)));
  add(
    ({ path, base, copy }) => base === FOLDER && copy === null && !parents.has(path),
    ({ path, base, copy }) => base === null && copy === FOLDER && !parents.has(path),
    { keys: [BY_ALL, BY_NAME, BY_DATE] },
  );
  return new Map([...moves, ...findMovedFolders(changed, moves)]);
}
