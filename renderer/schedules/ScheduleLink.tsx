import './schedules.css';
import { CalendarClock } from 'lucide-react';
import type { ReactElement } from 'react';
import type { Task } from '../../electron/protocol/task.ts';
import { Button } from '../ui/Button.tsx';
import { showSchedule } from './navigation.ts';
import { formatScheduleName } from './wording.ts';

/** Leads from a run to its schedule. It shows nothing for any other task. */
export function ScheduleLink({ task: { schedule }, isIcon }: { task: Task; isIcon?: boolean }): ReactElement | null {
  if (!schedule) return null;
  return (
    <Button
      variant="quiet"
      className="schedule-link"
      icon={CalendarClock}
      label={`Schedule: ${formatScheduleName(schedule)}`}
      onClick={() => showSchedule(schedule.id)}
    >
      {!isIcon && <span>Schedule</span>}
    </Button>
  );
}
