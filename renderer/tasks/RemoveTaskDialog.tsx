import type { ReactElement } from 'react';
import { toast } from '../app/Toast.tsx';
import { showTask } from '../app/view.ts';
import { call } from '../engine/connection.ts';
import { TRASH_RETENTION } from '../trash/retention.ts';
import { RemoveDialog } from '../ui/RemoveDialog.tsx';

const SANDBOX_GOES_FIRST = 'Its sandbox is deleted sooner if the quota or the disk has no room for it.';

/** Confirms the removal of a task, and asks a second time if the task has work that exists nowhere else. */
export function RemoveTaskDialog({ task, onClose }: { task: string; onClose(): void }): ReactElement {
  const restore = (): Promise<void> => call('trash/restore', { id: task }).then(() => showTask(task));

  async function remove(yes: boolean): Promise<void> {
    await call('task/remove', { task, yes });
    toast('The task is in the trash.', { label: 'Restore', run: restore });
  }

  return (
    <RemoveDialog title="Remove this task?" lossNote={<p>{SANDBOX_GOES_FIRST}</p>} onRemove={remove} onClose={onClose}>
      <p>
        It goes to the trash with its chat, its changes, its undo data and its sandbox. You can restore it{' '}
        {TRASH_RETENTION}. {SANDBOX_GOES_FIRST}
      </p>
      <p>
        Your folder stays as it is now. The task's jobs and terminals end, and rules that allow something for it alone
        are revoked.
      </p>
    </RemoveDialog>
  );
}
