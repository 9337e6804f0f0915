import type { Copy } from './copy.ts';
import { droppedPartsOf } from './documents/dropped.ts';
import type { PathState } from './reconcile.ts';
import { asFile } from './version.ts';

const CAUSES = {
  rewind: 'A rewind caused this change: applying it takes back work that is already in your folder.',
  restore: 'This came back from the trash: applying it replaces newer work in your folder.',
  companion: null,
};

/** How many names a real file has that its copy does not show: outside the folder, or withheld. */
function hiddenNames({ ledger }: Copy, state: PathState): number {
  return state.links === null ? 0 : Number(state.links.split(':')[2]) - 1 - ledger.otherNames(state).length;
}

function linkCaution(copy: Copy, state: PathState): string | null {
  const hidden = hiddenNames(copy, state);
  if (hidden <= 0) return null;
  const names = `This file has ${hidden === 1 ? 'another name' : `${hidden} other names`} (a hard link) that the task cannot see`;
  return asFile(state.copy)
    ? `${names}, and what is there changes with it.`
    : `${names}. An undo would bring it back as a file of its own.`;
}

function documentCaution(copy: Copy, state: PathState): string | null {
  const dropped = droppedPartsOf(copy, state);
  if (dropped === undefined) return 'This document has not been checked for parts that it would lose.';
  return dropped.length > 0 ? `The task's version of this document lacks: ${dropped.join(', ')}.` : null;
}

/** Why applying a path could cost the user something that they may not expect. A file that only `moves` loses nothing. */
export function cautionsFor(copy: Copy, state: PathState, moves: boolean): string[] {
  const cautions = [
    state.cause && CAUSES[state.cause],
    ...(moves ? [] : [linkCaution(copy, state), documentCaution(copy, state)]),
  ];
  return cautions.filter((caution) => caution !== null);
}
