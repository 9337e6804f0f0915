import {
  auth,
  computeScopeUnion,
  exchangeAuthorization,
  extractWWWAuthenticateParams,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type OAuthTokens,
  RegistrationRejectedError,
  type StoredOAuthClientInformation,
} from '@modelcontextprotocol/client';
import { Failure } from '../../../../../protocol/failure.ts';
import type { RemoteDefinition } from '../../../../../protocol/mcp.ts';
import { quoteUntrusted } from '../../../../gate/verdict/wording.ts';
import { checkSignInAddress, createSignInFetch, type HostNetwork } from './addresses.ts';
import type { TokenSource } from './tokens.ts';

const MAX_PAGE_ADDRESS_LENGTH = 8000;

export interface FlowOptions {
  definition: RemoteDefinition;
  redirect: string;
  state: string;
  /** The client that the user has registered. Without one, Guesthouse registers itself for this sign-in. */
  client: StoredOAuthClientInformation | undefined;
  /** The scopes that the user has named, which replace those that the server asks for. */
  scope: string | undefined;
  /** The scopes of the last sign-in, and those that the server has asked for since. */
  earlierScope: string | undefined;
  network: HostNetwork;
  signal: AbortSignal;
}

export interface Flow {
  /** The page on which the user signs in. */
  page: URL;
  /** Trades the query with which the browser came back for tokens. The caller has checked its `state`. */
  exchange(query: URLSearchParams): Promise<{ source: TokenSource; tokens: OAuthTokens }>;
}

/** Makes a request without a token. A server's refusal says where its metadata is, and which scopes it wants. */
async function readChallenge({
  definition: { type, url, headers: own },
  network,
  signal,
}: FlowOptions): Promise<{ resourceMetadataUrl?: URL; scope?: string }> {
  const headers = new Headers(own);
  headers.set('accept', 'application/json, text/event-stream');
  headers.set('content-type', 'application/json');
  const ping = { method: 'POST', body: JSON.stringify({ jsonrpc: '2.0', id: 0, method: 'ping' }) };
  const response = await createSignInFetch(
    new URL(url),
    network,
    signal,
  )(url, { headers, ...(type === 'http' && ping) });
  await response.body?.cancel();
  const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(response);
  return { resourceMetadataUrl, scope };
}

/** Runs the SDK's discovery and registration, up to the point where the user's browser takes over. */
export async function beginFlow(options: FlowOptions): Promise<Flow> {
  const { definition, redirect, state, network, signal } = options;
  const server = new URL(definition.url);
  const fetchFn = createSignInFetch(server, network, signal);
  const challenge = await readChallenge(options);
  const found: { discovery?: OAuthDiscoveryState; resource?: string; verifier?: string; page?: URL } = {};
  let { client } = options;
  const provider: OAuthClientProvider = {
    redirectUrl: redirect,
    clientMetadata: {
      client_name: 'Guesthouse',
      redirect_uris: [redirect],
      grant_types: ['authorization_code', 'refresh_token'],
      response_types: ['code'],
      token_endpoint_auth_method: 'none',
    },
    sdkLogger: {},
    state: () => state,
    clientInformation: () => client,
    saveClientInformation: (information) => {
      client = information;
    },
    saveDiscoveryState: (discovery) => void Object.assign(found, { discovery }),
    saveResourceUrl: (resource) => void Object.assign(found, { resource }),
    saveCodeVerifier: (verifier) => void Object.assign(found, { verifier }),
    redirectToAuthorization: (page) => void Object.assign(found, { page }),
    // The SDK is given no tokens, so it always ends at the page. `exchange` below does the rest.
    tokens: () => undefined,
    saveTokens: () => {},
    codeVerifier: () => found.verifier ?? '',
  };
  const scope = computeScopeUnion(options.scope ?? challenge.scope, options.earlierScope);
  await auth(provider, { serverUrl: server, ...challenge, scope, fetchFn }).catch((error) => {
    const { discovery } = found;
    const metadata = discovery?.authorizationServerMetadata;
    const isRejected = error instanceof RegistrationRejectedError;
    if (isRejected && !metadata)
      throw new Failure('server_failed', 'It offers no sign-in. If it takes a token, add it with that in a header.');
    if (isRejected || /dynamic client registration/.test(error.message))
      throw new Failure(
        'client_id_needed',
        `Its sign-in service does not let Guesthouse register itself${isRejected ? ` (HTTP ${error.status})` : ''}. Register an app with the service, and give its client ID.`,
      );
    throw error;
  });

  const { discovery, resource, verifier, page } = found as Required<typeof found>;
  const { authorizationServerUrl: issuer, authorizationServerMetadata: metadata } = discovery;
  const registered = client as StoredOAuthClientInformation;
  const source: TokenSource = {
    origin: server.origin,
    issuer: metadata?.issuer ?? issuer,
    tokenEndpoint: metadata?.token_endpoint ?? new URL('/token', issuer).href,
    revocationEndpoint: (metadata as { revocation_endpoint?: string } | undefined)?.revocation_endpoint,
    authMethods: metadata?.token_endpoint_auth_methods_supported,
    resource,
    client: {
      client_id: registered.client_id,
      client_secret: registered.client_secret,
      ...('token_endpoint_auth_method' in registered && {
        token_endpoint_auth_method: registered.token_endpoint_auth_method,
      }),
    },
  };
  // The token's address is checked now too, so that nobody signs in for nothing.
  for (const address of [page, source.tokenEndpoint]) await checkSignInAddress(address, server, network);
  if (page.href.length > MAX_PAGE_ADDRESS_LENGTH) throw new Error('The address of its sign-in page is too long.');

  async function exchange(query: URLSearchParams): ReturnType<Flow['exchange']> {
    const authorizationCode = query.get('code');
    if (!authorizationCode) throw new Error(`It was not granted (${quoteUntrusted(query.get('error') ?? 'no code')}).`);
    const tokens = await exchangeAuthorization(issuer, {
      ...{ metadata, authorizationCode, resource, fetchFn },
      clientInformation: source.client,
      iss: query.get('iss') ?? undefined,
      codeVerifier: verifier,
      redirectUri: redirect,
    });
    return { source, tokens: { ...tokens, scope: tokens.scope ?? page.searchParams.get('scope') ?? undefined } };
  }
  return { page, exchange };
}
