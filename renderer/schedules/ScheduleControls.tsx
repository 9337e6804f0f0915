import { Pause, Play, Zap } from 'lucide-react';
import type { ReactElement } from 'react';
import type { Schedule } from '../../electron/protocol/schedules.ts';
import { call } from '../engine/connection.ts';
import type { Mutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';

/** The buttons Run now, and Pause or Resume. The caller shows the error of `mutation`. */
export function ScheduleControls({ schedule, mutation }: { schedule: Schedule; mutation: Mutation }): ReactElement {
  const { id, pause } = schedule;
  const { busy, run } = mutation;
  return (
    <>
      <Button icon={Zap} singleClick disabled={busy} onClick={() => run(() => call('schedule/run', { id }))}>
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
