import { type ReactElement, useState } from 'react';
import type { Folder } from '../../electron/protocol/task.ts';
import { visible } from '../../electron/protocol/visible.ts';
import { call, failedWith } from '../engine/connection.ts';
import { Callout } from '../kit/Callout.tsx';
import { Confirm } from '../kit/Dialog.tsx';
import { Name } from '../kit/Exact.tsx';

interface Props {
  task: string;
  folder: Folder;
  onClose(): void;
}

export function RemoveFolder({ task, folder: { name }, onClose }: Props): ReactElement {
  // What the engine says would be lost.
  const [loss, setLoss] = useState<string | null>(null);

  async function remove(): Promise<void> {
    try {
      await call('folder/remove', { task, name });
    } catch (error) {
      if (failedWith(error, 'changes_would_be_lost')) setLoss(error.message);
      throw error;
    }
  }

  if (loss) {
    return (
      <Confirm
        key="loss"
        title="Lose the work in this folder?"
        verb="Remove anyway"
        onConfirm={() => call('folder/remove', { task, name, yes: true })}
        onClose={onClose}
      >
        <Callout tone="warn">{visible(loss)}</Callout>
      </Confirm>
    );
  }
  return (
    <Confirm title="Remove this folder?" verb="Remove" onConfirm={remove} onClose={onClose}>
      <p>
        <Name text={name} /> is removed from all tasks of this project, and its copy in each is wiped, with any commits
        that were not taken as a branch.
      </p>
      <p>Your folder stays as it is now, and what was applied to it can no longer be undone.</p>
    </Confirm>
  );
}
