import { Failure } from '../../../protocol/failure.ts';
import type { Params } from '../../../protocol/methods.ts';
import { setCopyReadOnly } from '../../store/tables/copies.ts';
import type { Services } from '../services.ts';
import type { Task } from '../task.ts';

/**
 * Makes one of a task's folders read-only or read-write. The copy, its changes and its undo data stay as they are, and
 * the gate judges the waiting actions again.
 */
export async function setFolderAccess(
  { db, gate, chat }: Pick<Services, 'db' | 'gate' | 'chat'>,
  task: Pick<Task, 'id' | 'workspace' | 'reviewer' | 'approvals' | 'publish'>,
  { name, readOnly }: Params<'folder/access'>,
  actor: string,
): Promise<void> {
  const { id, workspace } = task;
  // All that was changed while the folder was read-only must be known below. Taking a right away waits for no sandbox.
  if (!readOnly) await task.reviewer.refresh();
  // With the lock, no apply is under way.
  await workspace.withLock(async () => {
    const copy = workspace.copies.find(({ folder }) => folder.name === name || folder.path === name);
    if (!copy) throw new Failure('not_found', `This task has no folder "${name}".`);
    if (copy.folder.readOnly === readOnly) return;
    const change = `The folder ${copy.folder.name} is now ${readOnly ? 'read-only' : 'read-write'}`;
    gate.changePolicy(() => {
      setCopyReadOnly(db, copy.id, readOnly);
      // The agent was told that these changes would never go back, so no mode may apply them unasked.
      for (const { path } of readOnly ? [] : copy.ledger.changed())
        copy.ledger.update(path, (state) => ({ ...state, undone: true }));
      const detail = { folder: copy.folder.path, readOnly, change };
      gate.audit.append({ task: id, action: null, event: 'mode', actor, tool: null, detail });
      chat.addNotice(id, 'notice', `${change}.`);
    });
    copy.folder = { ...copy.folder, readOnly };
    task.approvals.renewOffer(`${change}.`);
  });
  db.emit({ type: 'changes/updated', task: id });
  task.publish();
}
