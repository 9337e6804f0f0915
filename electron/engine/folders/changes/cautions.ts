import type { Copy } from '../copy.ts';
import { containsPlaceholder } from '../git/mirror/placeholder.ts';
import { companionGroupKey, holdsGroupData, listGroupMembers, possibleGroupPaths } from '../state/companions.ts';
import { ancestorsOf, foldName, nameOf } from '../state/paths.ts';
import { isChanged, type PathState } from '../state/reconcile.ts';
import { asFile, FOLDER, isLeaf } from '../state/version.ts';

/** What happens, in the same apply, to the contents that a path has now. */
export interface ContentFate {
  /** The path that the file is renamed to. */
  movesTo?: string;
  /** The same contents are written to some other path. */
  isCopied: boolean;
  /** The file moves to another of the task's folders. */
  leavesFolder: boolean;
  /** For an edited document, the parts that the new version lacks. It is null when the document was not checked. */
  dropped?: string[] | null;
}

const CAUSE_CAUTIONS = {
  rewind: 'A rewind caused this change. Applying it can take back work that is already in your folder.',
  restore: 'This came back from the trash: applying it replaces newer work in your folder.',
  database: 'The database was replaced by an older one, so this may be a change that you undid, rewound or discarded.',
  companion: null,
};

/**
 * Counts the hard links of a real file that the copy does not show, because they are outside the folder or withheld.
 */
function countHiddenLinks({ ledger }: Copy, state: PathState): number {
  return state.links === null ? 0 : Number(state.links.split(':')[2]) - 1 - ledger.otherNames(state).length;
}

/** Whether a single rename can make this move. It cannot when another file or folder has to give up its name first. */
function isOneRename({ ledger }: Copy, from: string, to: string): boolean {
  const [sources, targets] = [from, to].map((path) => [...ancestorsOf(path), path]) as [string[], string[]];
  const isRespelled = targets.some((path) =>
    sources.some((other) => other !== path && foldName(other) === foldName(path)),
  );
  const changesKind = ({ base, copy }: PathState): boolean =>
    [base, copy].includes(FOLDER) && [base, copy].some(isLeaf);
  return !isRespelled && ![...sources, ...targets].map((path) => ledger.get(path)).some(changesKind);
}

function hardLinkCaution(
  copy: Copy,
  state: PathState,
  { movesTo, isCopied, leavesFolder }: ContentFate,
): string | null {
  if (state.links === null || (movesTo !== undefined && isOneRename(copy, state.path, movesTo))) return null;
  if (leavesFolder) return 'This file has other names (hard links). In the other folder it becomes a file of its own.';
  // The task's copy has no hard links, so `mv a b` and a new `a` look the same as `cp a b` and an edit of `a`.
  if (isCopied && asFile(state.copy))
    return 'This file has other names (hard links). They change with it, and do not follow its old contents to their new name.';
  const hidden = countHiddenLinks(copy, state);
  if (hidden <= 0) return null;
  const names = `This file has ${hidden === 1 ? 'another name' : `${hidden} other names`} (a hard link) that the task cannot see`;
  if (isCopied) return `${names}. This move can make it a file of its own.`;
  return asFile(state.copy)
    ? `${names}, and what is there changes with it.`
    : `${names}. An undo would bring it back as a file of its own.`;
}

function documentCaution({ dropped = [] }: ContentFate): string | null {
  if (dropped === null) return 'This document has not been checked for parts that it would lose.';
  return dropped.length > 0 ? `The task's version of this document lacks: ${dropped.join(', ')}.` : null;
}

function movedToWithheldCaution({ facts }: Copy, state: PathState, { isCopied }: ContentFate): string | null {
  const place = state.copy === null && !isCopied && facts.strays?.[asFile(state.base)?.hash ?? ''];
  return place
    ? `The task moved this to "${place}", which stays in the sandbox. Applying it only deletes your file.`
    : null;
}

function leftBehindCaution(
  { facts: { staying = {} } }: Copy,
  state: PathState,
  { isCopied, movesTo }: ContentFate,
): string | null {
  const isMoved = state.copy === null && (isCopied || movesTo !== undefined);
  const folder = isMoved && ancestorsOf(state.path).find((parent) => Object.hasOwn(staying, parent));
  return folder
    ? `The folder "${folder}" also holds withheld files, such as "${staying[folder]}". They do not move with it.`
    : null;
}

function staysInSandbox({ facts, ledger }: Copy, path: string): boolean {
  return (facts.left ?? []).some((each) => each.path === path && !each.folder) && !ledger.get(path).pulled;
}

/** A file that can no longer be collected keeps the version that was collected last, which may be half done. */
function outdatedCaution(copy: Copy, { path }: PathState): string | null {
  return staysInSandbox(copy, path) ? "This is not the task's latest version, which stays in the sandbox." : null;
}

function companionCaution(copy: Copy, state: PathState): string | null {
  const { ledger } = copy;
  const group = companionGroupKey(state.path);
  const isLeft = (path: string): boolean => path !== state.path && staysInSandbox(copy, path);
  const left = asFile(state.copy) && possibleGroupPaths(group).find(isLeft);
  if (left) return `"${nameOf(left)}" belongs with this file, and stays in the sandbox.`;
  if (state.copy !== null || !holdsGroupData(state.path, state.base)) return null;
  const staying = listGroupMembers(ledger, group, false).find(
    (other) => !isChanged(other) && holdsGroupData(other.path, other.host),
  );
  return staying ? `This parts the file from "${nameOf(staying.path)}", which holds some of the same data.` : null;
}

function rulesCaution({ facts }: Copy, { path }: PathState): string | null {
  const isOnTheWay = (linked: string): boolean => `${foldName(linked)}/`.startsWith(`${foldName(path)}/`);
  return facts.linkedRules?.some(isOnTheWay)
    ? 'This is read as an ignore file, so it decides what is kept out of the sandbox.'
    : null;
}

function placeholderCaution(copy: Copy, state: PathState): string | null {
  return containsPlaceholder(copy, state.copy)
    ? "The task's version was made from the notice that stands in for a withheld file in git's history, and so may lack your lines."
    : null;
}

function storedFormCaution({ facts }: Copy, state: PathState): string | null {
  return facts.storedForms?.includes(asFile(state.copy)?.hash ?? '')
    ? "The task's version is what git stores for this file, an LFS pointer or encrypted bytes, and not the file itself."
    : null;
}

/** Lists the ways in which applying a path could cost the user something that they may not expect. */
export function listCautions(copy: Copy, state: PathState, fate: ContentFate): string[] {
  const cautions = [
    state.cause && CAUSE_CAUTIONS[state.cause],
    hardLinkCaution(copy, state, fate),
    documentCaution(fate),
    movedToWithheldCaution(copy, state, fate),
    leftBehindCaution(copy, state, fate),
    outdatedCaution(copy, state),
    companionCaution(copy, state),
    rulesCaution(copy, state),
    placeholderCaution(copy, state),
    storedFormCaution(copy, state),
  ];
  return cautions.filter((caution) => caution !== null);
}
