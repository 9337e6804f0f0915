import { Failure } from '../../../protocol/failure.ts';
import type { ModelVariables, Provider, ServerChoice } from '../../../protocol/models.ts';
import { assertProxyUsable } from '../../network/settings/host-proxy.ts';
import { parseApiKey, parseServerUrl, parseWorkspaceId } from './keys.ts';
import type { ModelServers, StoredModelServer } from './model-servers.ts';
import type { ProviderTable } from './providers/all.ts';
import type { Endpoint, ProviderEntry } from './providers/provider.ts';

/** Where a provider's requests go: a URL, and the stored server that has that URL, if there is one. */
export interface ServerLocation {
  provider: Provider;
  url: string;
  server: StoredModelServer | null;
}

/** Works out which URL the user's choice of server stands for, and which API key may be sent there. */
export class AddressResolver {
  readonly #providers: ProviderTable;
  readonly #servers: ModelServers;

  constructor(providers: ProviderTable, servers: ModelServers) {
    this.#providers = providers;
    this.#servers = servers;
  }

  getProvider(provider: Provider): ProviderEntry {
    const entry = this.#providers[provider];
    if (!entry) throw new Failure('model_not_configured', `The provider "${provider}" is not available here.`);
    return entry;
  }

  /** Returns the URL in the form that is stored and compared. Empty text means the provider's default URL, if any. */
  normalizeUrl(provider: Provider, text: string): string | null {
    const { address } = this.getProvider(provider);
    if (!address) return null;
    return text.trim() ? parseServerUrl(text, address.version) : address.defaultUrl;
  }

  /** The URL in the client's environment variable for this provider. */
  urlFromVariable(provider: Provider, variables: ModelVariables): string | null {
    const { address } = this.getProvider(provider);
    const text = address && variables[address.urlVariable];
    return text ? this.normalizeUrl(provider, text) : null;
  }

  /**
   * Picks the URL: an explicit choice first, then the client's variable, the default server and the provider's default
   * URL. Returns null when there is none of these, or the provider needs no URL.
   */
  locate(provider: Provider, choice: ServerChoice, variables: ModelVariables): ServerLocation | null {
    const entered = choice.url === undefined ? undefined : this.normalizeUrl(provider, choice.url);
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
        ? (this.urlFromVariable(provider, variables) ??
          this.#servers.findDefault(provider)?.url ??
          this.normalizeUrl(provider, ''))
        : entered;
    if (url === null) return null;
    return { provider, url, server: choice.server === undefined ? this.#servers.findByUrl(provider, url) : null };
  }

  /**
   * Returns the key from the client's environment if it may be sent to this location, and otherwise ''. With a URL
   * variable set, the key goes only to that URL. Without one, it goes to the provider's default URL and to the URL that
   * it is bound to. An unbound key goes to a URL that the user has just entered, or to the only stored server.
   */
  keyFromVariable({ provider, url, server }: ServerLocation, variables: ModelVariables, isEntered = false): string {
    const { address } = this.getProvider(provider);
    const key = address && variables[address.keyVariable];
    if (!key) return '';
    const given = variables[address.urlVariable];
    if (given) return this.isSameUrl(provider, given, url) ? key : '';
    const boundUrl = this.#servers.findUrlOfKey(key);
    if (url === address.defaultUrl || url === boundUrl) return key;
    if (isEntered) return boundUrl === null || !this.#servers.findByUrl(provider, boundUrl) ? key : '';
    return boundUrl === null && server && this.#servers.isOnly(server) ? key : '';
  }

  /** Returns the workspace id in the client's environment, if that environment is meant for this location. */
  workspaceFromVariable(location: ServerLocation, variables: ModelVariables): string {
    const { provider, url } = location;
    if (provider !== 'anthropic') return '';
    const isMeant =
      this.isSameUrl(provider, variables.ANTHROPIC_BASE_URL ?? '', url) || this.keyFromVariable(location, variables);
    return (isMeant && variables.ANTHROPIC_WORKSPACE_ID) || '';
  }

  /**
   * Binds the key in the client's environment to this location, so that it is later sent to no other server unasked.
   */
  bindVariableKey(location: ServerLocation, variables: ModelVariables, isEntered = false): void {
    if (
      location.url === this.getProvider(location.provider).address?.defaultUrl ||
      (location.server && this.#servers.hasKey(location.server))
    )
      return;
    const key = this.keyFromVariable(location, variables, isEntered);
    if (key) this.#servers.bindKeyToUrl(key, location.url);
  }

  /** Text that is not a valid URL counts as different. */
  isSameUrl(provider: Provider, text: string, url: string | null): boolean {
    try {
      return this.normalizeUrl(provider, text) === url;
    } catch {
      return false;
    }
  }

  keySource(location: ServerLocation, variables: ModelVariables): 'stored' | 'environment' | 'none' {
    if (location.server && this.#servers.hasKey(location.server)) return 'stored';
    return this.keyFromVariable(location, variables) ? 'environment' : 'none';
  }

  /** Returns false if the provider needs a key and has none. */
  isSetUp(location: ServerLocation, variables: ModelVariables): boolean {
    return !this.getProvider(location.provider).address?.defaultUrl || this.keySource(location, variables) !== 'none';
  }

  /** Pairs a location with its key: one that was just typed, else the stored key, else the client's variable. */
  async resolveEndpoint(
    provider: Provider,
    location: ServerLocation | null,
    variables: ModelVariables,
    entered: { url?: string; key?: string; workspace?: string } = {},
  ): Promise<Endpoint> {
    const { label, address } = this.getProvider(provider);
    if (!address) return { url: '', key: null };
    const { defaultUrl, urlVariable, keyVariable } = address;
    if (!location) {
      throw new Failure(
        'model_not_configured',
        `No address is set for ${label}. Enter one in the model settings, or set ${urlVariable}.`,
      );
    }
    const { url, server } = location;
    const stored = entered.key === undefined && server ? await this.#servers.readKey(server) : null;
    const key =
      stored ?? parseApiKey(entered.key ?? this.keyFromVariable(location, variables, entered.url !== undefined));
    const wouldTake = this.keyFromVariable(
      location,
      { [keyVariable]: 'a key', ...variables },
      entered.url !== undefined,
    );
    const variable = wouldTake ? keyVariable : `${keyVariable} with ${urlVariable}=${url}`;
    if (defaultUrl && !key) {
      throw new Failure(
        'model_not_configured',
        `There is no key for ${label}${url === defaultUrl ? '' : ` at ${url}`}. Enter one in the model settings, or set ${variable}.`,
      );
    }
    assertProxyUsable(url);
    const given = (entered.workspace ?? server?.workspace) || this.workspaceFromVariable(location, variables);
    return { url, key: key || null, keyVariable: variable, workspace: parseWorkspaceId(provider, given) ?? undefined };
  }
}
