import { NOTES_TOOL } from '../../../protocol/memory.ts';
import type { EngineTool } from '../tools/tool.ts';
import { NotesEditArguments, type NotesServices, proposeNotesEdit } from './proposals.ts';
import type { NotesEdit } from './text.ts';

/** The call itself changes nothing. It only leaves a card for the user, and returns at once. */
export function createNotesTool(services: NotesServices): EngineTool<NotesEdit> {
  return {
    name: NOTES_TOOL,
    description:
      "Proposes a change to the project's notes, which every later task is given. Use it when the user asks you to " +
      'remember something, or for a lasting fact that was hard to find out. Keep it short, with no progress and no secrets.',
    parameters: NotesEditArguments,
    inspect: async () => ({ subject: { class: 'internal', tool: NOTES_TOOL } }),
    answer: async (_edit, { action }) => {
      proposeNotesEdit(services, action);
      return { state: 'done', output: 'Proposed. The notes change only if the user approves. Do not wait for that.' };
    },
  };
}
