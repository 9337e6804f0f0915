import { Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import { canSignIn, describeSignOut, type McpServer, type ServerOutline } from '../../electron/protocol/mcp.ts';
import { escapeHidden, escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { ConfirmDialog } from '../ui/Dialog.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';
import { formatDateTime } from '../ui/format.ts';
import { Progress } from '../ui/Spinner.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { toastRevokedRules } from './SaveServersDialog.tsx';
import { hasUndecidedSecret, SecretLine } from './SecretFields.tsx';
import { SecretsDialog } from './SecretsDialog.tsx';
import { SignInDialog } from './SignInDialog.tsx';

export function LocationTag({ remote }: { remote: boolean }): ReactElement {
  return (
    <span className={`tag ${remote ? 'warn' : 'muted'}`}>{remote ? 'Outside the sandbox' : 'In the sandbox'}</span>
  );
}

export function ServerSummary({ server }: { server: ServerOutline }): ReactElement {
  const { where, remote, secrets } = server;
  const keys = server.keys.filter((key) => !secrets.some(({ name }) => name === key));
  return (
    <>
      <UntrustedLine text={where} />
      {keys.length > 0 && (
        <p className="small muted">
          {remote ? 'Headers' : 'Variables, which the agent can read'}: {escapeLine(keys.join(', '))}
        </p>
      )}
    </>
  );
}

function describeStatus({ enabled, problem, checkedAt, secrets, signIn }: McpServer): string {
  if (!enabled) return 'Turned off';
  if (hasUndecidedSecret(secrets)) return 'Waits for your decision on a secret';
  if (signIn === 'needed') return 'Waits for you to sign in';
  if (signIn === 'lapsed') return 'Waits for you to sign in again';
  if (checkedAt === null) return 'Not used yet';
  return `${signIn ? 'Signed in · ' : ''}${problem ? 'Failed' : 'Answered'} ${formatDateTime(checkedAt)}`;
}

function Tools({ server: { tools, notes } }: { server: McpServer }): ReactElement | null {
  if (!tools) return null;
  return (
    <Disclosure summary={`${plural(tools.length, 'tool')}${notes.length > 0 ? ', and some left out' : ''}`}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: It scrolls, so the keyboard must reach it. */}
      <ul className="server-tools plain-list stack small" tabIndex={0}>
        {[...new Set(notes)].map((note) => (
          <li key={note} className="warn">
            {escapeHidden(note)}
          </li>
        ))}
        {tools.map(({ name, description }) => (
          <li key={name}>
            <UntrustedLine text={name} />
            <p className="muted">{escapeHidden(description)}</p>
          </li>
        ))}
      </ul>
    </Disclosure>
  );
}

function Prompts({ server: { prompts } }: { server: McpServer }): ReactElement | null {
  if (prompts.length === 0) return null;
  return (
    <Disclosure summary={plural(prompts.length, 'prompt')}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: It scrolls, so the keyboard must reach it. */}
      <ul className="server-tools plain-list stack small" tabIndex={0}>
        {prompts.map(({ name, description }) => (
          <li key={name}>
            <UntrustedLine text={`/${name}`} />
            <p className="muted">{escapeHidden(description)}</p>
          </li>
        ))}
      </ul>
    </Disclosure>
  );
}

function Instructions({ server: { instructions } }: { server: McpServer }): ReactElement | null {
  if (!instructions) return null;
  return (
    <Disclosure summary="What it tells the model">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: It scrolls, so the keyboard must reach it. */}
      <p className="server-tools small muted" tabIndex={0}>
        {escapeHidden(instructions)}
      </p>
    </Disclosure>
  );
}

export function ServerRow({ server }: { server: McpServer }): ReactElement {
  const { id, name, remote, enabled, project, scope, secrets, signIn } = server;
  const needsSignIn = signIn === 'needed' || signIn === 'lapsed';
  // A server that has answered without a sign-in is not offered one, until it asks.
  const offersSignIn = needsSignIn || (canSignIn(server) && !signIn && (!server.tools || server.problem !== null));
  const problem = hasUndecidedSecret(secrets) || needsSignIn ? null : server.problem;
  const signOut = async (): Promise<void> => toast(describeSignOut(name, await call('mcp/signOut', { id })));
  const [signingIn, setSigningIn] = useState(false);
  const [choosing, setChoosing] = useState(false);
  const [removing, setRemoving] = useState(false);
  const testing = useMutation();
  const switching = useMutation();
  return (
    <li className="server stack" aria-label={name}>
      <div className="row wrap">
        <h3 className={enabled ? '' : 'muted'}>{name}</h3>
        <LocationTag remote={remote} />
        <span className="grow" />
        {secrets.length > 0 && <Button onClick={() => setChoosing(true)}>Secrets…</Button>}
        {offersSignIn && (
          <Button variant={needsSignIn ? 'primary' : undefined} onClick={() => setSigningIn(true)}>
            Sign in…
          </Button>
        )}
        {(signIn === 'active' || signIn === 'lapsed') && (
          <Button disabled={switching.busy} singleClick onClick={() => switching.run(signOut)}>
            Sign out
          </Button>
        )}
        <Button disabled={testing.busy} singleClick onClick={() => testing.run(() => call('mcp/test', { id }))}>
          Test
        </Button>
        <Button
          disabled={switching.busy}
          singleClick
          onClick={() => switching.run(() => call('mcp/enable', { id, enabled: !enabled }))}
        >
          {enabled ? 'Turn off' : 'Turn on'}
        </Button>
        <Button variant="quiet" icon={Trash2} label="Remove" onClick={() => setRemoving(true)} />
      </div>
      <div>
        <ServerSummary server={server} />
        {secrets.map((secret) => (
          <SecretLine key={secret.name} secret={secret} />
        ))}
        <p className="small muted">
          {project ? `Project: ${escapeLine(scope)}` : 'All tasks'} · {describeStatus(server)}
        </p>
      </div>
      {testing.busy && (
        <Progress>{remote ? 'Connecting…' : 'Starting it in the sandbox. A download may need your approval.'}</Progress>
      )}
      <ErrorNote error={switching.error ?? (testing.busy ? null : (testing.error ?? problem))} />
      <Tools server={server} />
      <Prompts server={server} />
      <Instructions server={server} />
      {signingIn && <SignInDialog server={server} onClose={() => setSigningIn(false)} />}
      {choosing && <SecretsDialog server={server} onClose={() => setChoosing(false)} />}
      {removing && (
        <ConfirmDialog
          title={`Remove ${name}?`}
          verb="Remove"
          onConfirm={() => call('mcp/remove', { id }).then(({ revoked }) => toastRevokedRules(revoked))}
          onClose={() => setRemoving(false)}
        >
          <p>
            Its stored {remote ? 'headers and sign-in' : 'variables'} are forgotten, and the rules that allow its tools
            are revoked.
          </p>
        </ConfirmDialog>
      )}
    </li>
  );
}
