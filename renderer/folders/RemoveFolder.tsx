import type { ReactElement } from 'react';
import type { Folder } from '../../electron/protocol/task.ts';
import { call } from '../engine/connection.ts';
import { useLossCheck } from '../engine/useLossCheck.ts';
import { Confirm } from '../kit/Dialog.tsx';
import { Name } from '../kit/Exact.tsx';
import { Losses } from '../kit/Outlook.tsx';
import { withTrashEntry } from '../trash/entry.ts';
import { KEPT } from '../trash/words.ts';

interface Props {
  task: string;
  folder: Folder;
  /** `entry` is the id of the trash entry that holds the removed folder. */
  onRemoved(entry: string | undefined): void;
  onClose(): void;
}

export function RemoveFolder({ task, folder: { name }, onRemoved, onClose }: Props): ReactElement {
  const { loss, attempt } = useLossCheck();
  const remove = (): Promise<unknown> =>
    attempt(async (yes) => {
      const { entry } = await withTrashEntry(task, 'folder', () => call('folder/remove', { task, name, yes }));
      onRemoved(entry);
    });

  if (loss) {
    return (
      <Confirm key="loss" title="Remove it with its work?" verb="Remove anyway" onConfirm={remove} onClose={onClose}>
        <Losses message={loss} />
      </Confirm>
    );
  }
  return (
    <Confirm title="Remove this folder?" verb="Remove" onConfirm={remove} onClose={onClose}>
      <p>
        <Name text={name} /> is removed from all tasks of this project. Its changes, commits and undo data go to the
        trash, and you can restore them {KEPT}. Your folder stays as it is now.
      </p>
      <p>What is only in a sandbox's copy goes for good, such as ignored files.</p>
    </Confirm>
  );
}
