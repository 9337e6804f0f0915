import { RotateCcw, Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { showTrash } from '../app/view.ts';
import { call } from '../engine/connection.ts';
import { useOverview } from '../engine/store.ts';
import { useNews } from '../engine/useNews.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../kit/Button.tsx';
import { Trouble } from '../kit/Callout.tsx';
import { Capped } from '../kit/Capped.tsx';
import { Confirm } from '../kit/Dialog.tsx';
import { size, titleOf } from '../kit/words.ts';
import { projectName } from '../projects/useProjects.ts';
import { RemoveTask } from '../tasks/RemoveTask.tsx';
import { Upkeep } from '../tasks/Upkeep.tsx';
import { CleanSandboxes } from './CleanSandboxes.tsx';

/** Shows the disk space that the sandboxes use, largest first, with buttons that free it. */
export function Disks(): ReactElement {
  const tasks = useOverview((overview) => overview.tasks);
  const [pruning, setPruning] = useState(false);
  const [removing, setRemoving] = useState<string | null>(null);
  const [resetting, setResetting] = useState<string | null>(null);
  const [cleanings, setCleanings] = useState(0);
  const trash = useNews('trash/updated');
  const { data, error } = useQuery(
    'storage/disks',
    {},
    `${tasks.length} ${pruning} ${resetting} ${cleanings} ${trash}`,
  );
  if (!data) return <Trouble error={error} />;
  const rows = tasks
    .map((task) => ({ task, bytes: data.tasks.find((each) => each.task === task.id)?.bytes ?? 0 }))
    .sort((a, b) => b.bytes - a.bytes);
  return (
    <section className="panel padded stack" aria-label="Sandboxes">
      <div className="disk row">
        <span className="grow">Images that all sandboxes share</span>
        {data.oldImages > 0 && (
          <Button className="small" onClick={() => setPruning(true)}>
            Free {size(data.oldImages)}…
          </Button>
        )}
        <strong>{size(data.images)}</strong>
      </div>
      {data.points.map(({ project, isolation, paths, bytes }) => (
        <div key={`${project} ${isolation}`} className="disk row">
          <span className="clip grow">Starting point of {projectName(paths)}</span>
          <strong>{size(bytes)}</strong>
        </div>
      ))}
      {data.shared > 0 && (
        <div className="disk row">
          <span className="grow">Used by several tasks</span>
          <strong>{size(data.shared)}</strong>
        </div>
      )}
      <Capped items={rows} step={20}>
        {(shown) =>
          shown.map(({ task, bytes }) => (
            <div key={task.id} className="disk row">
              <span className="clip grow">{titleOf(task)}</span>
              {task.archived && <span className="tag muted">Archived</span>}
              <Button
                variant="quiet"
                className="small"
                icon={RotateCcw}
                label={`Reset the sandbox of ${titleOf(task)}`}
                onClick={() => setResetting(task.id)}
              />
              <Button
                variant="quiet"
                className="small"
                icon={Trash2}
                label={`Remove ${titleOf(task)}`}
                onClick={() => setRemoving(task.id)}
              />
              <strong>{size(bytes)}</strong>
            </div>
          ))
        }
      </Capped>
      <div className="disk row">
        <span className="grow">Removed tasks in the trash</span>
        <Button className="small" onClick={showTrash}>
          Open the trash
        </Button>
        <strong>{size(data.trash)}</strong>
      </div>
      <div className="disk row">
        <b className="grow">In all</b>
        <strong>{size(data.total)}</strong>
      </div>
      <CleanSandboxes onCleaned={() => setCleanings((last) => last + 1)} />
      {resetting && <Upkeep task={resetting} step="reset" onClose={() => setResetting(null)} />}
      {removing && <RemoveTask task={removing} onClose={() => setRemoving(null)} />}
      {pruning && (
        <Confirm
          title="Delete the old images?"
          verb="Delete"
          onConfirm={() => call('storage/disks', { prune: true })}
          onClose={() => setPruning(false)}
        >
          <p>
            No task or starting point here uses them. If you keep a second data folder, a task there may: it would lose
            the programs that it has installed, and keep its files.
          </p>
        </Confirm>
      )}
    </section>
  );
}
