import { RotateCcw, Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { formatBytes } from '../../electron/protocol/format.ts';
import { describeUnmeasured } from '../../electron/protocol/settings.ts';
import { showTrash } from '../app/view.ts';
import { call } from '../engine/connection.ts';
import { useTasks } from '../engine/store.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { useQuery } from '../engine/useQuery.ts';
import { projectName } from '../projects/useProjects.ts';
import { MaintenanceDialog } from '../tasks/MaintenanceDialog.tsx';
import { RemoveTaskDialog } from '../tasks/RemoveTaskDialog.tsx';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { ConfirmDialog } from '../ui/Dialog.tsx';
import { formatTaskTitle } from '../ui/format.ts';
import { ShowMoreList } from '../ui/ShowMoreList.tsx';
import { CleanSandboxes } from './CleanSandboxes.tsx';

/** Shows the disk space that the sandboxes use, largest first, with buttons that free it. */
export function DiskUsage(): ReactElement {
  const tasks = useTasks();
  const [pruning, setPruning] = useState(false);
  const [removing, setRemoving] = useState<string | null>(null);
  const [resetting, setResetting] = useState<string | null>(null);

  const trash = useEventCount('trash/updated');
  const { data, error, reload } = useQuery('storage/disks', {}, `${tasks.length} ${pruning} ${resetting} ${trash}`);
  if (!data) return <ErrorNote error={error} />;
  const rows = tasks
    .map((task) => ({ task, bytes: data.tasks.find((each) => each.task === task.id)?.bytes ?? 0 }))
    .sort((a, b) => b.bytes - a.bytes);
  return (
    <section className="panel padded stack" aria-label="Sandboxes">
      <div className="disk row">
        <span className="grow">Images that all sandboxes share</span>
        {data.oldImages > 0 && (
          <Button className="small" onClick={() => setPruning(true)}>
            Free {formatBytes(data.oldImages)}…
          </Button>
        )}
        <strong>{formatBytes(data.images)}</strong>
      </div>
      {data.agents > 0 && (
        <div className="disk row">
          <span className="grow">Installed agents</span>
          <strong>{formatBytes(data.agents)}</strong>
        </div>
      )}
      {data.points.map(({ project, isolation, paths, bytes }) => (
        <div key={`${project} ${isolation}`} className="disk row">
          <span className="clip grow">Starting point of {projectName(paths)}</span>
          <strong>{formatBytes(bytes)}</strong>
        </div>
      ))}
      {data.shared > 0 && (
        <div className="disk row">
          <span className="grow">Used by several tasks</span>
          <strong>{formatBytes(data.shared)}</strong>
        </div>
      )}
      <ShowMoreList items={rows} step={20}>
        {(shown) =>
          shown.map(({ task, bytes }) => (
            <div key={task.id} className="disk row">
              <span className="clip grow">{formatTaskTitle(task)}</span>
              {task.archived && <span className="tag muted">Archived</span>}
              <Button
                variant="quiet"
                className="small"
                icon={RotateCcw}
                label={`Reset the sandbox of ${formatTaskTitle(task)}`}
                onClick={() => setResetting(task.id)}
              />
              <Button
                variant="quiet"
                className="small"
                icon={Trash2}
                label={`Remove ${formatTaskTitle(task)}`}
                onClick={() => setRemoving(task.id)}
              />
              <strong>{formatBytes(bytes)}</strong>
            </div>
          ))
        }
      </ShowMoreList>
      <div className="disk row">
        <span className="grow">Removed tasks in the trash</span>
        <Button className="small" onClick={showTrash}>
          Open the trash
        </Button>
        <strong>{formatBytes(data.trash)}</strong>
      </div>
      <div className="disk row">
        <b className="grow">In all</b>
        <strong>{formatBytes(data.total)}</strong>
      </div>
      {data.unmeasured > 0 && <p className="small muted">{describeUnmeasured(data)}</p>}
      <CleanSandboxes onCleaned={reload} />
      {resetting && <MaintenanceDialog task={resetting} step="reset" onClose={() => setResetting(null)} />}
      {removing && <RemoveTaskDialog task={removing} onClose={() => setRemoving(null)} />}
      {pruning && (
        <ConfirmDialog
          title="Delete the old images?"
          verb="Delete"
          onConfirm={() => call('storage/disks', { prune: true })}
          onClose={() => setPruning(false)}
        >
          <p>
            No task or starting point here uses them. If you keep a second data folder, a task there may: it would lose
            the programs that it has installed, and keep its files.
          </p>
        </ConfirmDialog>
      )}
    </section>
  );
}
