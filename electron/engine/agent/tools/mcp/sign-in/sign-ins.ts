import { randomBytes } from 'node:crypto';
import { Failure } from '../../../../../protocol/failure.ts';
import {
  canSignIn,
  MCP_LIMITS,
  type McpServer,
  type RemoteDefinition,
  type SignInOptions,
  type SignOut,
  type StartedSignIn,
} from '../../../../../protocol/mcp.ts';
import { NEVER_ABORTED, unlessAborted } from '../../../../base/abort.ts';
import { newId } from '../../../../store/database.ts';
import { createDefinitionRedactor, createRedactor } from '../definition.ts';
import type { McpRegistry } from '../registry.ts';
import type { StoredMcpServer } from '../stored-servers.ts';
import { isEncryptedOrLocal } from './addresses.ts';
import { describeOAuthError, describeSignInNeed } from './errors.ts';
import { beginFlow } from './flow.ts';
import { listenForRedirect } from './redirect-listener.ts';
import type { RememberedOptions } from './store.ts';

/** How long the outcome of a sign-in is kept for a client that has not yet asked for it. */
const OUTCOME_KEPT_MS = 60_000;

interface Attempt {
  server: StoredMcpServer;
  ending: AbortController;
  /** Takes the query with which the browser came back, and returns whether it belongs to this attempt. */
  accept(query: URLSearchParams): boolean;
  outcome: Promise<McpServer>;
}

/** What signing in and out does to the sessions with a server. */
export interface ServerSessions {
  closeAll(server: StoredMcpServer): Promise<void>;
  listTools(server: StoredMcpServer, signal: AbortSignal): Promise<void>;
}

interface Request {
  server: StoredMcpServer;
  given: SignInOptions;
  actor: string;
  state: string;
  accept: Attempt['accept'];
  returned: Promise<URLSearchParams>;
  onPage(started: Omit<StartedSignIn, 'signIn'>): void;
  signal: AbortSignal;
}

/** Signs in to remote servers and out of them. Only a client starts a sign-in, and never the agent or a server. */
export class SignIns {
  readonly #registry: McpRegistry;
  readonly #sessions: ServerSessions;
  readonly #attempts = new Map<string, Attempt>();

  constructor(registry: McpRegistry, sessions: ServerSessions) {
    this.#registry = registry;
    this.#sessions = sessions;
  }

