import {
  Client,
  SdkError,
  SdkErrorCode,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
} from '@modelcontextprotocol/client';
import * as z from 'zod';
import manifest from '../../../../package.json' with { type: 'json' };
import { MCP_LIMITS, type ServerDefinition } from '../../../protocol/mcp.ts';
import { settlesWithin, unlessAborted } from '../../base/abort.ts';
import type { Outcome } from '../../gate/gate.ts';
import { isTooDeep } from '../tools/admit.ts';
import type { Workbench } from '../tools/tool.ts';
import { type Catalog, catalogOf } from './catalog.ts';
import { planOf, type Sealed, scrubberFor, scrubberOf } from './definition.ts';
import { httpTransport } from './http.ts';
import { Meter } from './meter.ts';
import { bounded, outcomeOf } from './result.ts';
import { isObject, plainText } from './schema.ts';
import { SandboxTransport } from './stdio.ts';
import { explain, isRefusal, statusOf } from './trouble.ts';

/** This is well below the time after which an idle sandbox is stopped. */
const IDLE_MS = 300_000;
const FAREWELL_MS = 2000;
const MOST_PAGES = 100;
const LONGEST_PROBLEM = 600;

/** This is looser than the SDK's schema, which rejects the whole list over one odd tool. */
const Page = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

export interface SessionOptions {
  name: string;
  open(): Promise<{ sealed: Sealed; definition: ServerDefinition }>;
  /** Set only for a server that runs in the sandbox. */
  bench: Workbench | null;
  onCatalog(catalog: Catalog): void;
  onProblem(problem: string): void;
}

/** One connection to one MCP server. Nothing that the server does makes a method throw. */
export class Session {
  /** Resolves once the server has listed its tools, or the session has ended. */
  readonly started: Promise<void>;
  catalog: Catalog | null = null;
  /** Why the session ended. */
  problem: string | null = null;
  /** Whether the server has announced that its tools have changed. */
  isStale = false;
  readonly #options: SessionOptions;
  readonly #ending = new AbortController();
  readonly #meter = new Meter((why) => void this.#fail(why));
  #scrub = (text: string): string => text;
  #scrubResult = this.#scrub;
  #seconds: number = MCP_LIMITS.silentSeconds;
  #link: { client: Client; transport: Transport } | null = null;
  #schemas = new Map<unknown, unknown>();
  #closing: Promise<void> | null = null;
  #idleTimer: NodeJS.Timeout | undefined;
  #calls = 0;

  constructor(options: SessionOptions) {
    this.#options = options;
    this.started = this.#start();
  }

  get isOpen(): boolean {
    return !this.#ending.signal.aborted;
  }

  get isIdle(): boolean {
    return this.catalog !== null && this.#calls === 0;
  }

  /** Lists the server's tools again. An idle session that fails to answer is closed, since a new session may work. */
  async refresh(): Promise<void> {
    await this.#withinStartTime(() => this.#list()).catch(() => (this.isIdle ? this.close() : null));
  }

