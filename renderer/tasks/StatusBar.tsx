import { Shield, ShieldCheck, WifiOff } from 'lucide-react';
import type { ReactElement } from 'react';
import type { Isolation, Task } from '../../electron/protocol/task.ts';
import { useEngine } from '../engine/store.ts';
import { Spinner } from '../kit/Spinner.tsx';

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
  return (
    <section className="status-bar row wrap muted" aria-label="Protection">
      <span
        className="row"
        title="The agent works in a sandbox that holds a copy of your folder. It starts when needed."
      >
        {icon}
        {words}
      </span>
      <span className="row" title="Nothing in the sandbox can reach the internet or your own network.">
        <WifiOff />
        No network
      </span>
    </section>
  );
}
