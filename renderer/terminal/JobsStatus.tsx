import { Activity } from 'lucide-react';
import type { ReactElement } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { showTab } from './dock.ts';

/** Shows the number of running jobs in the status bar, so that they stay visible when the dock is hidden. */
export function JobsStatus({ task }: { task: Task }): ReactElement | null {
  const running = task.jobs.filter(({ state }) => state === 'running').length;
  if (task.jobs.length === 0) return null;
  return (
    <button type="button" className="jobs-status row" onClick={() => showTab(task.id, 'jobs')}>
      <Activity className={running > 0 ? 'good' : ''} />
      {running > 0 ? `${plural(running, 'job')} running` : 'No job running'}
    </button>
  );
}
