import './network.css';
import { type ReactElement, useEffect, useState } from 'react';
import type { Traffic } from '../../electron/protocol/gate.ts';
import { visible, visibleLine } from '../../electron/protocol/visible.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../kit/Button.tsx';
import { Callout, Trouble } from '../kit/Callout.tsx';
import { Dialog } from '../kit/Dialog.tsx';
import { count, size } from '../kit/words.ts';
import { Routes } from './Routes.tsx';

const REFRESH_MS = 2000;
const MOST_SHOWN = 200;
const VERDICTS: Record<Traffic['verdict'], string> = { allowed: 'Allowed', blocked: 'Blocked', failed: 'Not reached' };

function Entry({ entry }: { entry: Traffic }): ReactElement {
  const { host, port, route, verdict, connections, sent, received, reason } = entry;
  return (
    <li>
      <div className="row">
        <code className="grow">{visibleLine(`${host}:${port}`)}</code>
        {route && <span className="tag accent">Route {route}</span>}
        <span className={verdict === 'allowed' ? 'good' : 'muted'}>{VERDICTS[verdict]}</span>
      </div>
      <p className="small muted">
        {count(connections, 'connection')}.{' '}
        {reason ? visible(reason) : `${size(sent)} sent, ${size(received)} received.`}
      </p>
    </li>
  );
}

interface Props {
  task: string;
  isConfined: boolean;
  onClose(): void;
}

export function NetworkDialog({ task, isConfined, onClose }: Props): ReactElement {
  // Bytes flow without events.
  const [tick, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick((last) => last + 1), REFRESH_MS);
    return () => clearInterval(timer);
  }, []);
  const { data, error } = useQuery('network/list', { task }, tick);
  return (
    <Dialog title="Network" wide footer={<Button onClick={onClose}>Done</Button>} onClose={onClose}>
      {isConfined ? (
        <p className="muted">
          The sandbox reaches a host only if you approved it for this task, or a rule or the mode allows it. To take an
          approval back, add a rule that denies the host.
        </p>
      ) : (
        <Callout tone="bad">
          With full access a command can reach any host. Only what goes through the proxy is asked about, and listed
          here.
        </Callout>
      )}
      {data?.length === 0 && <p>This task has not tried to reach anything{isConfined ? '' : ' through the proxy'}.</p>}
      {data && data.length > 0 && (
        <ul className="traffic" aria-label="Hosts">
          {data
            .toSorted((a, b) => Number(b.verdict === 'allowed') - Number(a.verdict === 'allowed'))
            .slice(0, MOST_SHOWN)
            .map((entry) => (
              <Entry key={`${entry.verdict} ${entry.host}:${entry.port} ${entry.route}`} entry={entry} />
            ))}
        </ul>
      )}
      {data && data.length > MOST_SHOWN && (
        <p className="muted">And {data.length - MOST_SHOWN} more, which “guesthouse network” lists.</p>
      )}
      <Trouble error={error} />
      <Routes task={task} />
    </Dialog>
  );
}
