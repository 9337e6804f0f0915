import { CircleAlert, CirclePause, Folder, Hand, MessageSquare, PackageCheck, Plus } from 'lucide-react';
import type { ReactElement } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import { hasFullAccess } from '../../electron/protocol/isolation.ts';
import { describePauseCause, type Task, type TaskState } from '../../electron/protocol/task.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { showSettings, showTask, useView } from '../app/view.ts';
import { useOverview, useTasks } from '../engine/store.ts';
import { useProjects } from '../projects/useProjects.ts';
import { ScheduleLink } from '../schedules/ScheduleLink.tsx';
import { describeRunOrigin } from '../schedules/wording.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';
import { formatFolderNames, formatTaskTitle } from '../ui/format.ts';
import { ShowMoreList } from '../ui/ShowMoreList.tsx';
import { Spinner } from '../ui/Spinner.tsx';
import { useTaskSearch } from './useTaskSearch.ts';

const STATES: Record<TaskState | 'interrupted', { icon: ReactElement; words: string | null }> = {
  idle: { icon: <MessageSquare />, words: null },
  running: { icon: <Spinner />, words: 'Working' },
  waiting: { icon: <Hand className="accent" />, words: 'Needs you' },
  paused: { icon: <CirclePause className="warn" />, words: 'Paused' },
  failed: { icon: <CircleAlert className="bad" />, words: 'Failed' },
  interrupted: { icon: <CirclePause />, words: 'Interrupted' },
};

function TaskLink({ task, detail }: { task: Task; detail?: string }): ReactElement {
  const waiting = useOverview(({ approvals }) => approvals.filter((action) => action.task === task.id).length);
  const current = useView((view) => view.page === 'task' && view.task === task.id);
  const { icon, words } =
    STATES[task.state === 'failed' && task.outcome === 'interrupted' ? 'interrupted' : task.state];
  const standing = task.state === 'paused' ? `${words}: ${describePauseCause(task)}` : words;
  const delivered = task.delivered.length > 0 ? `Delivered as ${escapeLine(task.delivered.join(', '))}` : null;
  const line = detail ?? standing ?? (waiting > 0 ? 'Ready for you' : delivered);
  return (
    <li className={task.schedule ? 'run-link' : undefined}>
      <button type="button" className="nav-link task-link" aria-current={current} onClick={() => showTask(task.id)}>
        {icon}
        <span className="grow">
          <span className="clip">{formatTaskTitle(task)}</span>
          {hasFullAccess(task.isolation) && <span className="clip small bad">Full access</span>}
          {task.schedule && <span className="clip small muted">{describeRunOrigin(task)}</span>}
          {line && <span className="clip small muted">{line}</span>}
        </span>
        {waiting > 0 && (
          <span className="tag accent" title={`${plural(waiting, 'decision')} waiting`}>
            {waiting}
          </span>
        )}
      </button>
      <ScheduleLink task={task} isIcon />
    </li>
  );
}

/** The task that runs a set-up script has no real chat, so its link leads to the script's output. */
function SetUpLink({ task }: { task: Task }): ReactElement {
  const waiting = useOverview(({ approvals }) => approvals.some((action) => action.task === task.id));
  const { icon, words } = STATES[waiting ? 'waiting' : 'running'];
  return (
    <li>
      <button type="button" className="nav-link task-link" onClick={() => showSetUp(task)}>
        {icon}
        <span className="grow">
          <span className="clip">{formatTaskTitle(task)}</span>
          <span className="clip small muted">{words}</span>
        </span>
      </button>
    </li>
  );
}

function showSetUp({ id }: Task): void {
  // The Projects page lists the project of the selected task first.
  useView.setState({ task: id });
  showSettings('projects');
}

function ProjectGroup({ tasks, first, setUps }: { tasks: Task[]; first: Task; setUps: string[] }): ReactElement {
  const name = formatFolderNames(first);

  function startAnother(): void {
    useView.setState({ newFolders: first.folders.map(({ path, readOnly }) => ({ path, readOnly })) });
    showTask(null);
  }

  return (
    <section aria-label={`Project ${name}`}>
      <header className="project row small muted" title={first.folders.map(({ path }) => escapeLine(path)).join('\n')}>
        <Folder />
        <h2 className="clip grow">{name}</h2>
        {first.folders.length > 0 && (
          <Button
            variant="quiet"
            className="small"
            icon={PackageCheck}
            label={`Set up ${name}`}
            onClick={() => showSetUp(first)}
          />
        )}
        <Button variant="quiet" className="small" icon={Plus} label={`New task in ${name}`} onClick={startAnother} />
      </header>
      <ul className="plain-list">
        {tasks.map((task) =>
          setUps.includes(task.id) ? <SetUpLink key={task.id} task={task} /> : <TaskLink key={task.id} task={task} />,
        )}
      </ul>
    </section>
  );
}

/** Lists tasks by project, starting with the project that has the newest task. Archived tasks come last. */
export function TaskList(): ReactElement {
  const tasks = useTasks().toSorted((a, b) => b.createdAt - a.createdAt);
  const setUps = (useProjects().data ?? []).flatMap(({ runs }) => runs.map(({ task }) => task));
  const archived = tasks.filter((task) => task.archived);
  const projects = new Map<string, [Task, ...Task[]]>();
  for (const task of tasks) {
    if (!task.archived && !projects.get(task.project)?.push(task)) projects.set(task.project, [task]);
  }
  return (
    <>
      {tasks.length === 0 && <p className="no-tasks small muted">Your tasks will be listed here.</p>}
      {[...projects].map(([id, members]) => (
        <ProjectGroup key={id} tasks={members} first={members[0]} setUps={setUps} />
      ))}
      {archived.length > 0 && (
        <Disclosure summary={`Archived (${archived.length})`}>
          <ul className="plain-list">
            {archived.map((task) => (
              <TaskLink key={task.id} task={task} detail={formatFolderNames(task)} />
            ))}
          </ul>
        </Disclosure>
      )}
    </>
  );
}

export function TaskSearchResults({ text }: { text: string }): ReactElement {
  const tasks = new Map(useTasks().map((task) => [task.id, task]));
  const { data, error, stale } = useTaskSearch(text);
  if (error) return <ErrorNote error={error} />;
  const found = (data ?? []).flatMap(({ task: id, excerpt }) => {
    const task = tasks.get(id);
    return task ? { task, detail: escapeLine(excerpt) || formatFolderNames(task) } : [];
  });
  const count = found.length === 0 ? 'No task has all of these words. Try fewer.' : plural(found.length, 'task');
  return (
    <>
      <p className="no-tasks small muted" role="status">
        {stale ? 'Searching…' : count}
      </p>
      <ShowMoreList items={found} step={100}>
        {(shown) => (
          <ul className="plain-list">
            {shown.map(({ task, detail }) => (
              <TaskLink key={task.id} task={task} detail={detail} />
            ))}
          </ul>
        )}
      </ShowMoreList>
    </>
  );
}
