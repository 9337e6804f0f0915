import type { ReactElement } from 'react';
import type { Folder } from '../../electron/protocol/task.ts';
import { call } from '../engine/connection.ts';
import { useLossCheck } from '../engine/useLossCheck.ts';
import { TRASH_RETENTION } from '../trash/retention.ts';
import { withTrashEntry } from '../trash/withTrashEntry.ts';
import { ConfirmDialog } from '../ui/Dialog.tsx';
import { LossWarning } from '../ui/ImpactPreview.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';

interface Props {
  task: string;
  folder: Folder;
  /** `entry` is the id of the trash entry that holds the removed folder. */
  onRemoved(entry: string | undefined): void;
  onClose(): void;
}

export function RemoveFolderDialog({ task, folder: { name }, onRemoved, onClose }: Props): ReactElement {
  const { loss, attempt } = useLossCheck();
  const remove = (): Promise<unknown> =>
    attempt(async (yes) => {
      const { entry } = await withTrashEntry(task, 'folder', () => call('folder/remove', { task, name, yes }));
      onRemoved(entry);
    });

  if (loss) {
    return (
      <ConfirmDialog
        key="loss"
        title="Remove it with its work?"
        verb="Remove anyway"
        onConfirm={remove}
        onClose={onClose}
      >
        <LossWarning message={loss} />
      </ConfirmDialog>
    );
  }
  return (
    <ConfirmDialog title="Remove this folder?" verb="Remove" onConfirm={remove} onClose={onClose}>
      <p>
        <UntrustedLine text={name} /> is removed from all tasks of this project. Its changes, commits and undo data go
        to the trash, and you can restore them {TRASH_RETENTION}. Your folder stays as it is now.
      </p>
      <p>What is only in a sandbox's copy goes for good, such as ignored files.</p>
    </ConfirmDialog>
  );
}
