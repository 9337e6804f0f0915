import type { Copy } from './copy.ts';
import { ancestorsOf, fold } from './names.ts';
import type { PathState } from './reconcile.ts';
import { asFile, FOLDER, isLeaf } from './version.ts';

/** What the same apply does with the contents that a path has now. */
export interface Fate {
  /** The path that they are renamed to. */
  movesTo?: string;
  /** They are written to some other path. */
  isCopied: boolean;
  /** For a document that is edited: the parts that it would lose, or null when that is not known. */
  dropped?: string[] | null;
}

const CAUSES = {
  rewind: 'A rewind caused this change. Applying it can take back work that is already in your folder.',
  restore: 'This came back from the trash: applying it replaces newer work in your folder.',
  companion: null,
};

/** How many names a real file has that its copy does not show: outside the folder, or withheld. */
function hiddenNames({ ledger }: Copy, state: PathState): number {
  return state.links === null ? 0 : Number(state.links.split(':')[2]) - 1 - ledger.otherNames(state).length;
}

/** Whether one rename can make a move. It cannot where something has to give up its name first. */
function isOneRename({ ledger }: Copy, from: string, to: string): boolean {
  const [sources, targets] = [from, to].map((path) => [...ancestorsOf(path), path]) as [string[], string[]];
  const isRespelled = targets.some((path) => sources.some((other) => other !== path && fold(other) === fold(path)));
  const changesKind = ({ base, copy }: PathState): boolean =>
    [base, copy].includes(FOLDER) && [base, copy].some(isLeaf);
  return !isRespelled && ![...sources, ...targets].map((path) => ledger.get(path)).some(changesKind);
}

function linkCaution(copy: Copy, state: PathState, { movesTo, isCopied }: Fate): string | null {
  if (state.links === null || (movesTo !== undefined && isOneRename(copy, state.path, movesTo))) return null;
  // The task's copy has no hard links, so nothing tells `mv a b` and a new `a` from `cp a b` and an edit of `a`.
  if (isCopied && asFile(state.copy))
    return 'This file has other names (hard links). They change with it, and do not follow its old contents to their new name.';
  const hidden = hiddenNames(copy, state);
  if (hidden <= 0) return null;
  const names = `This file has ${hidden === 1 ? 'another name' : `${hidden} other names`} (a hard link) that the task cannot see`;
  if (isCopied) return `${names}. This move can make it a file of its own.`;
  return asFile(state.copy)
    ? `${names}, and what is there changes with it.`
    : `${names}. An undo would bring it back as a file of its own.`;
}

function documentCaution({ dropped = [] }: Fate): string | null {
  if (dropped === null) return 'This document has not been checked for parts that it would lose.';
  return dropped.length > 0 ? `The task's version of this document lacks: ${dropped.join(', ')}.` : null;
}

/** Why applying a path could cost the user something that they may not expect. */
export function cautionsFor(copy: Copy, state: PathState, fate: Fate): string[] {
  const cautions = [state.cause && CAUSES[state.cause], linkCaution(copy, state, fate), documentCaution(fate)];
  return cautions.filter((caution) => caution !== null);
}
