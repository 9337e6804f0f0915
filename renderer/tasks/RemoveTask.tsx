import { type ReactElement, useState } from 'react';
import { visible } from '../../electron/protocol/visible.ts';
import { call, failedWith } from '../engine/connection.ts';
import { Callout } from '../kit/Callout.tsx';
import { Confirm } from '../kit/Dialog.tsx';

/** Asks once, and a second time if work would be lost. */
export function RemoveTask({ task, onClose }: { task: string; onClose(): void }): ReactElement {
  // What the engine says would be lost.
  const [loss, setLoss] = useState<string | null>(null);

  async function remove(): Promise<unknown> {
    try {
      return await call('task/remove', { task });
    } catch (error) {
      if (!failedWith(error, 'changes_would_be_lost')) throw error;
      setLoss(error.message);
      return 'stay';
    }
  }

  if (loss) {
    return (
      <Confirm
        key="loss"
        title="Lose this task's work?"
        verb="Remove anyway"
        onConfirm={() => call('task/remove', { task, yes: true })}
        onClose={onClose}
      >
        <Callout tone="warn">{visible(loss)}</Callout>
      </Confirm>
    );
  }
  return (
    <Confirm title="Remove this task?" verb="Remove" onConfirm={remove} onClose={onClose}>
      <p>
        Its chat and its sandbox are deleted. Your folder stays as it is now, and what was applied can no longer be
        undone.
      </p>
    </Confirm>
  );
}
