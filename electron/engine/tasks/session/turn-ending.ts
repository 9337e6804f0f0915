import { Failure, getErrorMessage, getOversize } from '../../../protocol/failure.ts';
import type { Problem } from '../../../protocol/task.ts';
import { endDelegations, isRunningDelegation, TurnPause } from '../../agent/loop/pause.ts';
import { addCheckpoint, saveCurrentFailure } from '../../folders/history/checkpoints.ts';
import { beginTurn, getTask, updateTask } from '../../store/tables/tasks.ts';
import { saveTurnEnding } from '../../store/tables/turn-endings.ts';
import type { Services } from '../services.ts';
import { titleFromPrompt } from '../wording.ts';

/** An `interrupted` turn was cut off by the end of the engine that ran it. */
export type TurnEnding =
  { kind: 'complete' | 'stopped' | 'interrupted' } | { kind: 'failed' | 'paused'; problem: Problem };

type EndingServices = Pick<Services, 'db' | 'chat' | 'gate'>;

const NOT_RUN = {
  complete: 'Not run.',
  stopped: 'Not run: the user stopped the turn first.',
  interrupted: 'Not run: Guesthouse was closed or cut off first.',
  paused: 'Not run: the turn was paused first.',
  failed: 'Not run: the turn failed first.',
};

const INTERRUPTED: Problem = {
  code: 'interrupted',
  message: 'This turn was interrupted, because Guesthouse was closed or cut off. Retry it, or send a message.',
};

/** Without such a note, a model would take up again what it was stopped from doing. */
const NOTE_FOR_MODEL = {
  stopped: 'The user stopped the turn here.',
  interrupted: 'The turn was interrupted here, because Guesthouse was closed or cut off.',
};

export function toProblem(error: unknown): Problem {
  const code = error instanceof Failure ? error.code : 'internal';
  const oversize = getOversize(error);
  return { code, message: getErrorMessage(error), ...(oversize && { oversize }) };
}

export function failedWith(error: unknown): TurnEnding {
  return { kind: 'failed', problem: toProblem(error) };
}

/** How a turn ends that threw `error`. If it was aborted, the signal's reason counts instead. */
export function endingForError(error: unknown, { aborted, reason }: AbortSignal): TurnEnding {
  if (aborted) return reason.code === 'stopped' ? { kind: 'stopped' } : failedWith(reason);
  if (error instanceof TurnPause) return { kind: 'paused', problem: { code: error.code, message: error.message } };
  if (!(error instanceof Failure)) console.error(error);
  return failedWith(error);
}

/** Cancels the calls that the turn leaves open. Only a paused turn keeps its subagents, so that it can be continued. */
export async function cancelOpenCalls(
  { db, chat, gate }: EndingServices,
  task: string,
  { kind }: TurnEnding,
): Promise<void> {
  db.transaction(() => {
    for (const call of gate.actions.listOpenCalls(task).reverse())
      if (!isRunningDelegation(call)) gate.abandon(gate.actions.get(call.id), 'cancelled', NOT_RUN[kind]);
  });
  if (kind !== 'paused')
    await endDelegations(gate, chat, task, Infinity, kind === 'interrupted' ? 'unknown' : 'stopped');
}

/**
 * Saves the end of a turn in one transaction: its notice, its checkpoint and its outcome. With `beginsNext`, a new turn
 * begins at once, for the messages that are queued.
 */
export function saveEnding({ db, chat }: EndingServices, task: string, ending: TurnEnding, beginsNext: boolean): void {
  db.transaction(() => {
    if (ending.kind === 'failed') chat.addNotice(task, 'error', ending.problem.message);
    if (ending.kind === 'stopped') chat.addNotice(task, 'notice', 'Stopped.', NOTE_FOR_MODEL.stopped);
    if (ending.kind === 'interrupted') chat.addNotice(task, 'notice', INTERRUPTED.message, NOTE_FOR_MODEL.interrupted);
    if (ending.kind === 'paused') chat.addNotice(task, 'notice', ending.problem.message);
    // A message stays queued until a turn reads it. One that ends a pause is delivered now, since it must be read
    // before the paused subagents are taken up.
    if (ending.kind === 'paused' && beginsNext) chat.deliverQueued(task);
    const turn = getTask(db, task).turn ?? 0;
    const request = chat.firstPromptAfter(task, turn);
    addCheckpoint(db, task, titleFromPrompt(request) || 'Continued');
    if (beginsNext) return beginTurn(db, task);
    const error = 'problem' in ending ? ending.problem : ending.kind === 'interrupted' ? INTERRUPTED : null;
    updateTask(db, task, { turn: null, outcome: ending.kind, error });
    if (error && (ending.kind === 'failed' || ending.kind === 'interrupted'))
      saveCurrentFailure(db, task, { outcome: ending.kind, error, turn });
    // Whoever stops a turn knows how it ended.
    saveTurnEnding(db, task, ending.kind === 'stopped');
  });
}
