import { type SchedulesPlace, useView } from '../app/view.ts';

function show(schedules: SchedulesPlace): void {
  useView.setState({ page: 'schedules', schedules });
}

export function showSchedules(): void {
  show({ kind: 'list' });
}

export function showSchedule(id: string): void {
  show({ kind: 'details', id });
}

export function editSchedule(id: string): void {
  show({ kind: 'edit', id });
}

/** `from` is the id of the task to repeat. */
export function showNewSchedule(from?: string): void {
  show({ kind: 'new', from });
}
