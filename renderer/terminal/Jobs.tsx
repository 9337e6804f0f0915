import { ArrowLeft, CircleStop } from 'lucide-react';
import { type ReactElement, useRef, useState } from 'react';
import { describeJobState, type Job } from '../../electron/protocol/jobs-and-terminals.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { escapeHidden, escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { formatDateTime } from '../ui/format.ts';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { useStickToBottom } from '../ui/useStickToBottom.ts';
import { useJobOutput } from './useJobOutput.ts';

const ORIGINS: Record<Job['origin'], string> = {
  job: 'Started by the agent',
  agent: 'Left running by a command of the agent',
  user: 'Left running by a command of yours',
};

interface Props {
  task: string;
  job: Job;
}

function JobStateTag({ job: { state, status } }: { job: Job }): ReactElement {
  if (state === 'running') return <span className="tag good">Running</span>;
  if (state === 'lost') return <span className="tag warn">Cut off</span>;
  if (status) return <span className="tag bad">Failed</span>;
  return <span className="tag muted">{state === 'stopped' ? 'Stopped' : 'Ended'}</span>;
}

function StopButton({ task, job }: Props): ReactElement | null {
  const { busy, run } = useMutation();
  const stop = (): Promise<unknown> =>
    call('job/stop', { task, job: job.number }).catch(({ message }) => toast(message));
  if (job.state !== 'running') return null;
  return (
    <Button
      className="small"
      icon={CircleStop}
      label={`Stop job ${job.number}`}
      singleClick
      disabled={busy}
      onClick={() => run(stop)}
    >
      Stop
    </Button>
  );
}

function JobPage({ task, job, onBack }: Props & { onBack(): void }): ReactElement {
  const { command, text, cut, error } = useJobOutput(task, job.number);
  const scroller = useRef<HTMLElement>(null);
  useStickToBottom(scroller);
  const programs = job.programs.length > 0 ? ` Processes: ${escapeLine(job.programs.join(', '))}.` : '';
  const nothing = job.origin === 'user' ? 'Its output is not collected.' : 'No output.';
  return (
    <>
      <div className="job-row row">
        <Button variant="quiet" icon={ArrowLeft} label="All jobs" onClick={onBack} />
        <UntrustedLine className="grow clip" text={job.command} />
        <JobStateTag job={job} />
        <StopButton task={task} job={job} />
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard can only scroll what it can focus */}
      <section ref={scroller} className="job-output" aria-label="Job output" tabIndex={0}>
        <div>
          <p className="small muted">
            {ORIGINS[job.origin]}, {formatDateTime(job.startedAt)}.{programs}
          </p>
          <pre className="muted exact">$ {escapeHidden(command ?? job.command)}</pre>
          {cut && <p className="small muted">Earlier output is not shown.</p>}
          {command !== null && (text ? <pre>{escapeHidden(text)}</pre> : <p className="small muted">{nothing}</p>)}
          {job.state !== 'running' && <p className="small">{describeJobState(job)}</p>}
          <ErrorNote error={error} />
        </div>
      </section>
    </>
  );
}

export function Jobs({ task }: { task: Task }): ReactElement {
  const [chosen, setChosen] = useState<number | null>(null);
  const open = task.jobs.find(({ number }) => number === chosen);
  return (
    <div className="terminal-panel" role="tabpanel" aria-label="Jobs">
      {open ? (
        <JobPage key={open.number} task={task.id} job={open} onBack={() => setChosen(null)} />
      ) : (
        <ul className="job-list plain-list">
          {task.jobs.toReversed().map((job) => (
            <li key={job.number} className="job-row row">
              <button type="button" className="row grow" title="Show its output" onClick={() => setChosen(job.number)}>
                <span className="job-number small muted">{job.number}</span>
                <UntrustedLine className="grow clip" text={job.command} />
                <JobStateTag job={job} />
              </button>
              <StopButton task={task.id} job={job} />
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}
