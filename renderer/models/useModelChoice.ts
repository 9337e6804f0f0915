import { useEffect, useId, useRef, useState } from 'react';
import { messageOf } from '../../electron/protocol/failure.ts';
import {
  type Access,
  type ModelServer,
  type ModelSettings,
  modelName,
  type Provider,
  providerOf,
  USUAL_URLS,
} from '../../electron/protocol/models.ts';
import { choicesOf, type LimitChoices } from '../../electron/protocol/usage.ts';
import { call } from '../engine/connection.ts';
import { useOverview } from '../engine/store.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { useQuery } from '../engine/useQuery.ts';

/** What the user has typed for one provider. Whatever is absent stays as it is stored. */
export interface Entry {
  name?: string;
  /** Which stored server is meant, where several have the address. */
  server?: string;
  url?: string;
  key?: string;
  context?: number | null;
}

export interface ChoiceOptions {
  current: string | null;
  /** A task that should use the model too. New tasks always will. */
  task?: string;
  onSaved(): void;
}

export interface ModelChoice {
  formId: string;
  task?: string;
  settings: ModelSettings | null;
  provider: Provider;
  setProvider(provider: Provider): void;
  entry: Entry;
  edit(change: Entry): void;
  name: string;
  /** Empty for the provider's own address. */
  url: string;
  /** The address that the form opened with. */
  knownUrl: string;
  /** The stored server at `url`. Saving another address adds one. */
  server: ModelServer | undefined;
  /** Where saving would send the task's conversation, if that is not where it goes now. */
  movesTo: string | null;
  access: Access;
  limits: LimitChoices | null;
  setLimits(limits: LimitChoices): void;
  busy: boolean;
  error: string | null;
  /** Why what is entered now did not work. It may be saved all the same. */
  failedTest: string | null;
  save(options: { test: boolean }): void;
}

/** As the form shows it. */
export function shownUrl(provider: Provider, url: string): string {
  return url === USUAL_URLS[provider] ? '' : url;
}

/** The state of the model form, apart from its fields, so that a dialog can have the buttons elsewhere. */
export function useModelChoice({ current, task, onSaved }: ChoiceOptions): ModelChoice {
  const formId = useId();
  const revision = useOverview(({ revisions }) => revisions.model);
  const { data: settings, error: readError } = useQuery('model/read', {}, revision);
  const taskServer = useOverview(({ tasks }) => tasks.find(({ id }) => id === task)?.server);
  const [picked, setProvider] = useState<Provider | null>(null);
  // Kept apart, so that a key typed for one provider is never sent to another.
  const [entries, setEntries] = useState<Partial<Record<Provider, Entry>>>({});
  const [limits, setLimits] = useState<LimitChoices | null>(null);
  const [failed, setFailed] = useState<{ of: string; why: string } | null>(null);
  const { busy, error, run } = useAttempt();

  const isBare =
    settings?.servers.length === 0 && Object.values(settings.providers).every(({ url, key }) => !url && key === 'none');
  const provider = picked ?? providerOf(current) ?? (isBare ? 'local' : 'anthropic');
  const entry = entries[provider] ?? {};
  const name = entry.name ?? (current && provider === providerOf(current) ? modelName(current) : '');
  const own = provider === providerOf(current) && taskServer?.state === 'ready' ? taskServer : null;
  const knownUrl = shownUrl(provider, own?.url ?? settings?.providers[provider].url ?? '');
  const url = entry.url ?? knownUrl;
  const address = url.trim().replace(/\/+$/, '') || USUAL_URLS[provider];
  const there = settings?.servers.filter((each) => each.provider === provider && each.url === address) ?? [];
  const server =
    there.find((each) => each.name === (entry.server ?? own?.name)) ?? there.find((each) => each.isDefault) ?? there[0];
  const place = server ? { server: server.name } : { url };
  // The address on show goes along with a key, which is then for that address and no other.
  const isNamed = server || entry.key || entry.url !== undefined || provider === 'compatible';
  const access = { provider, ...(isNamed ? place : {}), key: entry.key };
  const tried = JSON.stringify([access, name]);

  const shown = useRef(true);
  useEffect(() => {
    shown.current = true;
    return () => {
      shown.current = false;
    };
  }, []);

  async function save(test: boolean): Promise<void> {
    const choice = { ...access, name: name.trim() };
    setFailed(null);
    if (test && (entry.key || (!server && url !== knownUrl))) {
      const why = await call('model/test', choice).then(() => null, messageOf);
      if (why) return setFailed({ of: tried, why });
      // The user has cancelled meanwhile.
      if (!shown.current) return;
    }
    await call('model/save', { ...choice, context: entry.context });
    if (limits) await call('model/limit', limits);
    if (task) await call('task/configure', { task, model: `${provider}/${choice.name}`, ...place });
    setEntries({});
    onSaved();
  }

  return {
    formId,
    task,
    settings,
    provider,
    setProvider,
    entry,
    edit: (change) => setEntries((all) => ({ ...all, [provider]: { ...all[provider], ...change } })),
    name,
    url,
    knownUrl,
    server,
    movesTo: task !== undefined && settings && address !== taskServer?.url ? address : null,
    access,
    limits: limits ?? (settings ? choicesOf(settings.limits) : null),
    setLimits,
    busy,
    error: error ?? readError,
    failedTest: failed?.of === tried ? failed.why : null,
    save: ({ test }) => run(() => save(test)),
  };
}
