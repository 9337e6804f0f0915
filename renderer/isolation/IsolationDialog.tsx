import { type ReactElement, useState } from 'react';
import {
  FULL_ACCESS_MODE,
  FULL_ACCESS_WARNINGS,
  hasFullAccess,
  ISOLATIONS,
} from '../../electron/protocol/isolation.ts';
import { MODES } from '../../electron/protocol/modes.ts';
import type { Isolation, TaskAgent } from '../../electron/protocol/task.ts';
import { call } from '../engine/connection.ts';
import { useLossCheck } from '../engine/useLossCheck.ts';
import { Bullets } from '../ui/Bullets.tsx';
import { Callout } from '../ui/Callout.tsx';
import { ConfirmDialog, Dialog } from '../ui/Dialog.tsx';
import { LossWarning } from '../ui/ImpactPreview.tsx';
import { IsolationList } from './IsolationList.tsx';

interface Props {
  current: Isolation;
  agent: TaskAgent | null;
  /** The task will work while the user is away, so full access is not offered. */
  isUnattended?: boolean;
  /** The id of the task to move, or a callback that receives the choice for a task that does not exist yet. */
  subject: string | ((isolation: Isolation) => void);
  /** The folders of a task that does not exist yet. They name its project. */
  folders?: readonly { path: string }[];
  onClose(): void;
}

function FullAccessWarning(): ReactElement {
  return (
    <>
      <Callout tone="bad">This task will have no isolation. Its commands run as you, on this computer.</Callout>
      <Bullets items={FULL_ACCESS_WARNINGS} />
      <p className="muted">
        It holds for this task alone, which starts in the mode “{MODES[FULL_ACCESS_MODE].label}”: a command waits for
        you, unless one of your rules allows it.
      </p>
    </>
  );
}

export function IsolationDialog({ current, agent, isUnattended, subject, folders = [], onClose }: Props): ReactElement {
  const [wanted, setWanted] = useState<Isolation | null>(null);
  const { loss, attempt, reset } = useLossCheck();
  const isTask = typeof subject === 'string';
  const switchTo = (isolation: Isolation): Promise<unknown> =>
    attempt(async (yes) => {
      if (isTask) await call('task/isolate', { task: subject, isolation, yes });
      else subject(isolation);
      onClose();
    });

  function back(): void {
    setWanted(null);
    reset();
  }

  const isFull = hasFullAccess(wanted ?? undefined);
  return (
    <Dialog title="What does the agent run in?" wide onClose={onClose}>
      <IsolationList
        current={current}
        agent={agent}
        isUnattended={isUnattended}
        selector={isTask ? { project: subject } : { folders: folders.map(({ path }) => path) }}
        onChoose={(name) => (isTask || hasFullAccess(name) ? setWanted(name) : switchTo(name))}
      />
      {wanted && (
        <ConfirmDialog
          key={loss}
          title={
            isFull ? 'Give this task full access?' : `Move this task to the ${ISOLATIONS[wanted].label.toLowerCase()}?`
          }
          verb={loss ? 'Lose it and move' : isFull ? 'Give full access' : 'Move'}
          variant={isFull || loss ? 'danger' : 'primary'}
          onConfirm={() => switchTo(wanted)}
          onClose={back}
        >
          {isFull && <FullAccessWarning />}
          {isTask && (
            <p>
              The task gets a new sandbox. Its chat, its listed changes and its undo are kept. Jobs and terminals end,
              and what was installed in the old sandbox, or left outside the folders, is deleted.
            </p>
          )}
          {loss && <LossWarning message={loss} />}
        </ConfirmDialog>
      )}
    </Dialog>
  );
}
