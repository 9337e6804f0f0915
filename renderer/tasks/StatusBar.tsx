import { Globe, Shield, ShieldCheck } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { MODES } from '../../electron/protocol/modes.ts';
import type { Isolation, Task } from '../../electron/protocol/task.ts';
import { useEngine } from '../engine/store.ts';
import { Spinner } from '../kit/Spinner.tsx';
import { NetworkDialog } from '../network/NetworkDialog.tsx';
import { JobsStatus } from '../terminal/JobsStatus.tsx';

const SANDBOXES: Record<Isolation, string> = { vm: 'Virtual machine', fence: 'Sandbox', none: 'Unprotected workspace' };

function isolationOf({ isolation, sandbox }: Task, online: boolean): { icon: ReactElement; words: string } {
  const name = SANDBOXES[isolation];
  if (!online) return { icon: <Shield />, words: `${name}: state unknown` };
  if (sandbox.state === 'off') return { icon: <Shield />, words: `${name} is off` };
  if (sandbox.state === 'starting') return { icon: <Spinner />, words: `${name} is starting` };
  return { icon: <ShieldCheck className="good" />, words: sandbox.mechanism ?? name };
}

/** What protects the user's computer from this task, right now. */
export function StatusBar({ task }: { task: Task }): ReactElement {
  const online = useEngine((state) => state.peer !== null);
  const { icon, words } = isolationOf(task, online);
  const [open, setOpen] = useState(false);
  return (
    <>
      <section className="status-bar row wrap muted" aria-label="Protection">
        <span
          className="row"
          title="The agent works in a sandbox that holds a copy of your folder. It starts when needed."
        >
          {icon}
          {words}
        </span>
        <button
          type="button"
          className="network-status row"
          title="See what it has reached"
          onClick={() => setOpen(true)}
        >
          <Globe />
          {MODES[task.mode].runs.includes('packages')
            ? 'Network: package sources, and by approval'
            : 'Network by approval'}
        </button>
        <JobsStatus task={task} />
      </section>
      {open && <NetworkDialog task={task.id} onClose={() => setOpen(false)} />}
    </>
  );
}
