import {
  type AuthorizationServerMetadata,
  computeScopeUnion,
  extractWWWAuthenticateParams,
  type FetchLike,
  type OAuthClientInformationMixed,
  OAuthError,
  type OAuthTokens,
  refreshAuthorization,
  selectClientAuthMethod,
} from '@modelcontextprotocol/client';
import pLimit from 'p-limit';
import { getErrorMessage } from '../../../../../protocol/failure.ts';
import { NEVER_ABORTED } from '../../../../base/abort.ts';
import { getOrCreate } from '../../../../base/collections.ts';
import type { Secrets } from '../../../../store/secrets/secrets.ts';
import { createRedactor } from '../definition.ts';
import { createSignInFetch, type HostNetwork } from './addresses.ts';
import { describeOAuthError, describeSignInNeed, SignInError } from './errors.ts';

/** A token is renewed this long before it expires, or half way through its life if that is later. */
const RENEW_EARLY_MS = 60_000;
const REVOKE_TIMEOUT_MS = 5000;
const MAX_REMEMBERED_SECRETS = 16;
const MAX_SCOPE_LENGTH = 1000;
/** After these answers, the same refresh token will never work again. */
const FINAL_ERRORS = ['invalid_grant', 'invalid_client', 'unauthorized_client', 'invalid_token', 'access_denied'];

/** Where a sign-in's tokens come from. It is fixed at the sign-in, so later metadata cannot redirect a refresh token. */
export interface TokenSource {
  /** The MCP server's origin. */
  origin: string;
  issuer: string;
  tokenEndpoint: string;
  revocationEndpoint?: string;
  authMethods?: string[];
  resource?: string;
  client: OAuthClientInformationMixed;
}

/** A sign-in, as it is stored in the keychain. */
interface StoredSignIn extends TokenSource {
  access: string;
  refresh?: string;
  renewAt?: number;
  /** The scopes that were granted, and those that the server has asked for since. */
  scope?: string;
}

function toStoredTokens(tokens: OAuthTokens): Pick<StoredSignIn, 'access' | 'refresh' | 'renewAt'> {
  // Such a token cannot go in a header, and the error that said so would quote it.
  if (!/^[\x21-\x7e]+$/.test(tokens.access_token)) throw new SyntaxError('The token is not valid.');
  if (tokens.token_type.toLowerCase() === 'dpop') throw new Error('It gave a DPoP token, which is not supported.');
  const life = (tokens.expires_in ?? 0) * 1000;
  const renewAt = life > 0 ? Date.now() + Math.max(life / 2, life - RENEW_EARLY_MS) : undefined;
  return { access: tokens.access_token, refresh: tokens.refresh_token, renewAt };
}

/** The tokens of one remote server, which all tasks share. They leave this class only in a request's header. */
export class ServerTokens {
  readonly #secrets: Secrets;
  readonly #secretName: string;
  readonly #getNetwork: () => HostNetwork;
  /** Changes are made one at a time, so that a late refresh cannot bring back a sign-in that has been forgotten. */
  readonly #queue = pLimit(1);
  /** The refreshes that are under way, by the access token that they replace. */
  readonly #renewals = new Map<string, Promise<StoredSignIn | null>>();
  /** Refreshed tokens that the keychain did not take. The earlier refresh token may be spent, so these are used. */
  #unsaved: StoredSignIn | null = null;
  #remembered: string[] = [];
  #redact = createRedactor([]);

  constructor(secrets: Secrets, revision: string, getNetwork: () => HostNetwork) {
    this.#secrets = secrets;
    this.#secretName = `mcp-tokens/${revision}`;
    this.#getNetwork = getNetwork;
  }

  /** Never waits for the keychain. */
  get exist(): boolean {
    return this.#secrets.has(this.#secretName);
  }

  /** Hides the current and the recent tokens in a text. */
  redact(text: string): string {
    return this.#redact(text);
  }

