import {
  Archive,
  ArchiveRestore,
  CalendarClock,
  Download,
  Ellipsis,
  Folders,
  GitFork,
  PackageCheck,
  Pencil,
  RotateCcw,
  SquareTerminal,
  Trash2,
  Wrench,
} from 'lucide-react';
import { type ReactElement, useEffect } from 'react';
import type { Task } from '../../electron/protocol/task.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { closeCommandDialog, runCommand, useCommandDialog } from '../app/commands.ts';
import { call } from '../engine/connection.ts';
import { FoldersDialog } from '../folders/FoldersDialog.tsx';
import { ScheduleLink } from '../schedules/ScheduleLink.tsx';
import { toggleTerminal, useDockVisibility } from '../terminal/dock.ts';
import { Button } from '../ui/Button.tsx';
import { formatFolderNames, formatTaskTitle } from '../ui/format.ts';
import { Menu } from '../ui/Menu.tsx';
import { TextInputDialog } from '../ui/TextInputDialog.tsx';
import { isMaintenanceStep, MaintenanceDialog } from './MaintenanceDialog.tsx';
import { RemoveTaskDialog } from './RemoveTaskDialog.tsx';

export function TaskHeader({ task }: { task: Task }): ReactElement {
  const terminalShown = useDockVisibility((terminals) => terminals[task.id] === 'shown');
  const { dialog, dropped } = useCommandDialog();
  // A dialog that was opened for this task must not stay open for the next task.
  useEffect(() => closeCommandDialog, []);

  return (
    <header className="task-header bar">
      <h1 className="clip">{formatTaskTitle(task)}</h1>
      {task.archived && <span className="tag muted">Archived</span>}
      <span className="task-folder clip muted" title={task.folders.map(({ path }) => escapeLine(path)).join('\n')}>
        {formatFolderNames(task)}
      </span>
      {task.error?.code === 'vm_disk_damaged' && (
        <Button variant="primary" icon={Wrench} onClick={() => runCommand('repair')}>
          Repair…
        </Button>
      )}
      <ScheduleLink task={task} />
      <Button variant="quiet" icon={Folders} label="Folders" onClick={() => runCommand('folders')}>
        <span>Folders</span>
      </Button>
      <Button
        variant="quiet"
        icon={SquareTerminal}
        label="Terminal"
        aria-pressed={terminalShown}
        singleClick
        onClick={() => toggleTerminal(task.id)}
      >
        <span>Terminal</span>
      </Button>
      <Menu
        label="More for this task"
        icon={Ellipsis}
        items={[
          { label: 'Rename…', icon: Pencil, onChoose: () => runCommand('rename') },
          { label: 'Export as Markdown…', icon: Download, onChoose: () => runCommand('export') },
          { label: 'Fork…', icon: GitFork, onChoose: () => runCommand('fork') },
          { label: 'Repeat this on a schedule…', icon: CalendarClock, onChoose: () => runCommand('repeat') },
          { label: 'Keep as starting point…', icon: PackageCheck, onChoose: () => runCommand('keep') },
          { label: 'Repair the sandbox…', icon: Wrench, onChoose: () => runCommand('repair') },
          { label: 'Reset the sandbox…', icon: RotateCcw, onChoose: () => runCommand('reset') },
          {
            ...(task.archived ? { label: 'Bring back', icon: ArchiveRestore } : { label: 'Archive', icon: Archive }),
            onChoose: () => runCommand('archive'),
          },
          { label: 'Remove…', icon: Trash2, onChoose: () => runCommand('remove') },
        ]}
      />
      {dialog === 'folders' && <FoldersDialog task={task} dropped={dropped} onClose={closeCommandDialog} />}
      {dialog === 'remove' && <RemoveTaskDialog task={task.id} onClose={closeCommandDialog} />}
      {isMaintenanceStep(dialog) && <MaintenanceDialog task={task.id} step={dialog} onClose={closeCommandDialog} />}
      {dialog === 'rename' && (
        <TextInputDialog
          title="Rename this task"
          verb="Rename"
          label="Name"
          initial={task.title}
          onAnswer={(title) => call('task/rename', { task: task.id, title })}
          onClose={closeCommandDialog}
        />
      )}
    </header>
  );
}
