import { type ReactElement, useState } from 'react';
import type { McpServer, SecretChoices } from '../../electron/protocol/mcp.ts';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Dialog } from '../ui/Dialog.tsx';
import { toastRevokedRules } from './SaveServersDialog.tsx';
import { SecretFields } from './SecretFields.tsx';

/** Changes how a stored server's secrets are handled, without the user having to type them again. */
export function SecretsDialog({ server, onClose }: { server: McpServer; onClose(): void }): ReactElement {
  const exposed = server.secrets.filter(({ fate }) => fate === 'exposed').map(({ name }) => name);
  const [choices, setChoices] = useState<SecretChoices>({ expose: exposed, routes: {} });
  const { busy, error, run } = useMutation();
  const secrets = server.secrets.map((secret) => {
    const to = choices.routes[secret.name];
    if (choices.expose.includes(secret.name)) return { ...secret, fate: 'exposed' as const };
    if (to) return { ...secret, fate: 'route' as const, to };
    return secret.fate === 'exposed' ? { ...secret, fate: 'withheld' as const, why: 'none is named yet' } : secret;
  });

  async function save(): Promise<void> {
    const withdraw = exposed.filter((name) => !choices.expose.includes(name));
    const { warnings, revoked } = await call('mcp/secrets', { id: server.id, choices, withdraw });
    if (warnings.length > 0) toast(escapeHidden(warnings.join('\n')));
    toastRevokedRules(revoked);
    onClose();
  }

  const footer = (
    <>
      <Button onClick={onClose}>Cancel</Button>
      <Button variant="primary" singleClick disabled={busy} onClick={() => run(save)}>
        Save
      </Button>
    </>
  );
  return (
    <Dialog wide title={`Secrets of ${server.name}`} footer={footer} onClose={onClose}>
      <SecretFields secrets={secrets} choices={choices} onChange={setChoices} />
      <ErrorNote error={error} />
    </Dialog>
  );
}
