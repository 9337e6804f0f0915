import { Clock } from 'lucide-react';
import type { ReactElement } from 'react';
import { canRetry, type Message, type Task } from '../../electron/protocol/task.ts';
import { call } from '../engine/connection.ts';
import { useTasks } from '../engine/store.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { isTurnUnderWay } from './isTurnUnderWay.ts';

function describeQueue(task: Task): string {
  if (task.state === 'running') return 'Queued. The agent has not read this yet.';
  if (task.state === 'waiting') return 'Queued. The agent reads this once you have answered the waiting card.';
  const step = task.state === 'paused' ? 'Continue or ' : canRetry(task) ? 'Retry or ' : '';
  return `Not sent. It goes with ${step}your next message.`;
}

/** Says when a queued message will be read. Between turns, it offers to send or delete it. */
export function QueuedNote({ message }: { message: Message }): ReactElement | undefined {
  const task = useTasks().find(({ id }) => id === message.task);
  const { busy, error, run } = useMutation();
  if (!task) return;
  const isLeft = !isTurnUnderWay(task);
  return (
    <>
      <div className="queued-note row wrap">
        <p className="notice small muted grow">
          <Clock />
          {describeQueue(task)}
        </p>
        {isLeft && (
          <Button
            variant="quiet"
            className="small"
            singleClick
            disabled={busy}
            onClick={() => run(() => call('task/unqueue', { task: task.id, message: message.id }))}
          >
            Delete
          </Button>
        )}
        {task.state === 'idle' && !canRetry(task) && (
          <Button
            className="small"
            singleClick
            disabled={busy}
            onClick={() => run(() => call('task/continue', { task: task.id }))}
          >
            Send now
          </Button>
        )}
      </div>
      <ErrorNote error={error} />
    </>
  );
}