  async readScope(): Promise<string | undefined> {
    return (await this.#read())?.scope;
  }

  /** Stores a new sign-in, unless the signal has aborted by the time that its turn comes. */
  save(source: TokenSource, tokens: OAuthTokens, signal: AbortSignal): Promise<void> {
    return this.#queue(() => {
      signal.throwIfAborted();
      return this.#write({ ...source, ...toStoredTokens(tokens), scope: tokens.scope });
    });
  }

  forget(): Promise<void> {
    return this.#queue(() => this.#write(null));
  }

  /** Forgets the tokens, and returns whether the sign-in service confirmed that it has revoked them too. */
  async revoke(): Promise<boolean> {
    const last = await this.#queue(async () => {
      const signIn = await this.#read().catch(() => null);
      await this.#write(null);
      return signIn;
    });
    return last ? this.#requestRevocation(last).catch(() => false) : false;
  }

  /**
   * Makes a request with the access token, if there is one. A request that is answered with 401 had no effect, so it is
   * made once more with a refreshed token. Throws a `SignInError` if the server takes no token that we can get.
   */
  async authorize(server: string, send: (token: string | undefined) => Promise<Response>): Promise<Response> {
    let signIn = await this.#read().catch((error) => {
      throw new SignInError(getErrorMessage(error));
    });
    this.#retrySave();
    if (signIn?.refresh && Date.now() >= (signIn.renewAt ?? Infinity))
      signIn = await this.#renew(signIn.access).catch(() => signIn);
    let response = await send(signIn?.access);
    if (response.status === 401 && signIn) {
      const refused = signIn.access;
      await response.body?.cancel();
      signIn = await this.#renew(refused);
      if (signIn && signIn.access !== refused) response = await send(signIn.access);
    }
    const { error, scope } = extractWWWAuthenticateParams(response);
    const lacksScope = response.status === 403 && error === 'insufficient_scope';
    // A server that sends no challenge more likely wants a key in a header than a sign-in.
    const wantsSignIn = response.status === 401 && (signIn !== null || response.headers.has('www-authenticate'));
    if (!wantsSignIn && !lacksScope) return response;
    await response.body?.cancel();
    if (lacksScope) await this.#addWantedScope(scope);
    throw new SignInError(describeSignInNeed(server, !signIn ? 'needed' : lacksScope ? 'scope' : 'lapsed'));
  }

  /** No request waits for this, since a locked keychain may take long to refuse. */
  #retrySave(): void {
    if (!this.#unsaved || this.#queue.activeCount + this.#queue.pendingCount > 0) return;
    this.#queue(() => this.#unsaved && this.#write(this.#unsaved)).catch(() => {});
  }

  /** Calls that race share one refresh, since many services accept each refresh token only once. */
  #renew(stale: string): Promise<StoredSignIn | null> {
    return getOrCreate(this.#renewals, stale, () =>
      this.#queue(async () => {
        const signIn = await this.#read();
        if (signIn?.access !== stale || !signIn.refresh) return signIn;
        const renewed = await this.#refresh(signIn, signIn.refresh);
        await this.#write(renewed).catch(() => {
          this.#unsaved = renewed;
        });
        return renewed;
      }).finally(() => this.#renewals.delete(stale)),
    );
  }

  /** A final refusal drops the refresh token. Any other failure keeps it, so that an outage costs no sign-in. */
  async #refresh(signIn: StoredSignIn, refreshToken: string): Promise<StoredSignIn> {
    const metadata = {
      token_endpoint: signIn.tokenEndpoint,
      token_endpoint_auth_methods_supported: signIn.authMethods,
    };
    try {
      const tokens = await refreshAuthorization(signIn.issuer, {
        metadata: metadata as AuthorizationServerMetadata,
        clientInformation: signIn.client,
        refreshToken,
        resource: signIn.resource,
        fetchFn: this.#createFetch(signIn, NEVER_ABORTED),
      });
      return { ...signIn, ...toStoredTokens(tokens) };
    } catch (error) {
      if (error instanceof OAuthError && FINAL_ERRORS.includes(error.code)) return { ...signIn, refresh: undefined };
      const why = describeOAuthError(error, this.#redact);
      throw new SignInError(`Its sign-in could not be renewed. ${why} Try again later, or sign out and in again.`);
    }
  }

  /** The next sign-in asks for this scope too. */
  #addWantedScope(wanted = ''): Promise<void> {
    return this.#queue(async () => {
      const signIn = await this.#read();
      const scope = computeScopeUnion(signIn?.scope, wanted) ?? '';
      if (signIn && scope !== signIn.scope && scope.length <= MAX_SCOPE_LENGTH) await this.#write({ ...signIn, scope });
    });
  }

  /** The SDK has no client for revocation (RFC 7009). */
  async #requestRevocation(signIn: StoredSignIn): Promise<boolean> {
    const { revocationEndpoint, client, authMethods = [], access, refresh } = signIn;
    if (!revocationEndpoint) return false;
    const { client_id, client_secret = '' } = client;
    const method = selectClientAuthMethod(client, authMethods);
    const isBasic = method === 'client_secret_basic';
    const headers = new Headers(isBasic ? { authorization: `Basic ${btoa(`${client_id}:${client_secret}`)}` } : {});
    const identity = isBasic ? {} : { client_id, ...(method === 'client_secret_post' && { client_secret }) };
    const post = this.#createFetch(signIn, AbortSignal.timeout(REVOKE_TIMEOUT_MS));
    const answers = [refresh ?? [], access].flat().map(async (token) => {
      const body = new URLSearchParams(Object.entries({ token, ...identity }));
      const response = await post(revocationEndpoint, { method: 'POST', headers, body });
      await response.body?.cancel();
      return response.ok;
    });
    return (await Promise.all(answers)).every(Boolean);
  }

  #createFetch({ origin }: TokenSource, signal: AbortSignal): FetchLike {
    return createSignInFetch(new URL(origin), this.#getNetwork(), signal);
  }

  async #read(): Promise<StoredSignIn | null> {
    const signIn: StoredSignIn | null =
      this.#unsaved ?? JSON.parse((await this.#secrets.get(this.#secretName)) ?? 'null');
    this.#remember(signIn);
    return signIn;
  }

  async #write(signIn: StoredSignIn | null): Promise<void> {
    this.#remember(signIn);
    await this.#secrets.set(this.#secretName, signIn ? JSON.stringify(signIn) : '');
    this.#unsaved = null;
  }

  #remember(signIn: StoredSignIn | null): void {
    const current = [signIn?.access, signIn?.refresh, signIn?.client.client_secret].flatMap((text) => text ?? []);
    if (current.every((text) => this.#remembered.includes(text))) return;
    this.#remembered = [...new Set([...current, ...this.#remembered])].slice(0, MAX_REMEMBERED_SECRETS);
    this.#redact = createRedactor(this.#remembered);
  }
}
