import { type ReactElement, useState } from 'react';
import {
  type FoundServer,
  getModelName,
  type ModelServer,
  type Provider,
  type ProviderAccess,
} from '../../electron/protocol/models.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { TextField } from '../ui/Field.tsx';
import { FindServers } from './FindServers.tsx';
import { ModelList } from './ModelList.tsx';
import { StoredServers } from './StoredServers.tsx';
import { type ModelChoice, toFormUrl } from './useModelChoice.ts';
import { WorkspaceField } from './WorkspaceField.tsx';

const COMPANIES: Partial<Record<Provider, string>> = { anthropic: 'Anthropic', openai: 'OpenAI', google: 'Google' };

const KEY_STATES = {
  stored: 'A key is stored. Leave this empty to keep it.',
  environment: 'A key from your environment is in use. One entered here takes its place.',
  none: 'No key is stored.',
  followed: 'The key from your environment may be sent to this address, unless you enter another.',
  added: 'This address is added as a new server. The others keep their keys and their tasks.',
};

/** Chooses the hint about the key for an address that no stored server has. */
function getNewServerKeyState({ provider, settings, url }: ModelChoice, hasOthers: boolean): keyof typeof KEY_STATES {
  const known = settings?.providers[provider];
  const isInEnvironment = known?.key === 'environment';
  if (url === toFormUrl(provider, known?.url ?? '')) return isInEnvironment ? 'environment' : 'none';
  if (hasOthers) return 'added';
  return isInEnvironment ? 'followed' : 'none';
}

/** The fields for a provider that is reached at an address, with a key. */
export function ServerPanel({ choice }: { choice: ModelChoice }): ReactElement {
  const { provider, settings, entry, edit, url, knownUrl, server, access, task } = choice;
  const company = COMPANIES[provider];
  const known = settings?.providers[provider];
  const override = task ? undefined : settings?.overrides[provider];
  const others = settings?.servers.filter((each) => each.provider === provider) ?? [];
  const keyState = server?.key ?? getNewServerKeyState(choice, others.length > 0);
  const forgetting = useMutation();
  // A half-typed key or address must never be sent, so the model list uses only the values that were last submitted.
  const [listRequest, setListRequest] = useState<{ access: ProviderAccess; count: number } | null>(null);
  const listModels = (now: ProviderAccess): void =>
    setListRequest({ access: now, count: (listRequest?.count ?? 0) + 1 });
  const first = url === knownUrl ? server : others.find((each) => toFormUrl(provider, each.url) === knownUrl);
  const isSetUp = company ? known && (first ?? known).key !== 'none' : knownUrl;
  const stored = isSetUp ? { provider, server: first?.name, url: knownUrl } : null;

  function chooseFound(found: FoundServer): void {
    edit({ url: found.url, key: undefined, name: found.models.length === 1 ? found.models[0]?.name : '' });
    listModels({ provider, url: found.url, key: found.needsKey ? undefined : '' });
  }

  function chooseStored({ name, url: address, model }: ModelServer): void {
    edit({
      server: name,
      url: toFormUrl(provider, address),
      key: undefined,
      workspace: undefined,
      name: model ? getModelName(model) : '',
    });
    listModels({ provider, server: name });
  }

  return (
    <>
      {others.some((each) => each !== server) && (
        <StoredServers servers={others} chosen={server} onChoose={chooseStored} />
      )}
      {!company && (
        <FindServers chosen={url} onChoose={chooseFound}>
          <TextField
            label="Server address"
            className="grow"
            type="url"
            required
            placeholder="http://localhost:11434/v1"
            value={url}
            onChange={(value) => edit({ url: value })}
          />
        </FindServers>
      )}
      {override && (
        <Callout tone="warn">
          {override.variable} is set in your environment, so new tasks go to {escapeLine(override.url)} instead.
        </Callout>
      )}
      <div className="beside-field">
        <TextField
          label={company ? 'API key' : 'API key (optional)'}
          className="grow"
          type="password"
          // Until the settings have come, the form does not know its address, and would send a key to the default one.
          disabled={!settings}
          required={!!company && (server ?? known)?.key === 'none'}
          hint={`${KEY_STATES[keyState]} ${settings?.keyStorage ?? ''}`}
          value={entry.key ?? ''}
          onChange={(value) => edit({ key: value.trim() || undefined })}
          onBlur={() => entry.key && entry.key !== listRequest?.access.key && (company || url) && listModels(access)}
        />
        {keyState === 'stored' && (
          <Button
            singleClick
            onClick={() => forgetting.run(() => call('model/forget', { provider, server: server?.name }))}
          >
            Forget the key
          </Button>
        )}
      </div>
      <ErrorNote error={forgetting.error} />
      {provider === 'anthropic' && (
        <WorkspaceField
          value={entry.workspace ?? server?.workspace ?? ''}
          onChange={(workspace) => edit({ workspace })}
          onBlur={() => entry.workspace && entry.workspace !== listRequest?.access.workspace && listModels(access)}
        />
      )}
      <div className="stack">
        <div className="beside-field">
          <TextField
            label="Model name"
            className="grow"
            data-initial
            required
            placeholder="Choose from the list, or type a name"
            value={choice.name}
            onChange={(name) => edit({ name })}
          />
          <Button onClick={() => listModels(access)}>List models</Button>
        </div>
        <ModelList
          access={listRequest?.access ?? stored}
          revision={listRequest?.count ?? 0}
          empty={company ? 'Enter a key to see the models.' : 'Enter an address, or find a server, to see its models.'}
          name={choice.name}
          typed={entry.name ?? ''}
          onChoose={(name) => edit({ name })}
        />
      </div>
      <Callout>
        Your requests, and whatever the agent reads in your folder, are sent to{' '}
        {escapeLine(override?.url ?? url) || (company ?? 'this server')}. The key never enters the sandbox.
      </Callout>
    </>
  );
}
