import { useTask } from '../engine/store.ts';
import './app.css';
import { CircleAlert, PanelLeft } from 'lucide-react';
import { type ReactElement, useEffect } from 'react';
import { Approvals } from '../approvals/Approvals.tsx';
import { AuditPage } from '../audit/AuditPage.tsx';
import { Changes } from '../changes/Changes.tsx';
import { Chat } from '../chat/Chat.tsx';
import { useEngine } from '../engine/store.ts';
import { bridge } from '../engine/transport.ts';
import { DropZone } from '../files/DropZone.tsx';
import { InboxPage } from '../inbox/InboxPage.tsx';
import { Previews } from '../network/Previews.tsx';
import { SchedulesPage } from '../schedules/SchedulesPage.tsx';
import { SettingsPage } from '../settings/SettingsPage.tsx';
import { NewTask } from '../tasks/NewTask.tsx';
import { Sidebar } from '../tasks/Sidebar.tsx';
import { StatusBar } from '../tasks/StatusBar.tsx';
import { TaskHeader } from '../tasks/TaskHeader.tsx';
import { TerminalDock } from '../terminal/TerminalDock.tsx';
import { TrashPage } from '../trash/TrashPage.tsx';
import { Button } from '../ui/Button.tsx';
import { EmptyState } from '../ui/EmptyState.tsx';
import { ErrorBoundary } from '../ui/ErrorBoundary.tsx';
import { CommandPalette } from './CommandPalette.tsx';
import { runCommand, useCommandDialog } from './commands.ts';
import { handleDrop } from './drop.ts';
import { OfflineBanner, StartupScreen } from './Offline.tsx';
import { Splitter } from './Splitter.tsx';
import { StorageWarning } from './StorageWarning.tsx';
import { Toast } from './Toast.tsx';
import { useView } from './view.ts';

const RENDER_ERROR = (
  <EmptyState icon={CircleAlert} title="This part could not be drawn">
    Nothing is lost. Reload the window, or use the command line for this task.
  </EmptyState>
);

function LeftPane({ current }: { current: string | null }): ReactElement {
  if (useView((view) => view.sidebarHidden)) {
    return (
      <nav className="sidebar folded" aria-label="Tasks">
        <Button variant="quiet" icon={PanelLeft} label="Show the task list" onClick={() => runCommand('sidebar')} />
      </nav>
    );
  }
  return (
    <>
      <Sidebar current={current} />
      <Splitter pane="sidebar" side="left" label="Width of the task list" />
    </>
  );
}

export function App(): ReactElement {
  const connected = useEngine((state) => state.overview.value !== null);
  const restored = useView((view) => view.restored);
  const page = useView((view) => view.page);
  const chosen = useView((view) => view.task);
  const theme = useView((view) => view.theme);
  const task = useTask(page === 'task' ? chosen : null);
  const paletteShown = useCommandDialog(({ dialog }) => dialog === 'palette');
  useEffect(() => bridge?.desktop.setTheme(theme), [theme]);
  if (!connected || !restored) return <StartupScreen />;

  return (
    <div className="app">
      <OfflineBanner />
      <StorageWarning />
      <div className="panes">
        <LeftPane current={task?.id ?? null} />
        <main className="middle">
          {page === 'settings' && <SettingsPage />}
          {page === 'schedules' && <SchedulesPage />}
          {page === 'inbox' && <InboxPage />}
          {page === 'audit' && <AuditPage />}
          {page === 'trash' && <TrashPage />}
          {page === 'task' && !task && <NewTask />}
          {task && <TaskHeader key={`header ${task.id}`} task={task} />}
          {task && (
            <ErrorBoundary key={`chat ${task.id}`} fallback={RENDER_ERROR}>
              <Chat task={task} />
            </ErrorBoundary>
          )}
          <TerminalDock current={task?.id ?? null} />
          {task && <Previews key={`previews ${task.id}`} task={task.id} />}
        </main>
        {task && (
          <>
            <Splitter pane="side" side="right" label="Width of approvals and changes" />
            <aside className="side">
              <Approvals key={`approvals ${task.id}`} task={task.id} />
              <ErrorBoundary key={task.id} fallback={RENDER_ERROR}>
                <Changes task={task} />
              </ErrorBoundary>
            </aside>
          </>
        )}
      </div>
      {task && <StatusBar task={task} />}
      {paletteShown && <CommandPalette />}
      <DropZone onDrop={handleDrop} />
      <Toast />
    </div>
  );
}
