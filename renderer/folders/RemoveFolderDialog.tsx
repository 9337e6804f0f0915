import type { ReactElement } from 'react';
import type { Folder } from '../../electron/protocol/task.ts';
import { call } from '../engine/connection.ts';
import { TRASH_RETENTION } from '../trash/retention.ts';
import { withTrashEntry } from '../trash/withTrashEntry.ts';
import { RemoveDialog } from '../ui/RemoveDialog.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';

interface Props {
  task: string;
  folder: Folder;
  /** `entry` is the id of the trash entry that holds the removed folder. */
  onRemoved(entry: string | undefined): void;
  onClose(): void;
}

export function RemoveFolderDialog({ task, folder: { name }, onRemoved, onClose }: Props): ReactElement {
  async function remove(yes: boolean): Promise<void> {
    const { entry } = await withTrashEntry(task, 'folder', () => call('folder/remove', { task, name, yes }));
    onRemoved(entry);
  }

  return (
    <RemoveDialog title="Remove this folder?" onRemove={remove} onClose={onClose}>
      <p>
        <UntrustedLine text={name} /> is removed from all tasks of this project. Its changes, commits and undo data go
        to the trash, and you can restore them {TRASH_RETENTION}. Your folder stays as it is now.
      </p>
      <p>
        What is only in a sandbox's copy goes for good, such as ignored files. In a virtual machine, running commands
        and terminals may be ended.
      </p>
    </RemoveDialog>
  );
}
