import { CalendarClock, Plus } from 'lucide-react';
import type { ReactElement } from 'react';
import type { Schedule } from '../../electron/protocol/schedules.ts';
import { useDrafts } from '../app/drafts.ts';
import { toast } from '../app/Toast.tsx';
import { useMutation } from '../engine/useMutation.ts';
import { StartAtLogin } from '../settings/StartAtLogin.tsx';
import { Bullets } from '../ui/Bullets.tsx';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { EmptyState } from '../ui/EmptyState.tsx';
import { NEW_SCHEDULE_KEY } from './draft.ts';
import { showNewSchedule, showSchedule } from './navigation.ts';
import { RunTag } from './RunList.tsx';
import { ScheduleControls } from './ScheduleControls.tsx';
import { ScheduleNotes } from './ScheduleNotes.tsx';
import { useSchedules } from './useSchedules.ts';
import { describeNextRun, describeSetUp, describeTriggers, formatRunTime, formatScheduleName } from './wording.ts';

const HOW_IT_WORKS = [
  'You say what to do, on which folders, and when: at set times, or when files arrive.',
  'Each run is a task of its own. It works on a copy, and is told which files are new since the last run.',
  'A run may do no more than it could while you watch. What needs your yes waits for you in the inbox.',
  'This computer must be on. A time that it sleeps through is made up for once.',
];

function NewScheduleButton(): ReactElement {
  const isBegun = useDrafts((drafts) => drafts[NEW_SCHEDULE_KEY] !== undefined);
  return (
    <Button variant="primary" icon={Plus} onClick={() => showNewSchedule()}>
      {isBegun ? 'Finish your new schedule' : 'New schedule'}
    </Button>
  );
}

function Introduction(): ReactElement {
  return (
    <div className="schedules-introduction panel stack loose">
      <EmptyState icon={CalendarClock} title="Have work done while you are away">
        For example: “Every morning, summarise the new invoices.”
      </EmptyState>
      <Bullets items={HOW_IT_WORKS} />
      <NewScheduleButton />
      <p className="small muted">Or open a task that went well, and choose “Repeat this on a schedule” in its menu.</p>
    </div>
  );
}

function ScheduleRow({ schedule }: { schedule: Schedule }): ReactElement {
  const { id, pause, times, lastRun } = schedule;
  const mutation = useMutation(toast);
  const name = formatScheduleName(schedule);
  return (
    <li className="schedule stack" aria-label={name}>
      <div className="row wrap">
        <button
          type="button"
          className="schedule-summary"
          title="Show its runs and settings"
          onClick={() => showSchedule(id)}
        >
          <span className="row">
            <strong className="clip">{name}</strong>
            {pause && <span className="tag warn">Paused</span>}
          </span>
          <span>{describeTriggers(schedule)}</span>
          <span className="small muted">{describeSetUp(schedule)}</span>
          {!pause && <span className="small muted">Next run: {describeNextRun(schedule)}</span>}
          {lastRun && (
            <span className="small">
              <span className="muted">Last run: {formatRunTime(lastRun.startedAt, times?.zone)}</span>{' '}
              <RunTag run={lastRun} />
            </span>
          )}
        </button>
        <ScheduleControls schedule={schedule} mutation={mutation} />
      </div>
      <ErrorNote error={mutation.error} />
      <ScheduleNotes schedule={schedule} />
    </li>
  );
}

export function ScheduleList(): ReactElement {
  const { data: schedules, error } = useSchedules();
  const hasAny = schedules !== null && schedules.length > 0;
  return (
    <>
      <header className="bar">
        <h1 className="grow clip">Schedules</h1>
        {hasAny && <NewScheduleButton />}
      </header>
      <div className="page">
        <div className="setting stack loose">
          <ErrorNote error={error} />
          {schedules?.length === 0 && <Introduction />}
          {hasAny && (
            <ul className="plain-list panel" aria-label="Schedules">
              {schedules.map((schedule) => (
                <ScheduleRow key={schedule.id} schedule={schedule} />
              ))}
            </ul>
          )}
          {hasAny && <StartAtLogin />}
        </div>
      </div>
    </>
  );
}
