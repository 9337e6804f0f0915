import { Folders, SquareTerminal, Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Task } from '../../electron/protocol/task.ts';
import { visible, visibleLine } from '../../electron/protocol/visible.ts';
import { call, failedWith } from '../engine/connection.ts';
import { FoldersDialog } from '../folders/FoldersDialog.tsx';
import { Button } from '../kit/Button.tsx';
import { Callout } from '../kit/Callout.tsx';
import { Confirm } from '../kit/Dialog.tsx';
import { folderNames, titleOf } from '../kit/words.ts';
import { toggleTerminal, useTerminals } from '../terminal/terminals.ts';

export function TaskHeader({ task }: { task: Task }): ReactElement {
  const terminalShown = useTerminals((terminals) => terminals[task.id] === 'shown');
  const [removing, setRemoving] = useState(false);
  const [foldersShown, setFoldersShown] = useState(false);
  // What the engine says would be lost.
  const [loss, setLoss] = useState<string | null>(null);

  async function remove(): Promise<void> {
    try {
      await call('task/remove', { task: task.id });
    } catch (error) {
      if (!failedWith(error, 'changes_would_be_lost')) throw error;
      setLoss(error.message);
    }
  }

  return (
    <header className="task-header bar">
      <h1 className="clip">{titleOf(task)}</h1>
      <span className="task-folder clip muted" title={task.folders.map(({ path }) => visibleLine(path)).join('\n')}>
        {folderNames(task)}
      </span>
      <Button look="quiet" icon={Folders} label="Folders" onClick={() => setFoldersShown(true)}>
        <span>Folders</span>
      </Button>
      <Button
        look="quiet"
        icon={SquareTerminal}
        label="Terminal"
        aria-pressed={terminalShown}
        onClick={() => toggleTerminal(task.id)}
      >
        <span>Terminal</span>
      </Button>
      <Button look="quiet" icon={Trash2} label="Remove task" onClick={() => setRemoving(true)} />
      {foldersShown && <FoldersDialog task={task} onClose={() => setFoldersShown(false)} />}
      {removing && (
        <Confirm title="Remove this task?" verb="Remove" onConfirm={remove} onClose={() => setRemoving(false)}>
          <p>
            Its chat and its sandbox are deleted. Your folder stays as it is now, and what was applied can no longer be
            undone.
          </p>
        </Confirm>
      )}
      {loss && (
        <Confirm
          title="Lose this task's work?"
          verb="Remove anyway"
          onConfirm={() => call('task/remove', { task: task.id, yes: true })}
          onClose={() => setLoss(null)}
        >
          <Callout tone="warn">{visible(loss)}</Callout>
        </Confirm>
      )}
    </header>
  );
}
