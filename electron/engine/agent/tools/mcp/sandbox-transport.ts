import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from '@modelcontextprotocol/client';
import { MCP_LIMITS, type ServerDefinition } from '../../../../protocol/mcp.ts';
import { settlesWithin } from '../../../base/abort.ts';
import { shellQuote } from '../../../base/shell-quote.ts';
import { launchScript } from '../../../sandbox/launcher.ts';
import type { GuestProcess } from '../../../sandbox/sandbox.ts';
import type { ToolContext } from '../tool.ts';
import { WORKSPACE_PLACEHOLDER } from './config-file.ts';
import type { TrafficLimiter } from './traffic-limiter.ts';

type Definition = Extract<ServerDefinition, { type: 'stdio' }>;

const MAX_STDERR_LENGTH = 4000;
const LAST_OUTPUT_MS = 3000;
const NOT_FOUND_STATUS = 127;

export function buildLaunchScript({ command, args, env, cwd = '.' }: Definition, folder: string): string {
  const word = (text: string): string => shellQuote(text.replaceAll(WORKSPACE_PLACEHOLDER, () => folder));
  const exports = Object.entries(env).map(([name, value]) => `export ${name}=${word(value)}`);
  return [`cd -- ${word(cwd)}`, ...exports, `exec ${[command, ...args].map(word).join(' ')}`].join(' && ');
}

/** Talks to an MCP server that runs in the sandbox. The SDK's own stdio transport would start it on the host. */
export class SandboxTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The end of the server's standard error. */
  errors = '';
  /** How the server ended, if it ended by itself. */
  ending: string | null = null;
  readonly #name: string;
  readonly #definition: Definition;
  readonly #toolContext: ToolContext;
  readonly #limiter: TrafficLimiter;
  readonly #buffer = new ReadBuffer({ maxBufferSize: 2 * MCP_LIMITS.bytes });
  #process: Promise<GuestProcess> | null = null;
  #closing: Promise<void> | null = null;

  constructor(name: string, definition: Definition, toolContext: ToolContext, limiter: TrafficLimiter) {
    this.#name = name;
    this.#definition = definition;
    this.#toolContext = toolContext;
    this.#limiter = limiter;
  }

  async start(): Promise<void> {
    const { sandbox, cwd } = this.#toolContext;
    // The server may change the copies as soon as it starts.
    using _working = this.#toolContext.markBusy();
    this.#process = launchScript(
      sandbox,
      buildLaunchScript(this.#definition, cwd),
      cwd,
      `(the MCP server "${this.#name}")`,
    );
    const process = await this.#process;
    process.stdout.on('data', (data: Buffer) => this.#read(data));
    process.stderr.on('data', (data: Buffer) => {
      if (!this.#closing && this.#limiter.allowData(data, false))
        this.errors = (this.errors + data).slice(-MAX_STDERR_LENGTH);
    });
    const ended = process.exit
      .then(
        (status) =>
          status === NOT_FOUND_STATUS ? 'Its program was not found in the sandbox.' : `It ended with status ${status}.`,
        () => 'The sandbox stopped.',
      )
      .then((ending) => {
        if (!this.#closing) this.ending = ending;
        return this.close();
      });
    // Standard input closes when the process exits, whereas a child process may keep the output open.
    process.stdin.once('close', () => void settlesWithin(ended, LAST_OUTPUT_MS).then(() => this.close()));
  }

  /**
   * There is no backpressure: the meter and the limit on arguments bound what can queue for a server that does not
   * read.
   */
  async send(message: JSONRPCMessage): Promise<void> {
    const process = await this.#process;
    if (process?.stdin.writable && !this.#closing) process.stdin.write(serializeMessage(message));
  }

  close(): Promise<void> {
    if (this.#closing) return this.#closing;
    this.#closing = this.#stop();
    this.onclose?.();
    return this.#closing;
  }

  async #stop(): Promise<void> {
    const process = await this.#process?.catch(() => null);
    // An unconfirmed stop powers the sandbox off, which must not happen while it is shutting down cleanly.
    if (this.ending === null && this.#toolContext.sandbox.isAlive) await process?.stop();
  }

  #read(data: Buffer): void {
    if (this.#closing || !this.#limiter.allowData(data, true)) return;
    this.#buffer.append(data);
    while (!this.#closing) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch {
        // Many servers also log to standard output, so a line that is not a message is skipped.
      }
    }
  }
}
