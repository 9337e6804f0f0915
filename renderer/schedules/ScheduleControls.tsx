import { Pause, Play, Zap } from 'lucide-react';
import type { ReactElement } from 'react';
import type { Schedule } from '../../electron/protocol/schedules.ts';
import { call } from '../engine/connection.ts';
import type { Mutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';

/** The buttons Run now, and Pause or Resume. The caller shows the error of `mutation`. */
export function ScheduleControls({ schedule, mutation }: { schedule: Schedule; mutation: Mutation }): ReactElement {
  const { id, pause, obstacle, lastRun } = schedule;
  const { busy, run } = mutation;
  // The schedule's notes and its last run say why, with the next step.
  const cannotRun =
    obstacle?.code === 'model_not_chosen' || lastRun?.state === 'running' || lastRun?.state === 'waiting';
  return (
    <>
      <Button
        icon={Zap}
        singleClick
        disabled={busy || cannotRun}
        onClick={() => run(() => call('schedule/run', { id }))}
      >
        Run now
      </Button>
      <Button
        icon={pause ? Play : Pause}
        singleClick
        disabled={busy}
        onClick={() => run(() => call(pause ? 'schedule/resume' : 'schedule/pause', { id }))}
      >
        {pause ? 'Resume' : 'Pause'}
      </Button>
    </>
  );
}
