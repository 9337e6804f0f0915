import { jsonSchema } from 'ai';
import { Failure } from '../../../protocol/failure.ts';
import type { Params, Result } from '../../../protocol/methods.ts';
import {
  CONTEXT_SIZES,
  getModelName,
  getProvider,
  type ListedModel,
  type ModelSettings,
  type ModelVariables,
  Provider,
  type ProviderAccess,
} from '../../../protocol/models.ts';
import { NEVER_ABORTED } from '../../base/abort.ts';
import type { Database } from '../../store/database.ts';
import type { Secrets } from '../../store/secrets/secrets.ts';
import { getTurnLimits } from '../loop/limits.ts';
import { AddressResolver, type ServerLocation } from './addresses.ts';
import { findCatalogEntry } from './catalog.ts';
import { Destinations } from './destinations.ts';
import { withEffort } from './effort/middleware.ts';
import type { EffortLevel } from './effort/request-options.ts';
import { getEffort } from './effort/setting.ts';
import { parseApiKey } from './keys.ts';
import { ModelServers, type StoredModelServer } from './model-servers.ts';
import { findPricing, listUserPrices, type Pricing, saveUserPrice } from './pricing.ts';
import { PROVIDERS, type ProviderTable } from './providers/all.ts';
import { classifyProviderError, ProviderError } from './providers/errors.ts';
import type { ConnectOptions, Endpoint, ModelConnection } from './providers/provider.ts';
import { requestReply } from './reply.ts';

const LEARNED_CONTEXT_IDLE_MS = 10 * 60_000;

/** This is long because a local server may have to load the model first. */
const TEST_DEADLINE_MS = 120_000;

/** What a server's refusals have shown about a model. It is cheap to learn again, so it is kept only in memory. */
export interface LearnedLimits {
  usedAt?: number;
  /** The server refuses some optional request field. */
  omitOptions?: boolean;
  /** The server refuses Anthropic's block binding. */
  omitBinding?: boolean;
  /** The server requires the user and the model to alternate. */
  alternateRoles?: boolean;
  /** The context size in tokens. */
  context?: number;
  /** The level that works in place of a refused one, by task and refused level, so that each task is told once. */
  efforts?: Record<string, EffortLevel | null>;
}

export interface Model extends ModelConnection {
  /** The id has the form `provider/name`. */
  id: string;
  /** The context size to work with, in tokens. It is `assumed` if nothing tells us the real size. */
  contextSize: number;
  assumed: boolean;
  /** The size is from the server or the user. The catalogue's may be too large for a variant of a model or a gateway. */
  isSizeCertain: boolean;
  pricing: Pricing;
  learned: LearnedLimits;
}

interface ConnectProgress extends Pick<ConnectOptions, 'signal' | 'progress'> {
  /** Adds a notice to the task's chat. */
  notify?(text: string): void;
}

export function parseModelId(id: string): { provider: Provider; name: string } {
  const provider = getProvider(id);
  const name = getModelName(id).trim();
  if (!provider || !name) {
    const forms = Provider.options.map((option) => `${option}/NAME`).join(', ');
    throw new Failure('usage', `"${id}" is not a model. Write one of ${forms}.`);
  }
  return { provider, name };
}

function toLocation(server: StoredModelServer): ServerLocation {
  return { provider: server.provider, url: server.url, server };
}

async function addCatalogContext(model: ListedModel, provider: Provider, { url }: Endpoint): Promise<ListedModel> {
  return { ...model, context: model.context ?? (await findCatalogEntry(provider, model.name, url))?.context ?? null };
}

/** The model settings, and the way from a task's model id to a `Model` that is ready for requests. */
export class Models {
  readonly servers: ModelServers;
  readonly destinations: Destinations;
  readonly #addresses: AddressResolver;
  readonly #db: Database;
  readonly #secrets: Secrets;
  readonly #providers: ProviderTable;
  readonly #learned = new Map<string, LearnedLimits>();

