import {
  Client,
  type GetPromptResult,
  type RequestOptions,
  SdkError,
  SdkErrorCode,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
} from '@modelcontextprotocol/client';
import manifest from '../../../../../package.json' with { type: 'json' };
import { Failure } from '../../../../protocol/failure.ts';
import { MCP_LIMITS, type ServerDefinition } from '../../../../protocol/mcp.ts';
import { settlesWithin, unlessAborted } from '../../../base/abort.ts';
import { isObject } from '../../../base/json.ts';
import type { ActionOutcome } from '../../../gate/gate.ts';
import type { ToolContext } from '../tool.ts';
import { isTooDeep } from '../validate.ts';
import { buildCatalog, buildResourceTools, type McpTool, type ToolCatalog } from './catalog.ts';
import { createDefinitionRedactor, createRedactor, getSecretPlan, type StoredDefinition } from './definition.ts';
import { describeMcpError, getHttpStatus, isRefusal } from './errors.ts';
import { createHttpTransport } from './http-transport.ts';
import { type McpPrompt, parsePrompts } from './prompt-catalog.ts';
import { listAll, requestResources } from './resources.ts';
import { toOutcome, truncateResult } from './result.ts';
import { SandboxTransport } from './sandbox-transport.ts';
import { sanitizeText } from './schema.ts';
import { isSignInNeed, SignInError } from './sign-in/errors.ts';
import type { ServerTokens } from './sign-in/tokens.ts';
import { TrafficLimiter } from './traffic-limiter.ts';

/** This is well below the time after which an idle sandbox is stopped. */
const IDLE_MS = 300_000;
const TERMINATE_TIMEOUT_MS = 2000;
const PROMPT_LIST_TIMEOUT_MS = 10_000;
const PROMPT_TIMEOUT_SECONDS = 60;
const MAX_PROBLEM_LENGTH = 600;

export interface SessionOptions {
  name: string;
  open(): Promise<{ stored: StoredDefinition; definition: ServerDefinition }>;
  /** Set only for a server that runs in the sandbox. */
  toolContext: ToolContext | null;
  /** Set only for a remote server that may use a sign-in. */
  tokens: ServerTokens | null;
  onCatalog(catalog: ToolCatalog): void;
  onProblem(problem: string): void;
}

/** One connection to one MCP server. Nothing that the server does makes a method throw, except `getPrompt`. */
export class McpSession {
  /** Resolves once the server has listed its tools, or the session has ended. */
  readonly started: Promise<void>;
  catalog: ToolCatalog | null = null;
  /** Why the session ended. */
  problem: string | null = null;
  /** Whether the server has announced that its tools or prompts have changed. */
  isStale = false;
  readonly #options: SessionOptions;
  readonly #ending = new AbortController();
  readonly #limiter = new TrafficLimiter((why) => void this.#fail(why));
  #redact = (text: string): string => text;
  #redactResult = this.#redact;
  /** This is null until the prompts have been listed, and again once they have changed. */
  #prompts: McpPrompt[] | null = null;
  /** The SSE transport replaces the errors of its fetch with its own, so the latest of these is kept here. */
  #signInError: SignInError | null = null;
  #timeoutSeconds: number = MCP_LIMITS.silentSeconds;
  #connection: { client: Client; transport: Transport } | null = null;
  #schemas = new Map<unknown, unknown>();
  #closing: Promise<void> | null = null;
  #idleTimer: NodeJS.Timeout | undefined;
  #runningCalls = 0;

  constructor(options: SessionOptions) {
    this.#options = options;
    this.started = this.#start();
  }

  get isOpen(): boolean {
    return !this.#ending.signal.aborted;
  }

  get isIdle(): boolean {
    return this.catalog !== null && this.#runningCalls === 0;
  }

  /** Lists the server's tools again. An idle session that fails to answer is closed, since a new session may work. */
  async refresh(): Promise<void> {
    await this.#withStartTimeout(() => this.#listTools()).catch(() => (this.isIdle ? this.close() : null));
  }

