import { jsonSchema } from 'ai';
import { Failure } from '../../protocol/failure.ts';
import type { Params } from '../../protocol/methods.ts';
import {
  type Access,
  CONTEXT_SIZES,
  type ListedModel,
  type ModelSettings,
  type ModelVariables,
  modelName,
  Provider,
  providerOf,
} from '../../protocol/models.ts';
import { checkProxyFor } from '../network/environment.ts';
import { NEVER } from '../sandbox/deadline.ts';
import type { Database } from '../store/database.ts';
import type { Secrets } from '../store/secrets.ts';
import { checkedKey, checkedUrl, keyFor, storeKey } from './keys.ts';
import { limitsOf } from './limits.ts';
import { PROVIDERS, type ProviderTable } from './providers/all.ts';
import type { Connecting, Connection, Endpoint, ProviderEntry } from './providers/provider.ts';
import { explain, Trouble } from './providers/trouble.ts';
import { requestReply } from './reply.ts';

const LESSON_REST_MS = 10 * 60_000;

/** A local server may have to load the model first. */
const TEST_DEADLINE_MS = 120_000;

/** What a server's refusals have taught us. It is cheap to learn again, so it is kept only in memory. */
export interface Lessons {
  usedAt?: number;
  plain?: boolean;
  alternate?: boolean;
  context?: number;
}

export interface Model extends Connection {
  /** `provider/name`. */
  id: string;
  /** The context size to work with, in tokens. */
  size: number;
  assumed: boolean;
  lessons: Lessons;
}

type Waiting = Pick<Connecting, 'signal' | 'progress'>;

export function parseModel(id: string): { provider: Provider; name: string } {
  const provider = providerOf(id);
  const name = modelName(id).trim();
  if (!provider || !name) {
    const forms = Provider.options.map((option) => `${option}/NAME`).join(', ');
    throw new Failure('usage', `"${id}" is not a model. Write one of ${forms}.`);
  }
  return { provider, name };
}

/** Which model is used, and how it is reached. */
export class Models {
  readonly #db: Database;
  readonly #secrets: Secrets;
  readonly #providers: ProviderTable;
  readonly #lessons = new Map<string, Lessons>();

  constructor(db: Database, secrets: Secrets, more: ProviderTable = {}) {
    this.#db = db;
    this.#secrets = secrets;
    this.#providers = { ...PROVIDERS, ...more };
  }

  get preferred(): string | null {
    return this.#db.setting('model');
  }

