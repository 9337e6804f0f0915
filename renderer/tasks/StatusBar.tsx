import { Gauge, Globe } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { getModeSummary, hasFullAccess, ISOLATIONS } from '../../electron/protocol/isolation.ts';
import { MODES } from '../../electron/protocol/modes.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { useEngine } from '../engine/store.ts';
import { IsolationDialog } from '../isolation/IsolationDialog.tsx';
import { ISOLATION_ICONS } from '../isolation/icons.ts';
import { NetworkDialog } from '../network/NetworkDialog.tsx';
import { networkSummary } from '../network/summary.ts';
import { usePermissions } from '../rules/usePermissions.ts';
import { JobsStatus } from '../terminal/JobsStatus.tsx';
import { Spinner } from '../ui/Spinner.tsx';

function describeIsolationStatus({ isolation, sandbox }: Task, online: boolean): string {
  const { label: name, hasOwnKernel } = ISOLATIONS[isolation];
  if (hasFullAccess(isolation)) return `${name}: commands run as you, with no isolation`;
  if (!online) return `${name}: state unknown`;
  if (sandbox.state === 'off') return `${name}: off, and starts when needed`;
  if (sandbox.state === 'starting') return `${name}: starting`;
  return hasOwnKernel ? (sandbox.mechanism ?? name) : `${name}: ${sandbox.mechanism}`;
}

/** The names of the stricter modes promise more than an ACP agent can be held to. */
function describeMode({ mode, agent }: Task): string {
  const { label, runs } = MODES[mode];
  return agent && !runs.includes('command') ? `${label}, but the agent can act unasked` : label;
}

/** Shows what currently protects the user's computer from this task. It spans the window, so that no pane hides it. */
export function StatusBar({ task }: { task: Task }): ReactElement {
  const online = useEngine((state) => state.peer !== null);
  const network = networkSummary(usePermissions(task.id).data);
  const [dialog, setDialog] = useState<'isolation' | 'network' | null>(null);
  const close = (): void => setDialog(null);
  const isFull = hasFullAccess(task.isolation);
  const Icon = ISOLATION_ICONS[task.isolation];
  return (
    <>
      <section className={`status-bar row wrap ${isFull ? 'full-access' : 'muted'}`} aria-label="Protection">
        <button
          type="button"
          className="row"
          title="See, test or change what the agent runs in"
          onClick={() => setDialog('isolation')}
        >
          {online && task.sandbox.state === 'starting' ? <Spinner /> : <Icon />}
          {describeIsolationStatus(task, online)}
        </button>
        <span className="row grow" title={getModeSummary(task.mode, task.isolation, task.agent)}>
          <Gauge />
          {describeMode(task)}
        </span>
        <button
          type="button"
          className="network-status row"
          title="See what it has reached"
          onClick={() => setDialog('network')}
        >
          <Globe />
          {isFull ? 'Network not confined' : network}
        </button>
        <JobsStatus task={task} />
      </section>
      {dialog === 'isolation' && (
        <IsolationDialog current={task.isolation} agent={task.agent} subject={task.id} onClose={close} />
      )}
      {dialog === 'network' && <NetworkDialog task={task.id} agent={task.agent} isConfined={!isFull} onClose={close} />}
    </>
  );
}