  async call(
    { own, resourceRequest }: McpTool,
    args: Record<string, unknown>,
    signal: AbortSignal,
    onProgress: (text: string) => void,
  ): Promise<ActionOutcome> {
    const { name, toolContext } = this.#options;
    if (!this.#connection || !this.isOpen) return { state: 'failed', output: `Not run. ${this.problem}` };
    this.#runningCalls++;
    this.#limiter.reset();
    try {
      const { client } = this.#connection;
      const options: RequestOptions = {
        signal,
        timeout: this.#timeoutSeconds * 1000,
        resetTimeoutOnProgress: true,
        maxTotalTimeout: MCP_LIMITS.callSeconds * 1000,
        onprogress: ({ progress, total, message }) =>
          onProgress(this.#sanitize(`[${progress}${total ? ` of ${total}` : ''}] ${message ?? ''}`)),
      };
      // The output schema is left out, since the SDK would compile it and run it in the engine.
      const inputSchema = (this.#schemas.get(own) ?? { type: 'object' }) as Tool['inputSchema'];
      const result = resourceRequest
        ? await requestResources(client, resourceRequest, args, this.#redactResult, options)
        : await client.callTool(
            { name: own, arguments: args },
            { ...options, toolDefinition: { name: own, inputSchema } },
          );
      return toOutcome(result, this.#redactResult);
    } catch (error) {
      if (signal.aborted) {
        if (toolContext) await this.close();
        const ending = toolContext
          ? 'The server was ended.'
          : 'The server was asked to cancel it, but it may have taken effect.';
        return { state: 'stopped', output: `[Stopped before it finished. ${ending}]` };
      }
      const why = describeMcpError(error, this.#timeoutSeconds);
      if (isSignInNeed(why)) this.#options.onProblem(why);
      if (this.isOpen && isRefusal(error))
        return {
          state: 'failed',
          output: truncateResult(this.#redact(`The call to the MCP server "${name}" failed. ${why}`)),
        };
      // Other calls to a remote server may still be answered, so its session stays. A server in the sandbox is ended.
      if (toolContext || this.#runningCalls === 1) await this.#fail(why);
      const output = `Outcome unknown: the MCP server "${name}" failed during this call, which was not made again.`;
      return { state: 'unknown', output: `${output} ${this.problem ?? this.#sanitize(why)}` };
    } finally {
      this.#runningCalls--;
      this.#idleTimer?.refresh();
    }
  }

  /** Fetches one of the server's prompts. The caller passes its text through `redactResult`. */
  async getPrompt(own: string, args: Record<string, string>): Promise<GetPromptResult> {
    const failure = (why: string | null): Failure =>
      new Failure('server_failed', `The MCP server "${this.#options.name}" did not give the prompt. ${why}`);
    if (!this.#connection || !this.isOpen) throw failure(this.problem);
    this.#runningCalls++;
    this.#limiter.reset();
    try {
      const options = { timeout: PROMPT_TIMEOUT_SECONDS * 1000 };
      return await this.#connection.client.getPrompt({ name: own, arguments: args }, options);
    } catch (error) {
      throw failure(this.#sanitize(describeMcpError(error, PROMPT_TIMEOUT_SECONDS)));
    } finally {
      this.#runningCalls--;
      this.#idleTimer?.refresh();
    }
  }

  redactResult(text: string): string {
    return this.#redactResult(text);
  }

  close(): Promise<void> {
    if (this.isOpen) {
      this.problem ??= 'Guesthouse closed the connection to it.';
      this.#ending.abort();
      clearInterval(this.#idleTimer);
      this.#closing = this.#disconnect();
    }
    return this.#closing ?? Promise.resolve();
  }

  #sanitize(text: string): string {
    return sanitizeText(this.#redact(text), MAX_PROBLEM_LENGTH).trim();
  }

  #fail(why: string): Promise<void> {
    if (!this.isOpen) return this.close();
    const transport = this.#connection?.transport;
    const { ending = null, errors = '' } = transport instanceof SandboxTransport ? transport : {};
    const words = this.#sanitize(this.#redact(errors).slice(-MAX_PROBLEM_LENGTH));
    this.problem = this.#sanitize(ending ?? why) + (words && ` Its last words:\n${words}`);
    this.#options.onProblem(this.problem);
    return this.close();
  }

  async #disconnect(): Promise<void> {
    const transport = this.#connection?.transport;
    if (transport instanceof StreamableHTTPClientTransport)
      await settlesWithin(transport.terminateSession(), TERMINATE_TIMEOUT_MS);
    await transport?.close().catch(() => {});
  }

  get #startSeconds(): number {
    return this.#options.toolContext ? this.#timeoutSeconds : Math.min(this.#timeoutSeconds, MCP_LIMITS.connectSeconds);
  }

  async #withStartTimeout(work: () => Promise<void>): Promise<void> {
    this.#limiter.reset();
    const working = unlessAborted(work(), this.#ending.signal);
    if (!(await settlesWithin(working, this.#startSeconds * 1000)))
      throw new SdkError(SdkErrorCode.RequestTimeout, 'Timed out');
    await working;
  }

  async #start(): Promise<void> {
    try {
      const { stored, definition } = await this.#options.open();
      const redactDefinition = createDefinitionRedactor(stored);
      this.#redact = (text) => redactDefinition(this.#options.tokens?.redact(text) ?? text);
      // Most variables of a server in the sandbox are not secret, and redacting them would corrupt its results.
      const plan = getSecretPlan(stored);
      this.#redactResult = plan ? createRedactor(plan.secrets.map(({ text }) => text)) : this.#redact;
      this.#timeoutSeconds = stored.definition.timeout ?? this.#timeoutSeconds;
      await this.#withStartTimeout(() => this.#connect(definition).then(() => this.#listTools()));
      if (this.isOpen) this.#idleTimer = setInterval(() => this.isIdle && void this.close(), IDLE_MS).unref();
    } catch (error) {
      await this.#fail(describeMcpError(this.#signInError ?? error, this.#startSeconds));
    }
  }

  /**
   * Tries the handshake that most servers know, then the newer protocol without one, and then the older SSE transport.
   */
  async #connect(definition: ServerDefinition): Promise<void> {
    const { name, toolContext } = this.#options;
    const open = (kind: 'http' | 'sse'): Transport =>
      definition.type === 'stdio'
        ? new SandboxTransport(name, definition, toolContext as ToolContext, this.#limiter)
        : createHttpTransport(definition, kind, this.#limiter, (send) => this.#authorize(send));
    const ways = [
      ...(definition.type === 'sse'
        ? []
        : ([
            ['http', 'legacy'],
            ['http', 'auto'],
          ] as const)),
      ...(definition.type === 'stdio' ? [] : ([['sse', 'legacy']] as const)),
    ];
    const errors: unknown[] = [];
    for (const [kind, mode] of ways) {
      this.#ending.signal.throwIfAborted();
      // The client declares no capability, so a server cannot ask for the model, for user input or for paths.
      const client = new Client(
        { name: 'guesthouse', version: manifest.version },
        { versionNegotiation: { mode }, logger: {} },
      );
      const transport = open(kind);
      this.#connection = { client, transport };
      client.setNotificationHandler('notifications/tools/list_changed', () => {
        this.isStale = true;
      });
      client.setNotificationHandler('notifications/prompts/list_changed', () => {
        this.#prompts = null;
        this.isStale = true;
      });
      try {
        await client.connect(transport, { timeout: MCP_LIMITS.callSeconds * 1000 });
        client.onclose = () => void (this.isIdle ? this.close() : this.#fail('The connection to it ended.'));
        return;
      } catch (error) {
        errors.push(error);
        await transport.close().catch(() => {});
        if (this.#signInError || !isRefusal(errors[0]) || ![null, 400, 404, 405].includes(getHttpStatus(errors[0])))
          break;
      }
    }
    throw errors[0];
  }

  async #listTools(): Promise<void> {
    const client = this.#connection?.client;
    const { tools, prompts, resources } = client?.getServerCapabilities() ?? {};
    const { name } = this.#options;
    this.isStale = false;
    const options = { timeout: MCP_LIMITS.callSeconds * 1000 };
    const listed =
      client && tools ? await listAll(client, ['tools/list', 'tools'], MCP_LIMITS.toolsPerServer, options) : [];
    if (client && prompts) this.#prompts ??= await this.#listPrompts(client);
    this.#ending.signal.throwIfAborted();
    const scrubbed = listed.map((tool) => (isTooDeep(tool) ? tool : redactTool(tool, this.#redactResult)));
    const catalog = buildCatalog(name, scrubbed);
    this.catalog = {
      ...catalog,
      tools: [...catalog.tools, ...(resources ? buildResourceTools(name, catalog.tools) : [])],
      prompts: this.#prompts ?? [],
      instructions: sanitizeText(this.#redactResult(client?.getInstructions() ?? ''), MCP_LIMITS.instructions).trim(),
    };
    this.#schemas = new Map(listed.filter(isObject).map((tool) => [tool.name, tool.inputSchema]));
    this.#options.onCatalog(this.catalog);
  }

  /** A server that fails to list its prompts still has its tools. */
  async #listPrompts(client: Client): Promise<McpPrompt[]> {
    const options = { timeout: PROMPT_LIST_TIMEOUT_MS };
    const listing = listAll(client, ['prompts/list', 'prompts'], MCP_LIMITS.promptsPerServer, options);
    return parsePrompts(await listing.catch(() => []), this.#redactResult);
  }

  async #authorize(send: (token?: string) => Promise<Response>): Promise<Response> {
    const { name, tokens } = this.#options;
    if (!tokens) return send();
    this.#signInError = null;
    return tokens.authorize(name, send).catch((error) => {
      if (error instanceof SignInError) this.#signInError = error;
      throw error;
    });
  }
}

/** Redacts every string in a tool's description except names, which calls depend on. */
function redactTool(tool: unknown, redact: (text: string) => string): unknown {
  const each = (key: string, value: unknown): unknown =>
    typeof value === 'string' && key !== 'name' ? redact(value) : value;
  return JSON.parse(JSON.stringify(tool), each);
}
