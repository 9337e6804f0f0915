import { type FormEvent, type ReactElement, useId, useState } from 'react';
import { type ModelSettings, Provider } from '../../electron/protocol/models.ts';
import { call } from '../engine/connection.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../kit/Button.tsx';
import { Callout, Trouble } from '../kit/Callout.tsx';
import { Dialog } from '../kit/Dialog.tsx';
import { Segmented, TextField } from '../kit/Field.tsx';

const PROVIDERS: Record<Provider, string> = { anthropic: 'Anthropic', compatible: 'OpenAI-compatible server' };

const KEY_STATES: Record<ModelSettings['providers'][Provider]['key'], string> = {
  stored: 'A key is stored. Leave this empty to keep it.',
  environment: 'A key from your environment is in use. One entered here takes its place.',
  none: 'No key is stored.',
};

/** The name in `provider/name`, which may hold slashes of its own. */
export function modelName(model: string): string {
  return model.slice(model.indexOf('/') + 1);
}

interface Props {
  current: string | null;
  /** A task that should use the model too. New tasks always will. */
  task?: string;
  onClose(): void;
}

interface Entry {
  name?: string;
  url?: string;
  /** Empty asks the engine to forget the stored key. */
  key?: string;
}

export function ModelDialog({ current, task, onClose }: Props): ReactElement {
  const formId = useId();
  const { data: settings, error: readError } = useQuery('model/read', {});
  const currentProvider = Provider.options.find((option) => current?.startsWith(`${option}/`));
  const [provider, setProvider] = useState<Provider>(currentProvider ?? 'anthropic');
  // Kept apart, so that a key typed for one provider is never sent to the other.
  const [entries, setEntries] = useState<Record<Provider, Entry>>({ anthropic: {}, compatible: {} });
  const { busy, error, run } = useAttempt();

  const entry = entries[provider];
  const known = settings?.providers[provider];
  const compatible = provider === 'compatible';
  const name = entry.name ?? (current && provider === currentProvider ? modelName(current) : '');
  const url = entry.url ?? known?.url ?? '';
  const keyState = entry.key === '' ? 'The stored key is forgotten when you save.' : KEY_STATES[known?.key ?? 'none'];
  const edit = (change: Entry): void => setEntries({ ...entries, [provider]: { ...entry, ...change } });

  function submit(event: FormEvent): void {
    event.preventDefault();
    run(async () => {
      const address = compatible ? url.trim() : undefined;
      await call('model/save', { provider, name: name.trim(), url: address, key: entry.key });
      if (task) await call('task/configure', { task, model: `${provider}/${name.trim()}` });
      onClose();
    });
  }

  const footer = (
    <>
      {known?.key === 'stored' && (
        <Button look="quiet" disabled={entry.key === ''} onClick={() => edit({ key: '' })}>
          Forget the stored key
        </Button>
      )}
      <span className="grow" />
      <Button onClick={onClose}>Cancel</Button>
      <Button look="primary" type="submit" form={formId} disabled={busy}>
        Save
      </Button>
    </>
  );
  return (
    <Dialog title="Choose a model" footer={footer} onClose={onClose}>
      <form id={formId} className="stack loose" onSubmit={submit}>
        <Segmented label="Provider" value={provider} options={PROVIDERS} onChange={setProvider} />
        {compatible && (
          <TextField
            label="Server address"
            type="url"
            required
            placeholder="http://localhost:11434/v1"
            value={url}
            onChange={(value) => edit({ url: value })}
          />
        )}
        <TextField
          label="Model name"
          data-initial
          required
          placeholder={compatible ? 'As the server names it' : 'For example, claude-sonnet-4-5'}
          value={name}
          onChange={(value) => edit({ name: value })}
        />
        <TextField
          label={compatible ? 'API key (optional)' : 'API key'}
          type="password"
          required={!compatible && known?.key === 'none'}
          hint={`${keyState} ${settings?.keyStorage ?? ''}`}
          value={entry.key ?? ''}
          onChange={(value) => edit({ key: value.trim() || undefined })}
        />
      </form>
      <Callout>
        Your requests, and whatever the agent reads in your folder, are sent to{' '}
        {compatible ? 'this server' : 'Anthropic'}. The key never enters the sandbox.
      </Callout>
      <Trouble error={error ?? readError} />
    </Dialog>
  );
}
