import { Failure } from '../../../protocol/failure.ts';
import type { Result } from '../../../protocol/methods.ts';
import { endDelegations } from '../../agent/loop/pause.ts';
import { findCurrentFailure } from '../../folders/history/checkpoints.ts';
import { GATE_ACTOR } from '../../gate/gate.ts';
import { countAcceptedPlans, setPlanning } from '../../gate/planning.ts';
import { getTask, isInTurn, updateTask } from '../../store/tables/tasks.ts';
import { markEndingSeen } from '../../store/tables/turn-endings.ts';
import type { Services } from '../services.ts';
import type { Task } from '../task.ts';
import { followFirstRequest } from '../wording.ts';
import { findRoute, moveToCheckpoint } from './checkpoint-moves.ts';

/** Returns a task's copies and its chat to a checkpoint. The real folders are not touched. */
export async function rewindTask(
  { db, chat, gate }: Pick<Services, 'db' | 'chat' | 'gate'>,
  task: Task,
  checkpoint: number,
): Promise<Result<'checkpoint/rewind'>> {
  const { id, workspace, machine } = task;
  const { fork } = findRoute(db, id, checkpoint);
  await task.externalCalls.stop();
  await task.turns.stop();
  await task.processes.jobs.rewind(fork.position);
  // Uncollected work has to reach the host first, so that it goes to the trash with the rest.
  if (workspace.hasUncollected) await machine.ensure();
  return workspace.withLock(async () => {
    await workspace.syncUnderLock({ host: 'all', collect: true });
    if (isInTurn(db, id)) throw new Failure('usage', 'A new turn has begun. Stop it, then rewind.');
    await endDelegations(gate, chat, id);
    const result = db.transaction(() => {
      for (const action of gate.actions.listOpen(id)) gate.abandon(action, 'superseded', 'The task was rewound.');
      const acceptedPlans = countAcceptedPlans(gate, id);
      const firstRequest = chat.firstPromptAfter(id, 0);
      const moved = moveToCheckpoint(db, id, workspace.copies, checkpoint);
      // Accepting a plan was the permission to work, and it ends like the others that are rewound.
      if (countAcceptedPlans(gate, id) < acceptedPlans) setPlanning({ db, gate }, id, true, GATE_ACTOR);
      gate.grants.revokeRewound(id, GATE_ACTOR);
      const title = followFirstRequest(getTask(db, id).title, firstRequest, chat.firstPromptAfter(id, 0));
      // A turn that failed at this checkpoint can be retried again, but is no news for the inbox.
      const { error = null, outcome = null } = findCurrentFailure(db, id) ?? {};
      updateTask(db, id, { title, error, outcome });
      markEndingSeen(db, id);
      db.emit({ type: 'task/rewound', task: id });
      return moved;
    });
    task.publish();
    if (machine.sandbox) await task.files.deliver(machine.sandbox).catch(() => {});
    await workspace.syncUnderLock({ host: 'none', collect: false });
    task.approvals.offer();
    return result;
  });
}
