import { CirclePause, Play } from 'lucide-react';
import type { ReactElement } from 'react';
import { causeOfPause, type Task } from '../../electron/protocol/task.ts';
import { visibleLine } from '../../electron/protocol/visible.ts';
import { call } from '../engine/connection.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { Button } from '../kit/Button.tsx';
import { Trouble } from '../kit/Callout.tsx';
import { Progress } from '../kit/Spinner.tsx';
import { WaitNote } from '../models/WaitNote.tsx';

function Start({ task }: { task: Task }): ReactElement {
  const { busy, error, run } = useAttempt();
  return (
    <>
      <div className="activity row">
        <Progress>{busy ? 'Cancelling…' : visibleLine(task.sandbox.progress ?? 'Starting the sandbox…')}</Progress>
        <Button
          className="small"
          aria-label="Cancel starting the sandbox"
          singleClick
          disabled={busy}
          onClick={() => run(() => call('task/stop', { task: task.id }))}
        >
          Cancel
        </Button>
      </div>
      <Trouble error={error} />
    </>
  );
}

/** Offers to continue a paused turn. The notice above it in the chat gives the details. */
function Paused({ task }: { task: Task }): ReactElement {
  const { busy, error, run } = useAttempt();
  return (
    <>
      <div className="paused row" role="status">
        <CirclePause className="warn" />
        <p className="grow">
          <strong>Paused: {causeOfPause(task)}.</strong> The work so far is kept.
        </p>
        <Button
          variant="primary"
          icon={Play}
          singleClick
          disabled={busy}
          onClick={() => run(() => call('task/continue', { task: task.id }))}
        >
          Continue
        </Button>
      </div>
      <Trouble error={error} />
    </>
  );
}

export function Activity({ task }: { task: Task }): ReactElement | null {
  if (task.state === 'paused') return <Paused task={task} />;
  if (task.modelWait) return <WaitNote wait={task.modelWait} />;
  if (task.sandbox.state === 'starting') return <Start task={task} />;
  return task.state === 'running' ? <Progress>Working…</Progress> : null;
}
