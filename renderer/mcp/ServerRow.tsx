import { Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Server, ServerOutline } from '../../electron/protocol/mcp.ts';
import { visible, visibleLine } from '../../electron/protocol/visible.ts';
import { call } from '../engine/connection.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { Button } from '../kit/Button.tsx';
import { Trouble } from '../kit/Callout.tsx';
import { Confirm } from '../kit/Dialog.tsx';
import { Disclosure } from '../kit/Disclosure.tsx';
import { Name } from '../kit/Exact.tsx';
import { Progress } from '../kit/Spinner.tsx';
import { count, moment } from '../kit/words.ts';
import { tellRevoked } from './Placing.tsx';
import { isUndecided, SecretLine } from './SecretFields.tsx';
import { SecretsDialog } from './SecretsDialog.tsx';

export function PlaceTag({ remote }: { remote: boolean }): ReactElement {
  return (
    <span className={`tag ${remote ? 'warn' : 'muted'}`}>{remote ? 'Outside the sandbox' : 'In the sandbox'}</span>
  );
}

export function Outline({ server }: { server: ServerOutline }): ReactElement {
  const { where, remote, secrets } = server;
  const keys = server.keys.filter((key) => !secrets.some(({ name }) => name === key));
  return (
    <>
      <Name text={where} />
      {keys.length > 0 && (
        <p className="small muted">
          {remote ? 'Headers' : 'Variables, which the agent can read'}: {visibleLine(keys.join(', '))}
        </p>
      )}
    </>
  );
}

function statusOf({ enabled, problem, checkedAt, secrets }: Server): string {
  if (!enabled) return 'Turned off';
  if (isUndecided(secrets)) return 'Waits for your decision on a secret';
  if (checkedAt === null) return 'Not used yet';
  return `${problem ? 'Failed' : 'Answered'} ${moment(checkedAt)}`;
}

function Tools({ server: { tools, notes } }: { server: Server }): ReactElement | null {
  if (!tools) return null;
  return (
    <Disclosure summary={`${count(tools.length, 'tool')}${notes.length > 0 ? ', and some left out' : ''}`}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: It scrolls, so the keyboard must reach it. */}
      <ul className="server-tools plain-list stack small" tabIndex={0}>
        {[...new Set(notes)].map((note) => (
          <li key={note} className="warn">
            {visible(note)}
          </li>
        ))}
        {tools.map(({ name, description }) => (
          <li key={name}>
            <Name text={name} />
            <p className="muted">{visible(description)}</p>
          </li>
        ))}
      </ul>
    </Disclosure>
  );
}

export function ServerRow({ server }: { server: Server }): ReactElement {
  const { id, name, remote, enabled, project, scope, secrets } = server;
  const problem = isUndecided(secrets) ? null : server.problem;
  const [choosing, setChoosing] = useState(false);
  const [removing, setRemoving] = useState(false);
  const testing = useAttempt();
  const switching = useAttempt();
  return (
    <li className="server stack" aria-label={name}>
      <div className="row wrap">
        <h3 className={enabled ? '' : 'muted'}>{name}</h3>
        <PlaceTag remote={remote} />
        <span className="grow" />
        {secrets.length > 0 && <Button onClick={() => setChoosing(true)}>Secrets…</Button>}
        <Button disabled={testing.busy} onClick={() => testing.run(() => call('mcp/test', { id }))}>
          Test
        </Button>
        <Button
          disabled={switching.busy}
          onClick={() => switching.run(() => call('mcp/enable', { id, enabled: !enabled }))}
        >
          {enabled ? 'Turn off' : 'Turn on'}
        </Button>
        <Button variant="quiet" icon={Trash2} label="Remove" onClick={() => setRemoving(true)} />
      </div>
      <div>
        <Outline server={server} />
        {secrets.map((secret) => (
          <SecretLine key={secret.name} secret={secret} />
        ))}
        <p className="small muted">
          {project ? `Project: ${visibleLine(scope)}` : 'All tasks'} · {statusOf(server)}
        </p>
      </div>
      {testing.busy && (
        <Progress>{remote ? 'Connecting…' : 'Starting it in the sandbox. A download may need your approval.'}</Progress>
      )}
      <Trouble error={switching.error ?? (testing.busy ? null : (testing.error ?? problem))} />
      <Tools server={server} />
      {choosing && <SecretsDialog server={server} onClose={() => setChoosing(false)} />}
      {removing && (
        <Confirm
          title={`Remove ${name}?`}
          verb="Remove"
          onConfirm={() => call('mcp/remove', { id }).then(({ revoked }) => tellRevoked(revoked))}
          onClose={() => setRemoving(false)}
        >
          <p>
            Its stored {remote ? 'headers' : 'variables'} are forgotten, and the rules that allow its tools are revoked.
          </p>
        </Confirm>
      )}
    </li>
  );
}