  async settings(variables: ModelVariables): Promise<ModelSettings> {
    const providers = {} as ModelSettings['providers'];
    const overrides: ModelSettings['overrides'] = {};
    for (const provider of Provider.options) {
      providers[provider] = { url: null, key: 'none' };
      const address = this.#providers[provider]?.address;
      if (!address) continue;
      const [stored, given] = [this.#storedUrl(provider), variables[address.urlVariable]];
      const url = stored ?? given ?? null;
      const normal = (text: string | null): string | null => {
        try {
          return text === null ? address.usual : checkedUrl(text, address.version);
        } catch {
          return null;
        }
      };
      // A locked keychain must not keep the settings from opening. Saving an address drops a key that was for another.
      const hasKey = this.#secrets.has(provider);
      providers[provider] = { url, key: hasKey ? 'stored' : variables[address.keyVariable] ? 'environment' : 'none' };
      if (given && normal(given) !== normal(url)) overrides[provider] = { variable: address.urlVariable, url: given };
    }
    return {
      model: this.preferred,
      providers,
      overrides,
      contexts: this.#contexts(),
      limits: limitsOf(this.#db, null),
      keyStorage: await this.#secrets.describe(),
    };
  }

  async save({ provider, name, url, key, context }: Params<'model/save'>, variables: ModelVariables): Promise<void> {
    const id = `${provider}/${parseModel(`${provider}/${name}`).name}`;
    const { address } = this.#entry(provider);
    let chosen = this.#storedUrl(provider);
    if (address && (url !== undefined || key !== undefined)) {
      // A key that comes without an address is for the one in use, which is the one that it was tested at.
      const wanted = url?.trim() ?? (key ? variables[address.urlVariable] : undefined) ?? chosen;
      chosen = wanted ? checkedUrl(wanted, address.version) : null;
      const target = chosen ?? address.usual;
      if (key && !target) throw new Failure('model_not_configured', "A key needs its server's address. Enter both.");
      const kept = key === undefined ? await keyFor(this.#secrets, provider, target) : checkedKey(key);
      await storeKey(this.#secrets, provider, target ?? '', kept ?? '');
    }
    this.#lessons.clear();
    this.#db.transaction(() => {
      this.#db.saveSetting(`url/${provider}`, chosen ?? '');
      this.#db.saveSetting('model', id);
      if (context !== undefined)
        this.#db.saveSetting('contexts', JSON.stringify({ ...this.#contexts(), [id]: context ?? undefined }));
      this.#db.emit({ type: 'model/updated' });
    });
  }

  async forget(provider: Provider): Promise<void> {
    await storeKey(this.#secrets, provider, '', '');
    this.#db.emit({ type: 'model/updated' });
  }

  async list(access: Access, variables: ModelVariables, signal: AbortSignal): Promise<ListedModel[]> {
    const endpoint = await this.#endpoint(access, variables);
    const models = await this.#entry(access.provider)
      .list(endpoint, signal)
      .catch((error: unknown) => Promise.reject(explain(error, endpoint, null)));
    return [...new Map(models.map((model) => [model.name, model])).values()];
  }

  /** A listing proves little: some servers show it to anybody, and it knows nothing of credit or of tools. */
  async test(params: Params<'model/test'>, variables: ModelVariables, caller: AbortSignal): Promise<ListedModel> {
    const { name } = parseModel(`${params.provider}/${params.name}`);
    const answered = new AbortController();
    const deadline = AbortSignal.timeout(TEST_DEADLINE_MS);
    const signal = AbortSignal.any([caller, answered.signal, deadline]);
    const endpoint = await this.#endpoint(params, variables);
    const connecting = { name, endpoint, plain: true, signal, progress: () => {} };
    let connection: Connection | undefined;
    try {
      connection = await this.#entry(params.provider).connect(connecting);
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
      if (error instanceof Trouble && error.remedy === 'reconnect' && error.code === 'model_failed')
        throw new Failure(error.code, `${error.brief}. Check the address, which mostly ends in /v1.`);
      if (!answered.signal.aborted) throw error;
    }
    return { name, context: connection?.context ?? null };
  }

  /** Asked before each request. */
  async resolve(
    id: string | null,
    variables: ModelVariables,
    waiting: Waiting = { signal: NEVER, progress: () => {} },
  ): Promise<Model> {
    if (!id)
      throw new Failure(
        'model_not_chosen',
        'No model is chosen. Choose one in the app, or pass --model PROVIDER/NAME. For one that needs no account, see "guesthouse local".',
      );
    const { provider, name } = parseModel(id);
    const endpoint = await this.#endpoint({ provider }, variables);
    const lessons = this.#lessons.get(`${endpoint.url} ${id}`) ?? {};
    // A server may have been given a larger context since.
    if (Date.now() - (lessons.usedAt ?? Infinity) > LESSON_REST_MS) delete lessons.context;
    lessons.usedAt = Date.now();
    this.#lessons.set(`${endpoint.url} ${id}`, lessons);
    const connection = await this.#entry(provider).connect({ ...waiting, name, endpoint, plain: !!lessons.plain });
    const known = [connection.context, this.#contexts()[id]].filter((size) => typeof size === 'number');
    if (lessons.context) known.push(lessons.context);
    const assumed = known.length === 0;
    return { ...connection, id, size: assumed ? CONTEXT_SIZES.assumed : Math.min(...known), assumed, lessons };
  }

  /**
   * What was just entered goes first. Then a client's address goes before the stored one, and a stored key before the
   * client's. Neither key is sent to another address than the one that came with it.
   */
  async #endpoint({ provider, url: entered, key: typed }: Access, variables: ModelVariables): Promise<Endpoint> {
    const { label, address } = this.#entry(provider);
    if (!address) return { url: '', key: null };
    const { usual, version, urlVariable, keyVariable } = address;
    const given = variables[urlVariable];
    const wanted = (entered?.trim() ?? given ?? this.#storedUrl(provider)) || usual;
    if (!wanted) {
      throw new Failure(
        'model_not_configured',
        `No address is set for ${label}. Enter one in the model settings, or set ${urlVariable}.`,
      );
    }
    const url = checkedUrl(wanted, version);
    const fromClient = (): string =>
      !given || checkedUrl(given, version) === url ? checkedKey(variables[keyVariable] ?? '') : '';
    const key = typed === undefined ? (await keyFor(this.#secrets, provider, url)) || fromClient() : checkedKey(typed);
    if (usual && !key) {
      throw new Failure(
        'model_not_configured',
        `There is no key for ${label}${url === usual ? '' : ` at ${url}`}. Enter one in the model settings, or set ${keyVariable}.`,
      );
    }
    checkProxyFor(url);
    return { url, key: key || null, keyVariable };
  }

  #entry(provider: Provider): ProviderEntry {
    const entry = this.#providers[provider];
    if (!entry) throw new Failure('model_not_configured', `The provider "${provider}" is not available here.`);
    return entry;
  }

  #contexts(): Record<string, number> {
    return JSON.parse(this.#db.setting('contexts') ?? '{}');
  }

  #storedUrl(provider: Provider): string | null {
    return this.#db.setting(`url/${provider}`) || null;
  }
}
