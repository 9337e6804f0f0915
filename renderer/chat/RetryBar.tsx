import { RotateCw } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Task } from '../../electron/protocol/task.ts';
import { SignInSteps } from '../agents/SignIn.tsx';
import { runCommand } from '../app/commands.ts';
import { showSettings } from '../app/view.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { KeepOutButton } from '../folders/OversizeNote.tsx';
import { IsolationDialog } from '../isolation/IsolationDialog.tsx';
import { ModelDialog } from '../settings/ModelDialog.tsx';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { findRemedy, type Remedy } from './remedies.ts';

/** Offers the next steps after a failed or interrupted turn. The message above it in the chat gives the cause. */
export function RetryBar({ task }: { task: Task }): ReactElement {
  const { busy, error, run } = useMutation();
  const [dialog, setDialog] = useState<'model' | 'isolation' | null>(null);
  const close = (): void => setDialog(null);
  const retry = (): Promise<Task> => call('task/retry', { task: task.id });
  const remedies: Record<Remedy, { label: string; open(): void }> = {
    model: { label: 'Change the model…', open: () => setDialog('model') },
    folders: { label: 'See the folders…', open: () => runCommand('folders') },
    repair: { label: 'Repair the sandbox…', open: () => runCommand('repair') },
    isolation: { label: 'Change the isolation…', open: () => setDialog('isolation') },
    sandbox: { label: 'Check this computer', open: () => showSettings('sandbox') },
    storage: { label: 'Free some space', open: () => showSettings('storage') },
  };
  const oversize = task.error?.oversize;
  if (oversize?.fitsWithout) return <KeepOutButton oversize={oversize} next={{ verb: 'go on', run: retry }} />;
  if (task.error?.code === 'agent_sign_in_needed' && task.agent)
    return <SignInSteps task={task.id} agent={task.agent} />;
  const remedy = findRemedy(task);
  return (
    <>
      <div className="paused retry row wrap">
        <p className="grow">Retry goes on from where the turn stopped.</p>
        {remedy && <Button onClick={remedies[remedy].open}>{remedies[remedy].label}</Button>}
        <Button variant="primary" icon={RotateCw} singleClick disabled={busy} onClick={() => run(retry)}>
          Retry
        </Button>
      </div>
      <ErrorNote error={error} />
      {dialog === 'model' && <ModelDialog current={task.model} task={task.id} agent={task.agent} onClose={close} />}
      {dialog === 'isolation' && (
        <IsolationDialog current={task.isolation} agent={task.agent} subject={task.id} onClose={close} />
      )}
    </>
  );
}
