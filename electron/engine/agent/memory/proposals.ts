import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import type { Verdict } from '../../../protocol/gate.ts';
import { NOTES_TOOL } from '../../../protocol/memory.ts';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import { changeSameLines } from '../../base/diffs.ts';
import { isFailure } from '../../base/errors.ts';
import type { StoredAction } from '../../gate/actions.ts';
import type { ApprovalDecision, Gate } from '../../gate/gate.ts';
import type { Database } from '../../store/database.ts';
import { addMemoryVersion, getMemory } from '../../store/tables/memory.ts';
import { findProjectPaths } from '../../store/tables/projects.ts';
import { getTask } from '../../store/tables/tasks.ts';
import type { Chat } from '../history/chat.ts';
import { Text } from '../tools/tool.ts';
import { applyNotesEdit, diffTexts, type NotesEdit } from './text.ts';

// A change that the agent wants in a project's notes is an action of its own, apart from the tool call that made it, so
// that the turn goes on while it waits. It has no subject, and so no rule or mode is ever applied to it, and its card
// offers no rule. Only `decideNotesProposal` saves it.

const MAX_WAITING_PER_TASK = 10;

const ALWAYS_ASKS: Verdict = {
  effect: 'ask',
  source: 'always',
  rules: [],
  reason:
    'Every later task of this project is given its notes, so a change always waits for you. Work goes on meanwhile.',
};

const OUTDATED = 'Not saved: the notes changed while this waited, so it would no longer do what the card showed.';

export interface NotesServices {
  db: Database;
  gate: Gate;
  chat: Chat;
}

export const NotesEditArguments: z.ZodType<NotesEdit> = z.object({
  old_text: Text.nullish().describe('Exact text to replace. Leave it out to add new_text at the end'),
  new_text: Text,
});

/** Null for a task with no folder. Such tasks have nothing in common, so they share no notes. */
export function findNotesProject(db: Database, task: string): string | null {
  const { project } = getTask(db, task);
  return findProjectPaths(db, project)?.length ? project : null;
}

interface PlannedEdit {
  project: string;
  text: string;
  diff: string;
}

function planEdit(db: Database, { task, arguments: args }: Pick<StoredAction, 'task' | 'arguments'>): PlannedEdit {
  const project = findNotesProject(db, task);
  if (project === null) throw new Failure('usage', 'A task with no folder has no notes.');
  const before = getMemory(db, project).text;
  const text = applyNotesEdit(before, NotesEditArguments.parse(args));
  if (text === before) throw new Failure('usage', 'That would change nothing in the notes.');
  return { project, text, diff: diffTexts(before, text) };
}

/** Returns the edit against the notes as they are now, or null if it would no longer change the lines on its card. */
function replanEdit(db: Database, proposal: StoredAction): PlannedEdit | null {
  try {
    const planned = planEdit(db, proposal);
    return changeSameLines(planned.diff, proposal.preview ?? '') ? planned : null;
  } catch (error) {
    if (isFailure(error, 'usage')) return null;
    throw error;
  }
}

function listWaiting(gate: Gate, task?: string): StoredAction[] {
  return gate.actions.listOpen(task).filter(({ kind }) => kind === 'notes');
}

/** Puts the edit of a running `edit_notes` call before the user. Throws if the edit does not apply. */
export function proposeNotesEdit({ db, gate }: NotesServices, call: StoredAction): void {
  const { task, agent, agentName } = call;
  const { old_text, new_text } = NotesEditArguments.parse(call.arguments);
  const args = old_text ? { old_text, new_text } : { new_text };
  const { diff } = planEdit(db, { task, arguments: args });
  const waiting = listWaiting(gate, task);
  if (waiting.some(({ preview }) => changeSameLines(preview ?? '', diff))) return;
  if (waiting.length >= MAX_WAITING_PER_TASK)
    throw new Failure(
      'usage',
      `${MAX_WAITING_PER_TASK} of your proposals already wait for the user. Make no more now.`,
    );
  const proposal = { task, agent, agentName, message: null, subject: null, preview: diff };
  gate.propose({ ...proposal, kind: 'notes', tool: NOTES_TOOL, arguments: args }, ALWAYS_ASKS);
}

/** Withdraws the cards that are no longer true. Call it whenever notes change, or a task moves to another project. */
export function withdrawOutdatedProposals({ db, gate, chat }: NotesServices): void {
  db.transaction(() => {
    for (const proposal of listWaiting(gate)) {
      if (replanEdit(db, proposal)) continue;
      gate.abandon(proposal, 'superseded', OUTDATED);
      chat.tellAgent(
        proposal.task,
        MAIN_AGENT,
        'A change that you proposed to the notes no longer fits them, and was dropped.',
      );
    }
  });
}

/** Records a person's decision. An approved change is saved in the same transaction, so no crash comes between. */
export function decideNotesProposal(services: NotesServices, decision: ApprovalDecision, actor: string): StoredAction {
  const { db, gate, chat } = services;
  return db.transaction(() => {
    const { action } = gate.decide(decision, actor);
    if (action.state === 'rejected') {
      const reason = action.reason ? ` Their reason: ${action.reason}` : '';
      chat.tellAgent(action.task, MAIN_AGENT, `The user rejected a change that you proposed to the notes.${reason}`);
      return action;
    }
    const planned = replanEdit(db, action);
    if (!planned) throw new Failure('fingerprint_mismatch', OUTDATED);
    const done = gate.runInTransaction(action, () => {
      addMemoryVersion(db, planned.project, planned.text, getTask(db, action.task).title);
      return `Saved as version ${getMemory(db, planned.project).version} of the notes.`;
    });
    withdrawOutdatedProposals(services);
    return done;
  });
}
