import './tasks.css';
import {
  CircleAlert,
  Hand,
  HardDrive,
  ListChecks,
  type LucideIcon,
  MessageSquare,
  Plug,
  Plus,
  ScrollText,
} from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Task, TaskState } from '../../electron/protocol/task.ts';
import { type Page, showTask, useView } from '../app/view.ts';
import { useOverview } from '../engine/store.ts';
import { Spinner } from '../kit/Spinner.tsx';
import { count, folderNames, titleOf } from '../kit/words.ts';
import { StorageDialog } from '../settings/StorageDialog.tsx';

const STATES: Record<TaskState, { icon: ReactElement; words: string | null }> = {
  idle: { icon: <MessageSquare />, words: null },
  running: { icon: <Spinner />, words: 'Working' },
  waiting: { icon: <Hand className="accent" />, words: 'Needs you' },
  failed: { icon: <CircleAlert className="bad" />, words: 'Failed' },
};

function TaskLink({ task, current }: { task: Task; current: boolean }): ReactElement {
  const waiting = useOverview(({ approvals }) => approvals.filter((action) => action.task === task.id).length);
  const { icon, words } = STATES[task.state];
  return (
    <li>
      <button type="button" className="nav-link task-link" aria-current={current} onClick={() => showTask(task.id)}>
        {icon}
        <span className="grow">
          <span className="clip">{titleOf(task)}</span>
          <span className="clip small muted">{[words, folderNames(task)].filter(Boolean).join(' · ')}</span>
        </span>
        {waiting > 0 && (
          <span className="tag accent" title={`${count(waiting, 'decision')} waiting`}>
            {waiting}
          </span>
        )}
      </button>
    </li>
  );
}

function PageLink({ page, icon: Icon, name }: { page: Page; icon: LucideIcon; name: string }): ReactElement {
  const current = useView((view) => view.page === page);
  return (
    <button type="button" className="nav-link" aria-current={current} onClick={() => useView.setState({ page })}>
      <Icon />
      {name}
    </button>
  );
}

export function Sidebar({ current }: { current: string | null }): ReactElement {
  const tasks = useOverview((overview) => overview.tasks);
  const onNewTask = useView((view) => view.page === 'task') && current === null;
  const [storageShown, setStorageShown] = useState(false);
  return (
    <nav className="sidebar" aria-label="Tasks">
      <header className="brand row">
        <img src="./icon.svg" alt="" width={20} height={20} />
        <strong>Guesthouse</strong>
      </header>
      <button type="button" className="nav-link" aria-current={onNewTask} onClick={() => showTask(null)}>
        <Plus />
        New task
      </button>
      <h2 className="small muted">Tasks</h2>
      <ul className="plain-list task-list">
        {tasks.length === 0 && <li className="no-tasks small muted">Your tasks will be listed here.</li>}
        {tasks
          .toSorted((a, b) => b.createdAt - a.createdAt)
          .map((task) => (
            <TaskLink key={task.id} task={task} current={task.id === current} />
          ))}
      </ul>
      <PageLink page="rules" icon={ListChecks} name="Rules" />
      <PageLink page="mcp" icon={Plug} name="MCP servers" />
      <PageLink page="audit" icon={ScrollText} name="Audit log" />
      <button type="button" className="nav-link" onClick={() => setStorageShown(true)}>
        <HardDrive />
        Storage
      </button>
      {storageShown && <StorageDialog onClose={() => setStorageShown(false)} />}
    </nav>
  );
}
