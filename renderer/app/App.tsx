import './app.css';
import type { ReactElement } from 'react';
import { Approvals } from '../approvals/Approvals.tsx';
import { AuditPage } from '../audit/AuditPage.tsx';
import { Changes } from '../changes/Changes.tsx';
import { Chat } from '../chat/Chat.tsx';
import { useEngine, useOverview } from '../engine/store.ts';
import { RulesPage } from '../rules/RulesPage.tsx';
import { NewTask } from '../tasks/NewTask.tsx';
import { Sidebar } from '../tasks/Sidebar.tsx';
import { StatusBar } from '../tasks/StatusBar.tsx';
import { TaskHeader } from '../tasks/TaskHeader.tsx';
import { TerminalDock } from '../terminal/TerminalDock.tsx';
import { OfflineBanner, Starting } from './Offline.tsx';
import { Toast } from './Toast.tsx';
import { useView } from './view.ts';

export function App(): ReactElement {
  const ready = useEngine((state) => state.overview.value !== null);
  const page = useView((view) => view.page);
  const chosen = useView((view) => view.task);
  const task = useOverview(({ tasks }) => (page === 'task' ? tasks.find(({ id }) => id === chosen) : undefined));
  const anyApprovals = useOverview(({ approvals }) => approvals.length > 0);
  if (!ready) return <Starting />;

  return (
    <div className="app">
      <OfflineBanner />
      <div className="panes">
        <Sidebar current={task?.id ?? null} />
        <main className="middle">
          {page === 'rules' && <RulesPage />}
          {page === 'audit' && <AuditPage />}
          {page === 'task' && !task && <NewTask />}
          {task && <TaskHeader key={`header ${task.id}`} task={task} />}
          {task && <Chat key={`chat ${task.id}`} task={task} />}
          <TerminalDock current={task?.id ?? null} />
          {task && <StatusBar task={task} />}
        </main>
        {(task || anyApprovals) && (
          <aside className="side">
            <Approvals />
            {task && <Changes key={task.id} task={task} />}
          </aside>
        )}
      </div>
      <Toast />
    </div>
  );
}
