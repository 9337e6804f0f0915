import { ChevronRight } from 'lucide-react';
import type { ReactElement } from 'react';
import { RUN_CAUSE_LABELS, type Schedule, type ScheduleRun } from '../../electron/protocol/schedules.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { showTask } from '../app/view.ts';
import { useOverview } from '../engine/store.ts';
import { useQuery } from '../engine/useQuery.ts';
import { ErrorNote } from '../ui/Callout.tsx';
import { ShowMoreList } from '../ui/ShowMoreList.tsx';
import { useSchedulesRevision } from './useSchedules.ts';
import { formatRunTime, getRunStanding } from './wording.ts';

export function RunTag({ run }: { run: ScheduleRun }): ReactElement {
  const hasCards = useOverview(({ approvals }) => approvals.some(({ task }) => task === run.task));
  const { words, tone } = getRunStanding(run, hasCards);
  return <span className={`tag ${tone}`}>{words}</span>;
}

function RunRow({ run, zone }: { run: ScheduleRun; zone: string | undefined }): ReactElement {
  const { task, problem, cause } = run;
  const facts = (
    <>
      <span className="grow">
        {formatRunTime(run.startedAt, zone)}{' '}
        <span className="small muted">
          · {RUN_CAUSE_LABELS[cause]}
          {cause === 'missed' && ` (${formatRunTime(run.dueAt, zone)})`}
          {!task && run.outcome && ' · No task to open'}
        </span>
        {problem && <span className="run-problem small muted">{escapeLine(problem.message)}</span>}
      </span>
      <RunTag run={run} />
    </>
  );
  return (
    <li>
      {task ? (
        <button type="button" className="run row" title="Open this run" onClick={() => showTask(task)}>
          {facts}
          <ChevronRight className="muted" />
        </button>
      ) : (
        <div className="run row">{facts}</div>
      )}
    </li>
  );
}

export function RunList({ schedule: { id, times } }: { schedule: Schedule }): ReactElement {
  const { data: runs, error } = useQuery('schedule/runs', { id }, useSchedulesRevision());
  return (
    <section className="stack" aria-label="Runs">
      <h2>Runs</h2>
      <ErrorNote error={error} />
      {runs?.length === 0 && <p className="muted">None yet. To try it while you are here, press Run now.</p>}
      {runs && runs.length > 0 && (
        <ShowMoreList items={runs} step={10}>
          {(shown) => (
            <ul className="runs plain-list panel">
              {shown.map((run) => (
                <RunRow key={run.id} run={run} zone={times?.zone} />
              ))}
            </ul>
          )}
        </ShowMoreList>
      )}
    </section>
  );
}
