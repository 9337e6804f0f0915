import { type ReactElement, useId, useState } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import { DEFAULT_PROVIDER_URLS, type ModelServer, type Provider } from '../../electron/protocol/models.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { Dialog, DialogButtons } from '../ui/Dialog.tsx';
import { SelectField, TextField } from '../ui/Field.tsx';
import { Form } from '../ui/Form.tsx';
import { WorkspaceField } from './WorkspaceField.tsx';

const FORMATS: Record<Exclude<Provider, 'local'>, string> = {
  compatible: 'OpenAI-compatible',
  anthropic: 'Anthropic',
  openai: 'OpenAI',
  google: 'Google',
};

export function describeAffectedTasks({ tasks }: ModelServer): string {
  return tasks > 0 ? ` ${plural(tasks, 'task')} will send nothing until you choose a server under the chat.` : '';
}

/** Edits `server`, or adds a model server if none is given. */
export function ServerDialog({ server, onClose }: { server?: ModelServer; onClose(): void }): ReactElement {
  const form = useId();
  const [format, setFormat] = useState<keyof typeof FORMATS>('compatible');
  const [name, setName] = useState(server?.name ?? '');
  const [url, setUrl] = useState(server?.url ?? '');
  const [key, setKey] = useState('');
  const [typedWorkspace, setWorkspace] = useState<string>();
  const { busy, error, run } = useMutation(toast);
  const provider = server?.provider ?? format;
  const isMoved = server !== undefined && url.trim().replace(/\/+$/, '') !== server.url;
  const workspace = typedWorkspace ?? (isMoved ? undefined : server?.workspace);

  function save(): Promise<unknown> {
    const terms = { url, key: key.trim() || undefined, workspace: provider === 'anthropic' ? workspace : undefined };
    return server
      ? call('modelServer/edit', { server: server.name, name, ...terms })
      : call('modelServer/add', { server: name, provider, ...terms });
  }

  const footer = (
    <DialogButtons busy={busy} onClose={onClose} type="submit" form={form}>
      {server ? 'Save' : 'Add'}
    </DialogButtons>
  );
  return (
    <Dialog title={server ? `Edit ${server.name}` : 'Add a model server'} footer={footer} onClose={onClose}>
      <Form id={form} className="stack loose" onSubmit={() => run(() => save().then(onClose))}>
        <TextField label="Name" data-initial required value={name} onChange={setName} />
        {!server && <SelectField label="Format" value={format} options={FORMATS} onChange={setFormat} />}
        <TextField
          label="Address"
          type="url"
          required={DEFAULT_PROVIDER_URLS[provider] === null}
          placeholder={DEFAULT_PROVIDER_URLS[provider] ?? 'http://localhost:11434/v1'}
          value={url}
          onChange={setUrl}
        />
        <TextField
          label="Key"
          type="password"
          hint={
            server?.key === 'stored' && !isMoved
              ? 'Leave this empty to keep the stored one.'
              : 'It is sent only to this address.'
          }
          value={key}
          onChange={setKey}
        />
        {provider === 'anthropic' && <WorkspaceField value={workspace ?? ''} onChange={setWorkspace} />}
      </Form>
      {isMoved && (
        <Callout tone="warn">No key and no task follows to a new address.{describeAffectedTasks(server)}</Callout>
      )}
      <ErrorNote error={error} />
    </Dialog>
  );
}
