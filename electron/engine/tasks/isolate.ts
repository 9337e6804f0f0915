import { existsSync, mkdirSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from '../../protocol/failure.ts';
import { FULL_ACCESS_MODE, ISOLATIONS } from '../../protocol/isolation.ts';
import type { Isolation } from '../../protocol/task.ts';
import { forgetHeads } from '../folders/git/heads.ts';
import { WHY } from '../folders/host/withhold.ts';
import { removeTree } from '../sandbox/local/room.ts';
import { newId } from '../store/database.ts';
import type { Context } from './context.ts';
import { recordOf, settingOf } from './records.ts';
import type { Task } from './task.ts';

function audit(
  { gate }: Context,
  task: string,
  event: 'isolation' | 'mode',
  actor: string,
  from: string | null,
  to: string,
): void {
  gate.audit.append({ task, action: null, event, actor, tool: null, detail: { from, to } });
}

/** For a task that has full access from its start. */
export function recordFullAccess(context: Context, task: string, actor: string): void {
  audit(context, task, 'isolation', actor, null, 'none');
}

function checkAtRest(task: Task): void {
  if (['running', 'waiting'].includes(task.view().state))
    throw new Failure('usage', 'The task is working. Stop it, or wait for its turn to end.');
}

function workOnlyInMachine({ db, disks }: Context, { id, workspace }: Task): string | null {
  const { copies, hasUncollected } = workspace;
  const left = copies.flatMap((copy) =>
    (copy.facts.left ?? []).filter(({ path, reason }) => reason !== WHY.cache && !copy.ledger.get(path).pulled),
  );
  if (hasUncollected) return 'It may have work that has not been collected.';
  if (copies.length === 0 && existsSync(join(disks, id)))
    return 'It has no folder, so all that it made is in its sandbox.';
  if (left[0]) return `It has made ${left[0].path}, which is only in its sandbox.`;
  const hasCommits = copies.some((copy) => db.get('SELECT 1 FROM heads WHERE owner = ? AND head NOTNULL', copy.id));
  return hasCommits ? 'It has commits that are only in its sandbox.' : null;
}

/**
 * The user's own act, and the only way in which a task's isolation changes. The old sandbox is deleted whole, so that
 * nothing which ran in it, such as a git hook, runs again behind a weaker boundary.
 */
export async function isolate(context: Context, task: Task, to: Isolation, yes: boolean, actor: string): Promise<void> {
  const { db, gate, chat, disks, servers, isolations } = context;
  const { id, machine, workspace } = task;
  if (recordOf(db, id).isolation === to) return;
  await isolations.check(to);
  checkAtRest(task);
  await servers.rest(id);
  await task.reviewer.list(true);
  const loss = yes ? null : workOnlyInMachine(context, task);
  if (loss)
    throw new Failure('changes_would_be_lost', `${loss} Moving the task loses that, and keeps its listed changes.`);
  await machine.stop(true, "The task's isolation was changed.");

  const [directory, trash] = [join(disks, id), join(disks, newId('t'))];
  await workspace.exclusive(async () => {
    checkAtRest(task);
    if (machine.status.state !== 'off') throw new Failure('usage', 'The sandbox was started meanwhile. Try again.');
    mkdirSync(trash, { mode: 0o700 });
    for (const name of existsSync(directory) ? readdirSync(directory) : [])
      if (name !== 'files') renameSync(join(directory, name), join(trash, name));
    gate.changePolicy(() => {
      const before = recordOf(db, id);
      const mode = to === 'none' && before.mode !== 'ask' ? FULL_ACCESS_MODE : before.mode;
      db.run('UPDATE tasks SET isolation = ?, mode = ?, uncollected = 0, error = NULL WHERE id = ?', to, mode, id);
      for (const copy of workspace.copies) {
        copy.ledger.forgetGuest();
        forgetHeads(copy);
        copy.remember({ token: undefined, left: [] });
      }
      audit(context, id, 'isolation', actor, before.isolation, to);
      if (mode !== before.mode) audit(context, id, 'mode', actor, before.mode, mode);
      const told = `The isolation is now: ${ISOLATIONS[to].label}. The changes are kept; what was installed in the sandbox is gone.`;
      chat.addNotice(id, 'notice', told, `${told} Commands now start in ${settingOf(db, id).cwd}.`);
    });
  });
  task.publish();
  await removeTree(trash);
}
