import { Failure } from '../../protocol/failure.ts';
import type { ModelVariables, Provider, ServerChoice } from '../../protocol/models.ts';
import { checkProxyFor } from '../network/environment.ts';
import { checkedKey, checkedUrl } from './keys.ts';
import type { ModelServers, StoredServer } from './model-servers.ts';
import type { ProviderTable } from './providers/all.ts';
import type { Endpoint, ProviderEntry } from './providers/provider.ts';

/** An address of one provider's format, with the stored server that has it, if one does. */
export interface Place {
  provider: Provider;
  url: string;
  server: StoredServer | null;
}

/** Works out which address a choice stands for, and which key may be sent there. */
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

  /** In the one spelling that is stored and compared. An empty text is the usual address, if the provider has one. */
  checked(provider: Provider, text: string): string | null {
    const { address } = this.entry(provider);
    if (!address) return null;
    return text.trim() ? checkedUrl(text, address.version) : address.usual;
  }

  /** The address in a client's variable. */
  given(provider: Provider, variables: ModelVariables): string | null {
    const { address } = this.entry(provider);
    const text = address && variables[address.urlVariable];
    return text ? this.checked(provider, text) : null;
  }

  /**
   * What was chosen goes first, then a client's variable, the default server and the provider's usual address. Null
   * when there is none of these, and for a provider that needs no address.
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
   * A client's key goes to the address in its companion variable. Without one it goes to the provider's own address, and
   * to the one that it has been used with. A new key goes to the address that `isEntered`, or to the only stored server.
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

  /** Notes that a client's key belongs to this place, if it would be sent there. It then goes to no other unasked. */
  bindVariableKey(place: Place, variables: ModelVariables, isEntered = false): void {
    if (place.url === this.entry(place.provider).address?.usual || (place.server && this.#servers.hasKey(place.server)))
      return;
    const key = this.keyFromVariable(place, variables, isEntered);
    if (key) this.#servers.setHome(key, place.url);
  }

  /** False also for a text that is no address. */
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

  /** False for a provider that needs a key and has none. */
  isSetUp(place: Place, variables: ModelVariables): boolean {
    return !this.entry(place.provider).address?.usual || this.keySource(place, variables) !== 'none';
  }

  /** A key that was just typed goes first, then the stored one, then the client's. */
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
