import { ArrowLeft } from 'lucide-react';
import type { ReactElement, ReactNode } from 'react';
import { Button } from '../ui/Button.tsx';
import { showSchedules } from './navigation.ts';

/** The header of a page below the list of schedules. */
export function ScheduleBar({ title, children }: { title: string; children?: ReactNode }): ReactElement {
  return (
    <header className="bar schedule-bar">
      <Button variant="quiet" icon={ArrowLeft} label="All schedules" onClick={showSchedules} />
      <h1 className="grow clip">{title}</h1>
      {children}
    </header>
  );
}