  async call(
    own: string,
    args: Record<string, unknown>,
    signal: AbortSignal,
    onProgress: (text: string) => void,
  ): Promise<Outcome> {
    const { name, bench } = this.#options;
    if (!this.#link || !this.isOpen) return { state: 'failed', output: `Not run. ${this.problem}` };
    this.#calls++;
    this.#meter.reset();
    try {
      const result = await this.#link.client.callTool(
        { name: own, arguments: args },
        {
          signal,
          timeout: this.#seconds * 1000,
          resetTimeoutOnProgress: true,
          maxTotalTimeout: MCP_LIMITS.callSeconds * 1000,
          onprogress: ({ progress, total, message }) =>
            onProgress(this.#short(`[${progress}${total ? ` of ${total}` : ''}] ${message ?? ''}`)),
          // The output schema is left out, since the SDK would compile it and run it in the engine.
          toolDefinition: {
            name: own,
            inputSchema: (this.#schemas.get(own) ?? { type: 'object' }) as Tool['inputSchema'],
          },
        },
      );
      return outcomeOf(result, this.#scrubResult);
    } catch (error) {
      if (signal.aborted) {
        if (bench) await this.close();
        const ending = bench
          ? 'The server was ended.'
          : 'The server was asked to cancel it, but it may have taken effect.';
        return { state: 'stopped', output: `[Stopped before it finished. ${ending}]` };
      }
      const why = explain(error, this.#seconds);
      if (this.isOpen && isRefusal(error))
        return { state: 'failed', output: bounded(this.#scrub(`The call to the MCP server "${name}" failed. ${why}`)) };
      // Other calls to a remote server may still be answered, so its session stays. A server in the sandbox is ended.
      if (bench || this.#calls === 1) await this.#fail(why);
      const output = `Outcome unknown: the MCP server "${name}" failed during this call, which was not made again.`;
      return { state: 'unknown', output: `${output} ${this.problem ?? this.#short(why)}` };
    } finally {
      this.#calls--;
      this.#idleTimer?.refresh();
    }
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

  #short(text: string): string {
    return plainText(this.#scrub(text), LONGEST_PROBLEM).trim();
  }

  #fail(why: string): Promise<void> {
    if (!this.isOpen) return this.close();
    const transport = this.#link?.transport;
    const { ending = null, errors = '' } = transport instanceof SandboxTransport ? transport : {};
    const words = this.#short(this.#scrub(errors).slice(-LONGEST_PROBLEM));
    this.problem = this.#short(ending ?? why) + (words && ` Its last words:\n${words}`);
    this.#options.onProblem(this.problem);
    return this.close();
  }

  async #disconnect(): Promise<void> {
    const transport = this.#link?.transport;
    if (transport instanceof StreamableHTTPClientTransport)
      await settlesWithin(transport.terminateSession(), FAREWELL_MS);
    await transport?.close().catch(() => {});
  }

  get #startSeconds(): number {
    return this.#options.bench ? this.#seconds : Math.min(this.#seconds, MCP_LIMITS.connectSeconds);
  }

  async #withinStartTime(work: () => Promise<void>): Promise<void> {
    this.#meter.reset();
    const working = unlessAborted(work(), this.#ending.signal);
    if (!(await settlesWithin(working, this.#startSeconds * 1000)))
      throw new SdkError(SdkErrorCode.RequestTimeout, 'Timed out');
    await working;
  }

  async #start(): Promise<void> {
    try {
      const { sealed, definition } = await this.#options.open();
      this.#scrub = scrubberFor(sealed);
      // Most variables of a server in the sandbox are not secret, and redacting them would corrupt its results.
      const plan = planOf(sealed);
      this.#scrubResult = plan ? scrubberOf(plan.secrets.map(({ text }) => text)) : this.#scrub;
      this.#seconds = sealed.definition.timeout ?? this.#seconds;
      await this.#withinStartTime(() => this.#connect(definition).then(() => this.#list()));
      if (this.isOpen) this.#idleTimer = setInterval(() => this.isIdle && void this.close(), IDLE_MS).unref();
    } catch (error) {
      await this.#fail(explain(error, this.#startSeconds));
    }
  }

  /**
   * Tries the handshake that most servers know, then the newer protocol without one, and then the older SSE transport.
   */
  async #connect(definition: ServerDefinition): Promise<void> {
    const { name, bench } = this.#options;
    const open = (kind: 'http' | 'sse'): Transport =>
      definition.type === 'stdio'
        ? new SandboxTransport(name, definition, bench as Workbench, this.#meter)
        : httpTransport(definition, kind, this.#meter);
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
      this.#link = { client, transport };
      client.setNotificationHandler('notifications/tools/list_changed', () => {
        this.isStale = true;
      });
      try {
        await client.connect(transport, { timeout: MCP_LIMITS.callSeconds * 1000 });
        client.onclose = () => void (this.isIdle ? this.close() : this.#fail('The connection to it ended.'));
        return;
      } catch (error) {
        errors.push(error);
        await transport.close().catch(() => {});
        if (!isRefusal(errors[0]) || ![null, 400, 404, 405].includes(statusOf(errors[0]))) break;
      }
    }
    throw errors[0];
  }

  async #list(): Promise<void> {
    const client = this.#link?.client;
    const listed: unknown[] = [];
    this.isStale = false;
    for (let pages = 0, cursor: string | null | undefined; client?.getServerCapabilities()?.tools; ) {
      const request = { method: 'tools/list', params: cursor ? { cursor } : {} };
      const page = await client.request(request, Page, { timeout: MCP_LIMITS.callSeconds * 1000 });
      listed.push(...page.tools.slice(0, MCP_LIMITS.toolsPerServer + 1));
      cursor = page.nextCursor;
      if (!cursor || ++pages === MOST_PAGES || listed.length > MCP_LIMITS.toolsPerServer) break;
    }
    this.#ending.signal.throwIfAborted();
    const scrubbed = listed.map((tool) => (isTooDeep(tool) ? tool : scrubAll(tool, this.#scrubResult)));
    this.catalog = catalogOf(this.#options.name, scrubbed);
    this.#schemas = new Map(listed.filter(isObject).map((tool) => [tool.name, tool.inputSchema]));
    this.#options.onCatalog(this.catalog);
  }
}

/** Redacts every string in a tool's description except names, which calls depend on. */
function scrubAll(tool: unknown, scrub: (text: string) => string): unknown {
  const each = (key: string, value: unknown): unknown =>
    typeof value === 'string' && key !== 'name' ? scrub(value) : value;
  return JSON.parse(JSON.stringify(tool), each);
}
