import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from '@modelcontextprotocol/client';
import { MCP_LIMITS, type ServerDefinition } from '../../../protocol/mcp.ts';
import { settlesWithin } from '../../base/abort.ts';
import { quote } from '../../sandbox/link/quote.ts';
import type { GuestProcess } from '../../sandbox/sandbox.ts';
import type { Workbench } from '../tools/tool.ts';
import { WORKSPACE } from './file.ts';
import type { Meter } from './meter.ts';

type Definition = Extract<ServerDefinition, { type: 'stdio' }>;

/** The command comes as the first line of input, so that its variables are in no list of processes and on no card. */
const LAUNCHER = ['sh', '-c', 'read -r line && eval "$(printf %s "$line" | base64 -d)"'];
const KEPT_ERRORS = 4000;
const LAST_OUTPUT_MS = 3000;
const NOT_FOUND = 127;

export function launchScript({ command, args, env, cwd = '.' }: Definition, folder: string): string {
  const word = (text: string): string => quote(text.replaceAll(WORKSPACE, () => folder));
  const exports = Object.entries(env).map(([name, value]) => `export ${name}=${word(value)}`);
  return [`cd -- ${word(cwd)}`, ...exports, `exec ${[command, ...args].map(word).join(' ')}`].join(' && ');
}

/** A server that runs in the sandbox. The SDK's own transport would start it on the host. */
export class SandboxTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The end of its standard error. */
  errors = '';
  /** How it ended by itself. */
  ending: string | null = null;
  readonly #name: string;
  readonly #definition: Definition;
  readonly #bench: Workbench;
  readonly #meter: Meter;
  readonly #buffer = new ReadBuffer({ maxBufferSize: 2 * MCP_LIMITS.bytes });
  #process: Promise<GuestProcess> | null = null;
  #closing: Promise<void> | null = null;

  constructor(name: string, definition: Definition, bench: Workbench, meter: Meter) {
    this.#name = name;
    this.#definition = definition;
    this.#bench = bench;
    this.#meter = meter;
  }

  async start(): Promise<void> {
    const { sandbox, cwd } = this.#bench;
    // It may change the copies from its first moment.
    using _working = this.#bench.working();
    this.#process = sandbox.spawn(LAUNCHER, cwd, undefined, `(the MCP server "${this.#name}")`);
    const process = await this.#process;
    process.stdout.on('data', (data: Buffer) => this.#read(data));
    process.stderr.on('data', (data: Buffer) => {
      if (!this.#closing && this.#meter.admits(data, false)) this.errors = (this.errors + data).slice(-KEPT_ERRORS);
    });
    const ended = process.exit
      .then(
        (status) =>
          status === NOT_FOUND ? 'Its program was not found in the sandbox.' : `It ended with status ${status}.`,
        () => 'The sandbox stopped.',
      )
      .then((ending) => {
        if (!this.#closing) this.ending = ending;
        return this.close();
      });
    // The input closes with the process itself, while a child of it may keep the output open.
    process.stdin.once('close', () => void settlesWithin(ended, LAST_OUTPUT_MS).then(() => this.close()));
    process.stdin.write(`${Buffer.from(launchScript(this.#definition, cwd)).toString('base64')}\n`);
  }

  /** The meter and the limit on arguments bound what can pile up here for a server that does not read. */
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
    // A stop that is not confirmed cuts the power, which must not happen to a sandbox that is shutting down in order.
    if (this.ending === null && this.#bench.sandbox.isAlive) await process?.stop();
  }

  #read(data: Buffer): void {
    if (this.#closing || !this.#meter.admits(data, true)) return;
    this.#buffer.append(data);
    while (!this.#closing) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch {
        // Many servers log to their output too. A line that is no message is skipped.
      }
    }
  }
}