  /** Resolves once there is a page to open. The sign-in is given up when `clientGone` aborts. */
  async start(id: string, given: SignInOptions, actor: string, clientGone: AbortSignal): Promise<StartedSignIn> {
    const server = this.#registry.get(id);
    if (!server.remote) throw new Failure('usage', `${server.name} runs in the sandbox, and has no sign-in.`);
    if (!canSignIn(server))
      throw new Failure('usage', `${server.name} has an Authorization header. To sign in, add it again without one.`);
    if (given.clientSecret && !given.clientId) throw new Failure('usage', 'A client secret needs its client ID.');
    await this.#cancelAll(server, 'Another sign-in to this server was started.');

    const [signIn, state, ending] = [newId('i'), randomBytes(32).toString('base64url'), new AbortController()];
    const page = Promise.withResolvers<Omit<StartedSignIn, 'signIn'>>();
    const returned = Promise.withResolvers<URLSearchParams>();
    const accept = (query: URLSearchParams): boolean => {
      if (query.get('state') === state) returned.resolve(query);
      return query.get('state') === state;
    };
    const late = new Failure('stopped', `The sign-in was not finished within ${MCP_LIMITS.signInMinutes} minutes.`);
    const timer = setTimeout(() => ending.abort(late), MCP_LIMITS.signInMinutes * 60_000).unref();
    const signal = AbortSignal.any([ending.signal, clientGone]);
    const request = { server, given, actor, state, accept, signal, returned: returned.promise, onPage: page.resolve };
    const outcome = this.#signIn(request);
    this.#attempts.set(signIn, { server, ending, accept, outcome });
    void outcome.catch(page.reject).finally(() => {
      clearTimeout(timer);
      setTimeout(() => this.#attempts.delete(signIn), OUTCOME_KEPT_MS).unref();
    });
    return { signIn, ...(await page.promise) };
  }

  wait(signIn: string): Promise<McpServer> {
    return this.#getAttempt(signIn).outcome;
  }

  /** Takes the address at which a browser on another computer ended, in place of that browser's own return. */
  returnFrom(signIn: string, address: string): void {
    const query = URL.parse(address.trim())?.searchParams;
    if (query && this.#getAttempt(signIn).accept(query)) return;
    throw new Failure('usage', 'That address is not from this sign-in. Copy all of the one that the browser ends at.');
  }

  cancel(signIn: string): void {
    this.#attempts.get(signIn)?.ending.abort(new Failure('stopped', 'The sign-in was cancelled.'));
  }

  /** Call this when servers have changed. */
  cancelForRemovedServers(): void {
    for (const { server, ending } of this.#attempts.values())
      if (!this.#registry.all().some(({ id }) => id === server.id))
        ending.abort(new Failure('stopped', `${server.name} was changed or removed during the sign-in.`));
  }

  async signOut(id: string, actor: string): Promise<SignOut> {
    const server = this.#registry.get(id);
    await this.#cancelAll(server, 'The sign-in was cancelled by signing out.');
    const tokens = this.#registry.signIns.getTokens(server.revision);
    if (!tokens.exist) return { wasSignedIn: false, revoked: false };
    await this.#sessions.closeAll(server);
    const revoked = await tokens.revoke();
    this.#registry.recordSignIn(server, 'signed out', actor);
    this.#registry.statuses.save(server, null, describeSignInNeed(server.name, 'needed'));
    return { wasSignedIn: true, revoked };
  }

  #getAttempt(signIn: string): Attempt {
    const attempt = this.#attempts.get(signIn);
    if (!attempt) throw new Failure('not_found', 'That sign-in is over. Start it again.');
    return attempt;
  }

  async #cancelAll({ revision }: StoredMcpServer, why: string): Promise<void> {
    const open = [...this.#attempts.values()].filter(({ server }) => server.revision === revision);
    for (const { ending } of open) ending.abort(new Failure('stopped', why));
    await Promise.allSettled(open.map(({ outcome }) => outcome));
  }

  async #signIn(request: Request): Promise<McpServer> {
    const { server, given, actor, signal } = request;
    const registry = this.#registry;
    const stored = await registry.readDefinition(server);
    const definition = stored.definition as RemoteDefinition;
    if (!isEncryptedOrLocal(new URL(definition.url)))
      throw new Failure('usage', `${server.name} has an http:// address, so a token would travel unencrypted.`);
    const earlier = (await registry.signIns.readOptions(server.revision)) ?? definition.oauth;
    // A new client takes over neither the secret of the earlier one nor its sign-in service.
    const options = { ...earlier, ...(given.clientId && { clientSecret: undefined, issuer: undefined }), ...given };
    await this.#getTokens(request, definition, options).catch((error) => {
      signal.throwIfAborted();
      const redact = (text: string): string =>
        createDefinitionRedactor(stored)(createRedactor([options.clientSecret ?? ''])(text));
      const [code, why] =
        error instanceof Failure
          ? [error.code, error.message]
          : (['server_failed', describeOAuthError(error, redact)] as const);
      throw new Failure(code, `Signing in to ${server.name} failed. ${why}`);
    });
    // The open sessions and the list of tools may be those of another account.
    await this.#sessions.closeAll(server);
    registry.recordSignIn(server, 'signed in', actor);
    await this.#sessions.listTools(server, NEVER_ABORTED);
    return registry.view(registry.get(server.id));
  }

  /** The listener exists only while this runs. */
  async #getTokens(request: Request, definition: RemoteDefinition, options: RememberedOptions): Promise<void> {
    const { server, state, signal } = request;
    const { clientId, clientSecret, issuer, redirect, scope } = options;
    const store = this.#registry.signIns;
    const tokens = store.getTokens(server.revision);
    using listener = await listenForRedirect(redirect, store.ownPorts, request.accept);
    const flow = await beginFlow({
      ...{ definition, state, scope, signal },
      redirect: listener.address,
      client: clientId ? { client_id: clientId, client_secret: clientSecret, issuer } : undefined,
      earlierScope: request.given.scope ? undefined : await tokens.readScope(),
      network: store.getNetwork(),
    });
    request.onPage({ url: flow.page.href, redirect: listener.address });
    const granted = await flow.exchange(await unlessAborted(request.returned, signal));
    signal.throwIfAborted();
    if (granted.source.client.client_id === clientId || (!clientId && (redirect || scope)))
      await store.saveOptions(server.revision, { ...options, issuer: granted.source.issuer });
    await tokens.save(granted.source, granted.tokens, signal);
  }
}
