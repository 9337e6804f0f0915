import { splitParagraphs } from '../../electron/engine/agent/prompt/instruction-changes.ts';

export const CHANGE_NOTE = '[Guesthouse] Your instructions have changed';

/** Returns the instructions that a model is left with when it follows a note about changes to them. */
export function applyChangeNote(instructions, note) {
  const [withdrawals, ...added] = note.split('\n\nIn force now: ');
  const gone = [...withdrawals.matchAll(/^Withdrawn: the paragraph that begins (".*")\.$/gm)];
  const openings = gone.map(([, quoted]) => JSON.parse(quoted));
  const kept = splitParagraphs(instructions).filter((text) => !openings.some((opening) => text.startsWith(opening)));
  return [...kept, ...added].join('\n\n');
}