  constructor(db: Database, secrets: Secrets, more: ProviderTable = {}) {
    this.#db = db;
    this.#secrets = secrets;
    this.#providers = { ...PROVIDERS, ...more };
    this.servers = new ModelServers(db, secrets);
    this.#addresses = new AddressResolver(this.#providers, this.servers);
    this.destinations = new Destinations(db, this.servers, this.#addresses);
  }

  get preferred(): string | null {
    return this.#db.getSetting('model');
  }

  async settings(variables: ModelVariables): Promise<ModelSettings> {
    const providers = {} as ModelSettings['providers'];
    const overrides: ModelSettings['overrides'] = {};
    for (const provider of Provider.options) {
      providers[provider] = { url: null, key: 'none' };
      const address = this.#providers[provider]?.address;
      if (!address) continue;
      const [server, given] = [this.servers.findDefault(provider), variables[address.urlVariable]];
      const url = server && server.url !== address.defaultUrl ? server.url : null;
      // This does not read the key, since a locked keychain must not keep the settings from opening.
      const hasKey = server !== null && this.servers.hasKey(server);
      const isOverridden =
        given && (url !== null || hasKey) && !this.#addresses.isSameUrl(provider, given, server?.url ?? null);
      const fromVariable =
        server && (isOverridden || !given)
          ? this.#addresses.keyFromVariable(toLocation(server), variables)
          : variables[address.keyVariable];
      providers[provider] = {
        url: isOverridden ? url : (url ?? given ?? null),
        key: hasKey ? 'stored' : fromVariable ? 'environment' : 'none',
      };
      if (isOverridden) overrides[provider] = { variable: address.urlVariable, url: given };
    }
    const servers = this.servers.all().map((server) => ({
      name: server.name,
      provider: server.provider,
      url: server.url,
      key: this.#addresses.keySource(toLocation(server), variables),
      workspace: server.workspace ?? undefined,
      model: server.model,
      isDefault: server.isDefault > 0,
      tasks: this.servers.countTasks(server),
    }));
    return {
      model: this.preferred,
      servers,
      providers,
      overrides,
      contexts: this.#readContextSizes(),
      prices: listUserPrices(this.#db),
      effort: getEffort(this.#db, null).level,
      limits: getTurnLimits(this.#db, null),
      keyStorage: await this.#secrets.describe(),
    };
  }

  async save({ name, context, ...access }: Params<'model/save'>, variables: ModelVariables): Promise<void> {
    const { provider } = access;
    const id = `${provider}/${parseModelId(`${provider}/${name}`).name}`;
    const server = await this.#findOrAddServer(access, variables);
    if (server) this.#addresses.bindVariableKey(toLocation(server), variables, access.url !== undefined);
    this.#learned.clear();
    this.#db.transaction(() => {
      this.servers.makeDefault(provider, server, id);
      this.#db.saveSetting('model', id);
      if (context !== undefined)
        this.#db.saveSetting('contexts', JSON.stringify({ ...this.#readContextSizes(), [id]: context ?? undefined }));
    });
  }

  /** Returns the server that a choice stands for, adding it if it is new. Returns null if there is nothing to store. */
  async #findOrAddServer(access: ProviderAccess, variables: ModelVariables): Promise<StoredModelServer | null> {
    const { provider, server: name, workspace } = access;
    const key = access.key && parseApiKey(access.key);
    // A key that comes without a URL belongs to the URL in use, since that is where the key was tested.
    const location = this.#addresses.locate(provider, access, key ? variables : {});
    if (key && !location) throw new Failure('model_not_configured', "A key needs its server's address. Enter both.");
    if (location?.server && (key ?? workspace) !== undefined)
      await this.servers.edit(location.server.name, { key, workspace });
    if (!location || location.server) return location?.server ?? null;
    const isDefaultUrl = location.url === this.#addresses.normalizeUrl(provider, '');
    if (isDefaultUrl && !key && !workspace && name === undefined) return null;
    return this.servers.add(provider, { name, url: location.url, key, workspace });
  }

  async addServer({ provider, server: name, url = '', key, workspace }: Params<'modelServer/add'>): Promise<void> {
    await this.servers.add(provider, {
      name,
      url: this.#requireUrl(provider, url),
      key: key && parseApiKey(key),
      workspace,
    });
  }

  async editServer({ server, name, url, key, workspace }: Params<'modelServer/edit'>): Promise<void> {
    const { provider } = this.servers.get(server);
    const address = url === undefined ? url : this.#requireUrl(provider, url);
    await this.servers.edit(server, { name, url: address, key: key && parseApiKey(key), workspace });
  }

  #requireUrl(provider: Provider, text: string): string {
    if (!this.#addresses.getProvider(provider).address)
      throw new Failure('usage', `A ${provider}/ model has no server to store.`);
    const url = this.#addresses.normalizeUrl(provider, text);
    if (url === null) throw new Failure('usage', 'The server needs an address, like http://localhost:11434/v1.');
    return url;
  }

  /** Deletes the key of one server, or the keys of all of a provider's servers. */
  async forgetKeys(provider: Provider, name?: string): Promise<void> {
    const servers = name === undefined ? this.servers.all() : [this.servers.get(name, provider)];
    for (const server of servers) if (server.provider === provider) await this.servers.edit(server.name, { key: '' });
  }

  async list(access: ProviderAccess, variables: ModelVariables, signal: AbortSignal): Promise<ListedModel[]> {
    const endpoint = await this.#resolveEndpoint(access, variables);
    const models = await this.#addresses
      .getProvider(access.provider)
      .list(endpoint, signal)
      .catch((error: unknown) => Promise.reject(classifyProviderError(error, endpoint, null)));
    const distinct = [...new Map(models.map((model) => [model.name, model])).values()];
    return Promise.all(distinct.map((model) => addCatalogContext(model, access.provider, endpoint)));
  }

  /** Returns a model's price at the chosen address, after it has stored the user's own if one is given. */
  async price(
    { provider, price, ...choice }: Params<'model/price'>,
    variables: ModelVariables,
    signal: AbortSignal,
  ): Promise<Result<'model/price'>> {
    const { name } = parseModelId(`${provider}/${choice.name}`);
    const model = `${provider}/${name}`;
    const url = this.#addresses.locate(provider, choice, variables)?.url ?? '';
    if (price !== undefined) {
      if (provider === 'local') throw new Failure('usage', 'A local model costs nothing, so it takes no price.');
      if (!url) throw new Failure('usage', 'A price holds for one address. Name the server, or give its address.');
      saveUserPrice(this.#db, model, url, price);
    }
    const { calculate: _calculate, ...found } = await this.#findPricing(provider, name, url, signal);
    return { model, url: url || null, ...found };
  }

  #findPricing(provider: Provider, name: string, url: string, signal: AbortSignal): Promise<Pricing> {
    const { runsHere } = this.#addresses.getProvider(provider);
    return findPricing(this.#db, { provider, name, url }, () => runsHere?.(name, url, signal));
  }

  /**
   * Sends a real request. A listing would prove little: some servers list for anybody, and it checks neither credit nor
   * tools.
   */
  async test(params: Params<'model/test'>, variables: ModelVariables, caller: AbortSignal): Promise<ListedModel> {
    const { name } = parseModelId(`${params.provider}/${params.name}`);
    const answered = new AbortController();
    const deadline = AbortSignal.timeout(TEST_DEADLINE_MS);
    const signal = AbortSignal.any([caller, answered.signal, deadline]);
    const endpoint = await this.#resolveEndpoint(params, variables);
    const contextLimits = { chosen: this.#readContextSizes()[`${params.provider}/${name}`] };
    const connecting = { name, endpoint, contextLimits, omitOptions: true, signal, progress: () => {} };
    let connection: ModelConnection | undefined;
    try {
      connection = await this.#addresses.getProvider(params.provider).connect(connecting);
      await requestReply({
        model: { ...connection, id: `${params.provider}/${name}` },
        thread: 'test',
        instructions: 'This is a test of the connection.',
        messages: [{ role: 'user', content: 'Say OK.' }],
        tools: {
          nothing: { description: 'Does nothing.', inputSchema: jsonSchema({ type: 'object', properties: {} }) },
        },
        signal,
        onText: () => answered.abort(),
        onReasoning: () => answered.abort(),
      });
    } catch (error) {
      if (deadline.aborted)
        throw new Failure('model_unreachable', `${name} did not answer within ${TEST_DEADLINE_MS / 1000} seconds.`);
      if (error instanceof ProviderError && error.remedy === 'reconnect' && error.code === 'model_failed')
        throw new Failure(error.code, `${error.shortMessage}. Check the address, which mostly ends in /v1.`);
      if (!answered.signal.aborted) throw error;
    }
    return addCatalogContext({ name, context: connection?.context ?? null }, params.provider, endpoint);
  }

  /** Connects to the model `id` on the task's server. This is called before each request. */
  async resolve(
    task: string,
    id: string | null,
    variables: ModelVariables,
    waiting: ConnectProgress = { signal: NEVER_ABORTED, progress: () => {} },
  ): Promise<Model> {
    if (!id)
      throw new Failure(
        'model_not_chosen',
        'No model is chosen. Choose one in the app, or pass --model PROVIDER/NAME. For one that needs no account, see "guesthouse local".',
      );
    const { provider, name } = parseModelId(id);
    const { location, isStored } = this.destinations.forRequest(task, provider, variables);
    // The location is stored before the first await, so that it cannot overwrite a move that happens meanwhile.
    if (!isStored && location && this.#addresses.isSetUp(location, variables)) this.destinations.set(task, location);
    if (location) this.#addresses.bindVariableKey(location, variables);
    const endpoint = await this.#addresses.resolveEndpoint(provider, location, variables);
    const learned = this.#learned.get(`${endpoint.url} ${id}`) ?? {};
    // After a long pause the server may have been restarted with a larger context.
    if (Date.now() - (learned.usedAt ?? Infinity) > LEARNED_CONTEXT_IDLE_MS) delete learned.context;
    learned.usedAt = Date.now();
    this.#learned.set(`${endpoint.url} ${id}`, learned);
    const contextLimits = { chosen: this.#readContextSizes()[id], learned: learned.context };
    const connection = await this.#addresses.getProvider(provider).connect({
      ...waiting,
      name,
      endpoint,
      contextLimits,
      omitOptions: !!learned.omitOptions,
      omitBinding: learned.omitBinding,
    });
    const known = [connection.context, this.#readContextSizes()[id]].filter((size) => typeof size === 'number');
    const listed = await findCatalogEntry(provider, name, endpoint.url);
    const isSizeCertain = known.length > 0 || learned.context !== undefined;
    if (known.length === 0 && listed?.context) known.push(listed.context);
    if (learned.context) known.push(learned.context);
    const assumed = known.length === 0;
    const contextSize = assumed ? CONTEXT_SIZES.assumed : Math.min(...known);
    const pricing = await this.#findPricing(provider, name, endpoint.url, waiting.signal);
    const client = this.#applyEffort(task, connection, learned, waiting);
    return { ...connection, client, id, contextSize, assumed, isSizeCertain, pricing, learned };
  }

  #applyEffort(
    task: string,
    connection: ModelConnection,
    learned: LearnedLimits,
    { notify }: ConnectProgress,
  ): ModelConnection['client'] {
    const effort = getEffort(this.#db, task).level;
    const key = `${task} ${effort}`;
    return withEffort(connection, {
      effort,
      replacement: learned.efforts?.[key],
      onReplaced(level, notice) {
        // Subagents that run side by side all meet the same refusal.
        if (notice && learned.efforts?.[key] !== level) notify?.(notice);
        learned.efforts = { ...learned.efforts, [key]: level };
      },
    });
  }

  /** Whether a stored server can be used without any client's variables. It reads no key. */
  hasAllStored(server: string): boolean {
    return this.#addresses.isSetUp(toLocation(this.servers.get(server)), {});
  }

  /** Throws if the task's server is gone or has no key. It makes no request. */
  async checkAccess(task: string, id: string, variables: ModelVariables): Promise<void> {
    const { provider } = parseModelId(id);
    await this.#addresses.resolveEndpoint(
      provider,
      this.destinations.forRequest(task, provider, variables).location,
      variables,
    );
  }

  #resolveEndpoint(access: ProviderAccess, variables: ModelVariables): Promise<Endpoint> {
    const { provider } = access;
    return this.#addresses.resolveEndpoint(
      provider,
      this.#addresses.locate(provider, access, variables),
      variables,
      access,
    );
  }

  #readContextSizes(): Record<string, number> {
    return JSON.parse(this.#db.getSetting('contexts') ?? '{}');
  }
}
