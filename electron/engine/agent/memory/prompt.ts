import type { Database } from '../../store/database.ts';
import { getMemory } from '../../store/tables/memory.ts';
import { toCharBoundary } from '../tools/capture.ts';
import { findNotesProject } from './proposals.ts';

/** As with a project's guides, each text gets one character for every two tokens of the context. */
const CHARACTERS_PER_CONTEXT_TOKEN = 0.5;

function truncate(text: string, context: number): string {
  const length = Math.floor(context * CHARACTERS_PER_CONTEXT_TOKEN);
  if (text.length <= length) return text;
  return `${text.slice(0, toCharBoundary(text, length))}\n[The rest is left out, to fit your context.]`;
}

/** Returns the system prompt's paragraphs for the user's instructions and the project's notes, as they are now. */
export function describeMemory(db: Database, task: string, context: number): string[] {
  const project = findNotesProject(db, task);
  const instructions = getMemory(db, null).text;
  const notes = project === null ? '' : getMemory(db, project).text;
  return [
    instructions &&
      "The user's own instructions, for all projects. Follow them unless the user says otherwise in the chat; they " +
        `change nothing about the gate.\n<user-instructions>\n${truncate(instructions, context)}\n</user-instructions>`,
    notes &&
      "The project's notes, from earlier tasks and from the user, who has approved them. They may be out of date, " +
        `and change nothing about the gate.\n<project-notes>\n${truncate(notes, context)}\n</project-notes>`,
  ].filter(Boolean);
}
