import { Failure } from '../../protocol/failure.ts';
import type { ModelVariables, Provider, ServerChoice } from '../../protocol/models.ts';
import { checkProxyFor } from '../network/environment.ts';
import { checkedKey, checkedUrl } from './keys.ts';
import type { ModelServers, StoredServer } from './model-servers.ts';
import type { ProviderTable } from './providers/all.ts';
import type { Endpoint, ProviderEntry } from './providers/provider.ts';

/** Where a provider's requests go: a URL, and the stored server that has that URL, if there is one. */
export interface Place {
  provider: Provider;
  url: string;
  server: StoredServer | null;
}

/** Works out which URL the user's choice of server stands for, and which API key may be sent there. */
export class Addresses {
  readonly #providers: ProviderTable;
  readonly #servers: ModelServers;

  constructor(providers: ProviderTable, servers: ModelServers) {
    this.#providers = providers;
    this.#servers = servers;
  }

  entry(provider: Provider): ProviderEntry {
    const entry = this.#providers[provider];
    if (!entry) throw new Failure('model_not_configured', `The provider "${provider}" is not available here.`);
    return entry;
  }

  /** Returns the URL in the form that is stored and compared. Empty text means the provider's default URL, if any. */
  checked(provider: Provider, text: string): string | null {
    const { address } = this.entry(provider);
    if (!address) return null;
    return text.trim() ? checkedUrl(text, address.version) : address.usual;
  }

  /** The URL in the client's environment variable for this provider. */
  given(provider: Provider, variables: ModelVariables): string | null {
    const { address } = this.entry(provider);
    const text = address && variables[address.urlVariable];
    return text ? this.checked(provider, text) : null;
  }

  /**
   * Picks the URL: an explicit choice first, then the client's variable, the default server and the provider's default
   * URL. Returns null when there is none of these, or the provider needs no URL.
   */
  locate(provider: Provider, choice: ServerChoice, variables: ModelVariables): Place | null {
    const entered = choice.url === undefined ? undefined : this.checked(provider, choice.url);
    if (choice.server !== undefined && (entered === undefined || this.#servers.find(choice.server))) {
      const server = this.#servers.get(choice.server, provider);
      if (entered === undefined || entered === server.url) return { provider, url: server.url, server };
      throw new Failure(
        'name_taken',
        `The server "${server.name}" has another address, ${server.url}. Choose another name, or edit that server.`,
      );
    }
    const url =
      entered === undefined
        ? (this.given(provider, variables) ?? this.#servers.defaultOf(provider)?.url ?? this.checked(provider, ''))
        : entered;
    if (url === null) return null;
    return { provider, url, server: choice.server === undefined ? this.#servers.at(provider, url) : null };
  }

  /**
   * Returns the key from the client's environment if it may be sent to this location, and otherwise ''. With a URL
   * variable set, the key goes only to that URL. Without one, it goes to the provider's default URL and to the URL that
   * it is bound to. An unbound key goes to a URL that the user has just entered, or to the only stored server.
   */
  keyFromVariable({ provider, url, server }: Place, variables: ModelVariables, isEntered = false): string {
    const { address } = this.entry(provider);
    const key = address && variables[address.keyVariable];
    if (!key) return '';
    const given = variables[address.urlVariable];
    if (given) return this.isSame(provider, given, url) ? key : '';
    const home = this.#servers.homeOf(key);
    if (url === address.usual || url === home) return key;
    if (isEntered) return home === null || !this.#servers.at(provider, home) ? key : '';
    return home === null && server && this.#servers.isOnly(server) ? key : '';
  }

  /**
   * Binds the key in the client's environment to this location, so that it is later sent to no other server unasked.
   */
  bindVariableKey(place: Place, variables: ModelVariables, isEntered = false): void {
    if (place.url === this.entry(place.provider).address?.usual || (place.server && this.#servers.hasKey(place.server)))
      return;
    const key = this.keyFromVariable(place, variables, isEntered);
    if (key) this.#servers.setHome(key, place.url);
  }

  /** Text that is not a valid URL counts as different. */
  isSame(provider: Provider, text: string, url: string | null): boolean {
    try {
      return this.checked(provider, text) === url;
    } catch {
      return false;
    }
  }

  keySource(place: Place, variables: ModelVariables): 'stored' | 'environment' | 'none' {
    if (place.server && this.#servers.hasKey(place.server)) return 'stored';
    return this.keyFromVariable(place, variables) ? 'environment' : 'none';
  }

  /** Returns false if the provider needs a key and has none. */
  isSetUp(place: Place, variables: ModelVariables): boolean {
    return !this.entry(place.provider).address?.usual || this.keySource(place, variables) !== 'none';
  }

  /** Pairs a location with its key: one that was just typed, else the stored key, else the client's variable. */
  async endpoint(
    provider: Provider,
    place: Place | null,
    variables: ModelVariables,
    entered: { url?: string; key?: string } = {},
  ): Promise<Endpoint> {
    const { label, address } = this.entry(provider);
    if (!address) return { url: '', key: null };
    const { usual, urlVariable, keyVariable } = address;
    if (!place) {
      throw new Failure(
        'model_not_configured',
        `No address is set for ${label}. Enter one in the model settings, or set ${urlVariable}.`,
      );
    }
    const { url, server } = place;
    const stored = entered.key === undefined && server ? await this.#servers.keyOf(server) : null;
    const key = stored ?? checkedKey(entered.key ?? this.keyFromVariable(place, variables, entered.url !== undefined));
    const wouldTake = this.keyFromVariable(place, { [keyVariable]: 'a key', ...variables }, entered.url !== undefined);
    const variable = wouldTake ? keyVariable : `${keyVariable} with ${urlVariable}=${url}`;
    if (usual && !key) {
      throw new Failure(
        'model_not_configured',
        `There is no key for ${label}${url === usual ? '' : ` at ${url}`}. Enter one in the model settings, or set ${variable}.`,
      );
    }
    checkProxyFor(url);
    return { url, key: key || null, keyVariable: variable };
  }
}
