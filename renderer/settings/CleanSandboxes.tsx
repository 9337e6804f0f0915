import { type ReactElement, useState } from 'react';
import { formatBytes } from '../../electron/protocol/format.ts';
import type { ReclaimReport } from '../../electron/protocol/maintenance.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useTasks } from '../engine/store.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote, WarningNote } from '../ui/Callout.tsx';
import { ConfirmDialog } from '../ui/Dialog.tsx';
import { formatTaskTitle } from '../ui/format.ts';
import { Spinner } from '../ui/Spinner.tsx';

/** The button that frees the space of sandboxes. It asks for confirmation only if a sandbox would be deleted. */
export function CleanSandboxes({ onCleaned }: { onCleaned(): void }): ReactElement {
  const tasks = useTasks();
  const [plan, setPlan] = useState<ReclaimReport | null>(null);
  const [done, setDone] = useState<ReclaimReport | null>(null);
  const { busy, error, run } = useMutation();
  const nameOf = (id: string): string => tasks.filter((task) => task.id === id).map(formatTaskTitle)[0] ?? id;

  async function clean({ reclaimed }: ReclaimReport): Promise<void> {
    setDone(await call('storage/reclaim', { reclaim: reclaimed.map(({ task }) => task) }));
    onCleaned();
  }

  async function begin(): Promise<void> {
    setDone(null);
    const planned = await call('storage/reclaim', {});
    if (planned.reclaimed.length > 0) setPlan(planned);
    else await clean(planned);
  }

  return (
    <>
      <div className="row">
        <Button singleClick disabled={busy} onClick={() => run(begin)}>
          Clean up sandboxes
        </Button>
        {busy && <Spinner />}
        <span className="small muted grow">
          Those of archived tasks go, and running ones give back free space. Installed agents that no task uses go too.
        </span>
      </div>
      {done && <Callout tone="good">Freed {formatBytes(done.freed)}.</Callout>}
      {done?.spared.map(({ task, reason }) => (
        <Callout key={task}>
          “{nameOf(task)}” keeps its sandbox. {escapeLine(reason)}
        </Callout>
      ))}
      {done?.warnings.map((warning) => (
        <WarningNote key={warning} warning={warning} />
      ))}
      <ErrorNote error={error} />
      {plan && (
        <ConfirmDialog
          title="Delete the sandboxes of archived tasks?"
          verb="Clean up"
          onConfirm={() => clean(plan)}
          onClose={() => setPlan(null)}
        >
          <p>
            These tasks keep their chats, changes and undo. They lose all else that is in their sandboxes, such as
            installed programs, dependency folders and the sandbox's home folder.
          </p>
          <div className="stack">
            {plan.reclaimed.map(({ task, bytes }) => (
              <div key={task} className="disk row">
                <span className="clip grow">{nameOf(task)}</span>
                <strong>{formatBytes(bytes)}</strong>
              </div>
            ))}
          </div>
        </ConfirmDialog>
      )}
    </>
  );
}
