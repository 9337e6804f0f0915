import { useId, useState } from 'react';
import { listProvidersOf } from '../../electron/protocol/agent-models.ts';
import type { Effort } from '../../electron/protocol/effort.ts';
import { getErrorMessage } from '../../electron/protocol/failure.ts';
import {
  DEFAULT_PROVIDER_URLS,
  getModelName,
  getProvider,
  type ModelServer,
  type ModelSettings,
  type Provider,
  type ProviderAccess,
} from '../../electron/protocol/models.ts';
import type { TaskAgent } from '../../electron/protocol/task.ts';
import { findProviderMismatch } from '../agents/wording.ts';
import { call } from '../engine/connection.ts';
import { useOverview } from '../engine/store.ts';
import { useIsMounted } from '../engine/useIsMounted.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { type LimitInput, readLimitChanges, toLimitInput } from './limitInput.ts';
import { type PriceInput, readPriceInput, toPriceInput } from './PriceFields.tsx';

/** What the user has typed for one provider. An absent field keeps its stored value. */
interface ProviderInput {
  name?: string;
  /** The name of the stored server, for when several have the same address. */
  server?: string;
  url?: string;
  key?: string;
  workspace?: string;
  context?: number | null;
  price?: PriceInput;
}

export interface ModelChoiceOptions {
  /** The model that the form starts with. By default this is the stored model of new tasks. */
  current?: string | null;
  /** A task that should switch to the model too. The choice always applies to new tasks. */
  task?: string;
  /** The agent that must be able to use the model. */
  agent?: TaskAgent | null;
  onSaved?(): void;
}

export interface ModelChoice {
  formId: string;
  task?: string;
  settings: ModelSettings | null;
  provider: Provider;
  setProvider(provider: Provider): void;
  /** This says why the agent cannot use this provider. Nothing is saved while it is set. */
  mismatch: string | null;
  entry: ProviderInput;
  edit(change: ProviderInput): void;
  name: string;
  /** The address in the form. It is empty for the provider's default address. */
  url: string;
  /** The address that the form opened with. */
  knownUrl: string;
  /** The stored server at `url`. If there is none, saving adds a server. */
  server: ModelServer | undefined;
  /** The address to which saving would send the task's conversation, or null if that does not change. */
  movesTo: string | null;
  access: ProviderAccess;
  /** The user's own price for this model at this address. */
  price: PriceInput;
  /** The reasoning effort of all tasks. */
  effort: Effort;
  setEffort(effort: Effort): void;
  limits: LimitInput | null;
  setLimits(limits: LimitInput): void;
  /** Whether the user has saved, and the form still shows just what is stored. */
  isSaved: boolean;
  busy: boolean;
  error: string | null;
  /** The error from testing the current input. The user may save it anyway. */
  failedTest: string | null;
  save(options: { test: boolean }): void;
}

/** Returns a URL as the form shows it, where the provider's default address is an empty field. */
export function toFormUrl(provider: Provider, url: string): string {
  return url === DEFAULT_PROVIDER_URLS[provider] ? '' : url;
}

/**
 * Holds the state of the model form. It is separate from the fields, so that a dialog can put the buttons in its
 * footer.
 */
