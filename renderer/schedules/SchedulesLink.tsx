import { CalendarClock } from 'lucide-react';
import type { ReactElement } from 'react';
import { useView } from '../app/view.ts';
import { showSchedules } from './navigation.ts';

/** The sidebar's entry. It always leads to the list. */
export function SchedulesLink(): ReactElement {
  const isCurrent = useView((view) => view.page === 'schedules');
  return (
    <button type="button" className="nav-link" aria-current={isCurrent} onClick={showSchedules}>
      <CalendarClock />
      Schedules
    </button>
  );
}
