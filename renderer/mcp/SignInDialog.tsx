import { Copy, ExternalLink } from 'lucide-react';
import { type ReactElement, useEffect, useState } from 'react';
import { failedWith, getErrorMessage } from '../../electron/protocol/failure.ts';
import {
  type McpServer,
  type SignInOptions,
  type StartedSignIn,
  SUGGESTED_REDIRECT,
} from '../../electron/protocol/mcp.ts';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { MAX_LINK_LENGTH } from '../../electron/protocol/text/links.ts';
import { toast, toastOnFailure } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { bridge } from '../engine/transport.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Dialog } from '../ui/Dialog.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';
import { TextField } from '../ui/Field.tsx';
import { Progress } from '../ui/Spinner.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';

type Stage =
  | { name: 'starting' }
  | { name: 'waiting'; started: StartedSignIn }
  | { name: 'failed'; error: string; needsClient: boolean };

/** Runs one sign-in for each value of `options`, and gives it up when the dialog closes. */
function useSignIn(id: string, options: SignInOptions, onDone: (server: McpServer) => void): Stage {
  const [stage, setStage] = useState<Stage>({ name: 'starting' });
  // biome-ignore lint/correctness/useExhaustiveDependencies: A new `onDone` must not start the sign-in again.
  useEffect(() => {
    let isWanted = true;
    setStage({ name: 'starting' });
    const starting = call('mcp/startSignIn', { id, options });
    starting
      .then(async (started) => {
        if (isWanted) setStage({ name: 'waiting', started });
        const server = await call('mcp/awaitSignIn', { signIn: started.signIn });
        if (isWanted) onDone(server);
      })
      .catch((error) => {
        const needsClient = failedWith(error, 'client_id_needed');
        if (isWanted) setStage({ name: 'failed', error: getErrorMessage(error), needsClient });
      });
    return () => {
      isWanted = false;
      starting.then(({ signIn }) => call('mcp/cancelSignIn', { signIn })).catch(() => {});
    };
  }, [id, options]);
  return stage;
}

function SignInPage({ started: { signIn, url, redirect } }: { started: StartedSignIn }): ReactElement {
  const [address, setAddress] = useState('');
  const returning = useMutation();
  const label = 'Open the sign-in page';
  return (
    <>
      <p>
        You sign in at <UntrustedLine text={new URL(url).host} />, in your browser. Go on only if you expect that
        address. The sign-in is stored with your keys, and never enters the sandbox.
      </p>
      <div className="row">
        {bridge ? (
          <Button
            variant="primary"
            icon={ExternalLink}
            disabled={url.length > MAX_LINK_LENGTH}
            singleClick
            onClick={() => bridge && toastOnFailure(bridge.openLink(url, 'sign-in'))}
          >
            {label}
          </Button>
        ) : (
          <a className="button primary" href={url} target="_blank" rel="noreferrer">
            <ExternalLink />
            {label}
          </a>
        )}
        <Button
          icon={Copy}
          onClick={() => toastOnFailure(navigator.clipboard.writeText(url).then(() => toast('The address is copied.')))}
        >
          Copy its address
        </Button>
      </div>
      <Progress>Waiting for you to sign in…</Progress>
      <Disclosure summary="My browser is on another computer">
        <div className="stack">
          <p className="small muted">It ends at {redirect}, which it cannot load. Paste its whole address here.</p>
          <div className="form-row">
            <TextField
              className="grow"
              label="Address that the browser ends at"
              value={address}
              onChange={setAddress}
            />
            <Button
              disabled={!address.trim() || returning.busy}
              onClick={() => returning.run(() => call('mcp/returnToSignIn', { signIn, address }))}
            >
              Finish
            </Button>
          </div>
          <ErrorNote error={returning.error} />
        </div>
      </Disclosure>
    </>
  );
}

export function SignInDialog({ server, onClose }: { server: McpServer; onClose(): void }): ReactElement {
  const [options, setOptions] = useState<SignInOptions>({});
  const [client, setClient] = useState({ id: '', secret: '', redirect: SUGGESTED_REDIRECT });
  const stage = useSignIn(server.id, options, ({ name, problem }) => {
    toast(problem ? `You signed in, but ${name} does not work. ${escapeHidden(problem)}` : `Signed in to ${name}.`);
    onClose();
  });
  const clientId = client.id.trim();
  const own = {
    clientId,
    clientSecret: client.secret.trim() || undefined,
    redirect: client.redirect.trim() || undefined,
  };
  const retry = (): void => setOptions(clientId ? own : {});

  const footer = (
    <>
      <Button onClick={onClose}>Cancel</Button>
      {stage.name === 'failed' && (
        <Button variant="primary" disabled={stage.needsClient && !clientId} singleClick onClick={retry}>
          Try again
        </Button>
      )}
    </>
  );
  return (
    <Dialog title={`Sign in to ${server.name}`} footer={footer} onClose={onClose}>
      {stage.name === 'starting' && <Progress>Asking the server how to sign in…</Progress>}
      {stage.name === 'waiting' && <SignInPage started={stage.started} />}
      {stage.name === 'failed' && <ErrorNote error={stage.error} />}
      {stage.name !== 'starting' && (
        <Disclosure
          summary="Use an app that I have registered"
          startsOpen={stage.name === 'failed' && (stage.needsClient || clientId !== '')}
        >
          <div className="stack">
            <TextField label="Client ID" value={client.id} onChange={(id) => setClient({ ...client, id })} />
            <TextField
              label="Client secret, if it has one"
              type="password"
              value={client.secret}
              onChange={(secret) => setClient({ ...client, secret })}
            />
            <TextField
              label="Redirect address"
              hint="The app must have the same one. Any free port will do."
              value={client.redirect}
              onChange={(redirect) => setClient({ ...client, redirect })}
            />
            {stage.name === 'waiting' && (
              <div>
                <Button disabled={!clientId} singleClick onClick={retry}>
                  Use this app
                </Button>
              </div>
            )}
          </div>
        </Disclosure>
      )}
    </Dialog>
  );
}
