import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { LanguageModel } from 'ai';
import { Failure } from '../../protocol/failure.ts';
import type { Params } from '../../protocol/methods.ts';
import { type ModelSettings, type ModelVariables, Provider } from '../../protocol/models.ts';
import { checkProxyFor } from '../network/environment.ts';
import type { Database } from '../store/database.ts';
import type { Secrets } from '../store/secrets.ts';

const ANTHROPIC_URL = 'https://api.anthropic.com/v1';

const VARIABLES = {
  anthropic: { url: 'ANTHROPIC_BASE_URL', key: 'ANTHROPIC_API_KEY' },
  compatible: { url: 'GUESTHOUSE_MODEL_URL', key: 'GUESTHOUSE_MODEL_KEY' },
} as const;

export interface Model {
  /** `provider/name`. */
  id: string;
  client: LanguageModel;
  url: string;
  key: string | null;
  keyVariable: string;
}

export function parseModel(id: string): { provider: Provider; name: string } {
  const [first, ...rest] = id.split('/');
  const provider = Provider.safeParse(first);
  const name = rest.join('/').trim();
  if (!provider.success || !name) {
    throw new Failure(
      'usage',
      `"${id}" is not a model. Write anthropic/NAME, or compatible/NAME for an OpenAI-compatible server.`,
    );
  }
  return { provider: provider.data, name };
}

function checkedUrl(provider: Provider, text: string): string {
  const url = URL.parse(text.trim());
  if (!url || !['http:', 'https:'].includes(url.protocol) || url.username || url.password) {
    throw new Failure(
      'model_not_configured',
      "The model server's address must begin with http:// or https:// and hold no password, like http://localhost:11434/v1.",
    );
  }
  const base = url.href.replace(/\/+$/, '');
  // Anthropic's own clients take the address without its version.
  return provider === 'anthropic' && !base.endsWith('/v1') ? `${base}/v1` : base;
}

function checkedKey(text: string): string {
  const key = text.trim();
  if (!/^[!-~]*$/.test(key))
    throw new Failure('model_not_configured', 'The key holds a space or a special character. Copy it again.');
  return key;
}

/** Which model is used, and how it is reached. */
export class Models {
  readonly #db: Database;
  readonly #secrets: Secrets;

  constructor(db: Database, secrets: Secrets) {
    this.#db = db;
    this.#secrets = secrets;
  }

  get preferred(): string | null {
    return this.#db.setting('model');
  }

  async settings(variables: ModelVariables): Promise<ModelSettings> {
    const describe = async (provider: Provider): Promise<ModelSettings['providers'][Provider]> => ({
      url: this.#storedUrl(provider) ?? variables[VARIABLES[provider].url] ?? null,
      key: this.#secrets.has(provider) ? 'stored' : variables[VARIABLES[provider].key] ? 'environment' : 'none',
    });
    return {
      model: this.preferred,
      providers: { anthropic: await describe('anthropic'), compatible: await describe('compatible') },
      keyStorage: await this.#secrets.describe(),
    };
  }

  async save({ provider, name, url, key }: Params<'model/save'>, variables: ModelVariables): Promise<void> {
    const id = `${provider}/${parseModel(`${provider}/${name}`).name}`;
    const before = this.#storedUrl(provider);
    const fallback = variables[VARIABLES[provider].url];
    // A key is stored with the address that it was meant for, and never follows to another.
    const wanted = url === undefined ? (before ?? (key ? fallback : undefined)) : url.trim();
    const address = wanted ? checkedUrl(provider, wanted) : null;
    const secret = key === undefined ? undefined : checkedKey(key);
    if (address !== before) await this.#secrets.set(provider, '');
    this.#db.transaction(() => {
      this.#db.saveSetting(`url/${provider}`, address ?? '');
      this.#db.saveSetting('model', id);
    });
    if (secret !== undefined) await this.#secrets.set(provider, secret);
    this.#db.emit({ type: 'model/updated' });
  }

  /** A client's address goes before the stored one. A stored key goes before the client's, but only to its own address. */
  async resolve(id: string | null, variables: ModelVariables): Promise<Model> {
    if (!id)
      throw new Failure(
        'model_not_chosen',
        'No model is chosen. Choose one in the app, or pass --model anthropic/NAME or --model compatible/NAME.',
      );
    const { provider, name } = parseModel(id);
    const names = VARIABLES[provider];
    const usual = provider === 'anthropic' ? ANTHROPIC_URL : null;
    const stored = this.#storedUrl(provider) ?? usual;
    const given = variables[names.url];
    const url = given ? checkedUrl(provider, given) : stored;
    if (!url)
      throw new Failure(
        'model_not_configured',
        `No server is set for ${id}. Enter its address in the model settings, or set ${names.url}.`,
      );
    const key =
      (url === stored && (await this.#secrets.get(provider))) || checkedKey(variables[names.key] ?? '') || null;
    if (provider === 'anthropic' && !key) {
      throw new Failure(
        'model_not_configured',
        `There is no key for Anthropic. Enter one in the model settings, or set ${names.key}.`,
      );
    }
    checkProxyFor(url);
    // A redirect could carry the key to another host.
    const options = {
      baseURL: url,
      apiKey: key ?? undefined,
      fetch: ((input, init) => fetch(input, { ...init, redirect: 'error' })) as typeof fetch,
    };
    const client =
      provider === 'anthropic'
        ? createAnthropic(options)(name)
        : createOpenAICompatible({ ...options, name: provider })(name);
    return { id, client, url, key, keyVariable: names.key };
  }

  #storedUrl(provider: Provider): string | null {
    return this.#db.setting(`url/${provider}`) || null;
  }
}