export function useModelChoice(options: ModelChoiceOptions): ModelChoice {
  const { task, agent = null, onSaved } = options;
  const formId = useId();
  const revision = useOverview(({ revisions }) => revisions.model);
  const { data: settings, error: readError, stale } = useQuery('model/read', {}, revision);
  const [savedModel, setSavedModel] = useState<string | null>(null);
  // Just after a save, the settings that were last read still name the old model.
  const storedModel = (stale && savedModel) || (settings?.model ?? null);
  const current = options.current === undefined ? storedModel : options.current;
  const taskServer = useOverview(({ tasks }) => tasks.find(({ id }) => id === task)?.server);
  const [picked, setProvider] = useState<Provider | null>(null);
  // Each provider has its own input, so that a key typed for one provider is never sent to another.
  const [entries, setEntries] = useState<Partial<Record<Provider, ProviderInput>>>({});
  const [limits, setLimits] = useState<LimitInput | null>(null);
  const [effort, setEffort] = useState<Effort | null>(null);
  const [failed, setFailed] = useState<{ of: string; why: string } | null>(null);
  const { busy, error, run } = useMutation();

  const hasNoSetUp =
    settings?.servers.length === 0 && Object.values(settings.providers).every(({ url, key }) => !url && key === 'none');
  const usual = getProvider(current) ?? (hasNoSetUp && !agent ? 'local' : 'anthropic');
  const usable = agent ? listProvidersOf(agent.name) : [usual];
  const provider = picked ?? (usable.includes(usual) ? usual : (usable[0] ?? usual));
  const mismatch = findProviderMismatch(agent, provider);
  const entry = entries[provider] ?? {};
  const name = entry.name ?? (current && provider === getProvider(current) ? getModelName(current) : '');
  const currentServer = provider === getProvider(current) && taskServer?.state === 'ready' ? taskServer : null;
  const knownUrl = toFormUrl(provider, currentServer?.url ?? settings?.providers[provider].url ?? '');
  const url = entry.url ?? knownUrl;
  const address = url.trim().replace(/\/+$/, '') || DEFAULT_PROVIDER_URLS[provider];
  const serversAtAddress = settings?.servers.filter((each) => each.provider === provider && each.url === address) ?? [];
  const server =
    serversAtAddress.find((each) => each.name === (entry.server ?? currentServer?.name)) ??
    serversAtAddress.find((each) => each.isDefault) ??
    serversAtAddress[0];
  const place = server ? { server: server.name } : { url };
  // A typed key is always sent with the address that the form shows, so that it is stored for that address only.
  const isNamed = server || entry.key || entry.url !== undefined || provider === 'compatible';
  const access = { provider, ...(isNamed ? place : {}), key: entry.key, workspace: entry.workspace };
  const testKey = JSON.stringify([access, name]);

  const ownPrice = settings?.prices.find((each) => each.model === `${provider}/${name.trim()}` && each.url === address);

  const isEdited = Object.keys(entry).length > 0 || limits !== null || effort !== null;
  const isMounted = useIsMounted();

  /** A new key or address is tested, and so is a new name unless the server lists it. */
  async function needsTest(): Promise<boolean> {
    if (entry.key || entry.workspace || (!server && url !== knownUrl)) return true;
    if (provider === 'local' || `${provider}/${name.trim()}` === current) return false;
    const listed = await call('model/list', access).catch(() => []);
    return !listed.some((model) => model.name === name.trim());
  }

  async function save(test: boolean): Promise<void> {
    const choice = { ...access, name: name.trim() };
    setFailed(null);
    // The amounts are read first, so that a mistake in one saves nothing.
    const price = entry.price && readPriceInput(entry.price);
    const limitChanges = limits && settings && readLimitChanges(limits, settings.limits);
    if (test && (await needsTest())) {
      const why = await call('model/test', choice).then(() => null, getErrorMessage);
      if (why) return setFailed({ of: testKey, why });
    }
    // If the form has unmounted, the user cancelled during the test.
    if (!isMounted.current) return;
    await call('model/save', { ...choice, context: entry.context });
    if (price !== undefined) await call('model/price', { provider, name: choice.name, ...place, price });
    if (limitChanges) await call('model/limit', limitChanges);
    if (effort) await call('model/effort', { effort });
    if (task) await call('task/configure', { task, model: `${provider}/${choice.name}`, ...place });
    setEntries({});
    setLimits(null);
    setEffort(null);
    setSavedModel(`${provider}/${choice.name}`);
    onSaved?.();
  }

  return {
    formId,
    task,
    settings,
    provider,
    setProvider,
    mismatch,
    entry,
    edit: (change) => setEntries((all) => ({ ...all, [provider]: { ...all[provider], ...change } })),
    name,
    url,
    knownUrl,
    server,
    movesTo: task !== undefined && settings && address !== taskServer?.url ? address : null,
    access,
    price: entry.price ?? toPriceInput(ownPrice),
    effort: effort ?? settings?.effort ?? 'auto',
    setEffort,
    limits: limits ?? (settings ? toLimitInput(settings.limits) : null),
    setLimits,
    isSaved: !isEdited && !busy && error === null && savedModel === storedModel && savedModel === `${provider}/${name}`,
    busy,
    error: error ?? readError,
    failedTest: failed?.of === testKey ? failed.why : null,
    save: ({ test }) => run(() => save(test)),
  };
}
