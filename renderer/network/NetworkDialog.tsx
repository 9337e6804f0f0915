import type { TaskAgent } from '../../electron/protocol/task.ts';
import { usePolling } from '../engine/useQuery.ts';
import './network.css';
import type { ReactElement } from 'react';
import { formatBytes, plural } from '../../electron/protocol/format.ts';
import {
  type Endpoint,
  groupByEndpoint,
  HOST_ACCESS_LABELS,
  TRAFFIC_VERDICT_LABELS,
  type Traffic,
} from '../../electron/protocol/gate.ts';
import type { PermissionKind } from '../../electron/protocol/permissions.ts';
import { escapeHidden, escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { PermissionList } from '../rules/PermissionList.tsx';
import { usePermissions } from '../rules/usePermissions.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { Dialog } from '../ui/Dialog.tsx';
import { CredentialRoutes } from './CredentialRoutes.tsx';

const REFRESH_MS = 2000;
const MAX_SHOWN = 200;
/** Only these kinds are listed. Rules for commands, paths and the agent's own tools do not affect the network. */
const NETWORK_PERMISSION_KINDS: readonly PermissionKind[] = ['host', 'packages', 'route', 'server', 'secret'];

function describePast({ verdict, connections, sent, received, reason, now }: Traffic): string {
  const count = `${plural(connections, 'connection')} ${TRAFFIC_VERDICT_LABELS[verdict]}`;
  if (!reason) return `${count}: ${formatBytes(sent)} sent, ${formatBytes(received)} received.`;
  // The line above gives the same reason, in words for the user.
  if (verdict === 'blocked' && now.allowingRule) return `${count}.`;
  return `${verdict === 'blocked' && now.state === 'allowed' ? 'Earlier, ' : ''}${count}: ${escapeHidden(reason)}`;
}

function AllowAddress({ task, pattern }: { task: string; pattern: string }): ReactElement {
  const { busy, error, run } = useMutation();
  const allow = (): Promise<unknown> =>
    call('rule/add', { effect: 'allow', kind: 'host', pattern, scope: 'task', task });
  return (
    <>
      <div className="row">
        <p className="grow small warn">If you allow it, every program of this task can send it anything.</p>
        <Button disabled={busy} onClick={() => run(allow)}>
          Allow for this task
        </Button>
      </div>
      <ErrorNote error={error} />
    </>
  );
}

function EndpointRow({ task, endpoint }: { task: string; endpoint: Endpoint }): ReactElement {
  const { host, port, route, now, past } = endpoint;
  return (
    <li>
      <div className="row">
        <code className="grow">{escapeLine(`${host}:${port}`)}</code>
        {route && <span className="tag accent">Route {route}</span>}
        <span className={now.state === 'allowed' ? 'good' : 'muted'}>{HOST_ACCESS_LABELS[now.state]}</span>
      </div>
      <p className="small muted">{escapeHidden(now.reason)}</p>
      {past.map((traffic) => (
        <p key={traffic.verdict} className="small muted">
          {describePast(traffic)}
        </p>
      ))}
      {now.allowingRule && <AllowAddress task={task} pattern={now.allowingRule} />}
    </li>
  );
}

function describeModelAccess({ subscription }: TaskAgent): string {
  return subscription
    ? "The vendor's own web tools run on its servers, so what they reach is neither asked about nor listed here."
    : "Apart from that, any program in the sandbox can use the task's model through Guesthouse while a turn runs.";
}

interface Props {
  task: string;
  agent: TaskAgent | null;
  isConfined: boolean;
  onClose(): void;
}

export function NetworkDialog({ task, agent, isConfined, onClose }: Props): ReactElement {
  const traffic = useQuery('network/list', { task }, useEventCount('permissions/updated'));
  // The byte counts change without any event, so they are polled.
  usePolling(traffic, REFRESH_MS);
  const { data, error } = traffic;
  const isOpen = ({ now }: Endpoint): number => Number(now.state === 'allowed');
  const endpoints = groupByEndpoint(data ?? []).sort((a, b) => isOpen(b) - isOpen(a));
  const listing = usePermissions(task);
  const permissions = listing.data?.filter(({ kind }) => NETWORK_PERMISSION_KINDS.includes(kind));
  return (
    <Dialog title="Network" wide footer={<Button onClick={onClose}>Done</Button>} onClose={onClose}>
      {isConfined ? (
        <p className="muted">
          The sandbox reaches a host only if you approved it for this task, or a rule or the mode allows it. Revoking a
          permission also ends the connections that are open. {agent && describeModelAccess(agent)}
        </p>
      ) : (
        <Callout tone="bad">
          With full access a command can reach any host. Only what goes through the proxy is asked about, and listed
          here.
        </Callout>
      )}
      {permissions && permissions.length > 0 && (
        <section className="stack" aria-label="Permissions">
          <h3>Allowed and refused</h3>
          <div className="panel">
            <PermissionList label="Permissions" permissions={permissions} />
          </div>
        </section>
      )}
      {data?.length === 0 && <p>This task has not tried to reach anything{isConfined ? '' : ' through the proxy'}.</p>}
      {endpoints.length > 0 && (
        <section className="stack">
          <h3>What it has tried to reach</h3>
          <ul className="traffic" aria-label="Hosts">
            {endpoints.slice(0, MAX_SHOWN).map((each) => (
              <EndpointRow key={`${each.host}:${each.port} ${each.route}`} task={task} endpoint={each} />
            ))}
          </ul>
        </section>
      )}
      {endpoints.length > MAX_SHOWN && (
        <p className="muted">And {endpoints.length - MAX_SHOWN} more, which “guesthouse network” lists.</p>
      )}
      <ErrorNote error={error ?? listing.error} />
      <CredentialRoutes task={task} />
    </Dialog>
  );
}
