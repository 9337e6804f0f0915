import './tasks.css';
import { Command, type LucideIcon, Plus, ScrollText, Search, Settings, Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { APP_COMMANDS } from '../../electron/protocol/desktop/app-commands.ts';
import { formatShortcut, runCommand } from '../app/commands.ts';
import { type Page, showTask, useView } from '../app/view.ts';
import { InboxLink } from '../inbox/InboxLink.tsx';
import { SchedulesLink } from '../schedules/SchedulesLink.tsx';
import { Button } from '../ui/Button.tsx';
import { TaskList, TaskSearchResults } from './TaskList.tsx';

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
  const onNewTask = useView((view) => view.page === 'task') && current === null;
  const [text, setText] = useState('');
  return (
    <nav className="sidebar" aria-label="Tasks">
      <header className="brand row">
        <img src="./icon.svg" alt="" width={20} height={20} />
        <strong className="grow">Guesthouse</strong>
        <Button
          variant="quiet"
          icon={Command}
          label={`Command palette (${formatShortcut(APP_COMMANDS.palette.keys)})`}
          onClick={() => runCommand('palette')}
        />
      </header>
      <button type="button" className="nav-link" aria-current={onNewTask} onClick={() => showTask(null)}>
        <Plus />
        New task
      </button>
      <InboxLink />
      <label className="nav-link task-search">
        <Search />
        <input
          type="search"
          aria-label="Search tasks"
          placeholder="Search"
          maxLength={200}
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
      </label>
      <div className="task-list">{text.trim() ? <TaskSearchResults text={text} /> : <TaskList />}</div>
      <SchedulesLink />
      <PageLink page="trash" icon={Trash2} name="Trash" />
      <PageLink page="audit" icon={ScrollText} name="Audit log" />
      <PageLink page="settings" icon={Settings} name="Settings" />
    </nav>
  );
}
