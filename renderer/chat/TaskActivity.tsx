import { CirclePause, Play } from 'lucide-react';
import type { ReactElement } from 'react';
import { canRetry, describePauseCause, type Task } from '../../electron/protocol/task.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { WaitNote } from '../models/WaitNote.tsx';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Progress } from '../ui/Spinner.tsx';
import { RetryBar } from './RetryBar.tsx';

function SandboxStarting({ task }: { task: Task }): ReactElement {
  const { busy, error, run } = useMutation();
  return (
    <>
      <div className="activity row">
        <Progress>{busy ? 'Cancelling…' : escapeLine(task.sandbox.progress ?? 'Starting the sandbox…')}</Progress>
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
      <ErrorNote error={error} />
    </>
  );
}

/** Offers to continue a paused turn. The notice above it in the chat gives the details. */
function Paused({ task }: { task: Task }): ReactElement {
  const { busy, error, run } = useMutation();
  return (
    <>
      <div className="paused row" role="status">
        <CirclePause className="warn" />
        <p className="grow">
          <strong>Paused: {describePauseCause(task)}.</strong> The work so far is kept.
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
      <ErrorNote error={error} />
    </>
  );
}

function Activity({ task }: { task: Task }): ReactElement | null {
  if (task.state === 'paused') return <Paused task={task} />;
  if (task.modelWait) return <WaitNote wait={task.modelWait} />;
  if (task.sandbox.state === 'starting') return <SandboxStarting task={task} />;
  return task.state === 'running' ? <Progress>Working…</Progress> : null;
}

/** A turn can fail while its sandbox is still starting, and Retry does not wait for that. */
export function TaskActivity({ task }: { task: Task }): ReactElement {
  return (
    <>
      {canRetry(task) && <RetryBar task={task} />}
      <Activity task={task} />
    </>
  );
}
