import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { JSONRPCClient, JSONRPCErrorCode, JSONRPCErrorException, type JSONRPCResponse } from 'json-rpc-2.0';
import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { formatBytes } from '../../../protocol/format.ts';
import { settlesWithin, unlessAborted } from '../../base/abort.ts';
import { BufferedReader } from '../../base/buffered-reader.ts';
import { hideTokensIf, TokenHider } from '../../base/hide-tokens.ts';
import { parseJson } from '../../base/json.ts';
import { writeWithBackpressure } from '../../base/streams.ts';
import type { GuestProcess, Sandbox } from '../../sandbox/sandbox.ts';
import { ACP_LIMITS } from './limits.ts';
import { PermissionRequest, parseUpdate, type SessionUpdate } from './messages.ts';

const STDERR_LENGTH = 1500;
const EXCERPT_LENGTH = 200;
/** After the process has ended, this is how long its last output and its exit status may take to arrive. */
const LAST_OUTPUT_MS = 3000;
const AUTH_REQUIRED = -32000;
const EXIT_CAUSES: Record<number, string> = {
  127: 'its program was not found in the sandbox',
  137: 'it was killed, perhaps because the sandbox ran out of memory',
};

const RequestId = z.union([z.string(), z.number()]);
const Envelope = z.union([
  z.object({ method: z.string(), id: RequestId.nullish(), params: z.unknown().optional() }),
  z.object({
    id: RequestId.nullable(),
    error: z.object({ code: z.number(), message: z.string(), data: z.unknown().optional() }),
  }),
  z.looseObject({ id: RequestId }).refine((message) => 'result' in message),
]);

export interface ConnectionListener {
  onUpdate(update: SessionUpdate): void;
  /** Resolves to the id of the chosen option, or to null if the request was cancelled. */
  onPermissionRequest(request: PermissionRequest): Promise<string | null>;
}

function excerpt(text: string, length: number): string {
  return text.trim().slice(0, length).toWellFormed();
}

/**
 * The JSON-RPC connection to an ACP agent's process, and the one entrance for what that process sends. Anything that
 * breaks the protocol ends the process.
 */
export class AgentConnection {
  /** Set while a prompt is open. At other times updates are dropped, such as those that replay a loaded session. */
  listener: ConnectionListener | null = null;
  readonly label: string;
  readonly #sandbox: Sandbox;
  readonly #process: GuestProcess;
  readonly #hasSignIn: () => Promise<boolean>;
  readonly #rpc = new JSONRPCClient((message) => this.#send(message));
  readonly #closed = new AbortController();
  #stopped: Promise<void> | null = null;
  #stderr = '';
  #messageCount = 0;

  constructor(label: string, sandbox: Sandbox, process: GuestProcess, hasSignIn: () => Promise<boolean>) {
    this.label = label;
    this.#hasSignIn = hasSignIn;
    this.#sandbox = sandbox;
    this.#process = process;
    const stderrHider = new TokenHider();
    process.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#stderr = (this.#stderr + stderrHider.push(text)).slice(-STDERR_LENGTH);
    });
    void this.#watch();
  }

  /** Aborts when the connection has ended, with the cause as its reason. */
  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  async request<T>(method: string, params: object, shape: z.ZodType<T>, signal: AbortSignal): Promise<T> {
    this.#messageCount = 0;
    try {
      const answer = Promise.resolve(this.#rpc.request(method, params));
      return shape.parse(await unlessAborted(answer, AbortSignal.any([signal, this.closed])));
    } catch (error) {
      throw this.#explain(method, error);
    }
  }

  notify(method: string, params: object): void {
    this.#rpc.notify(method, params);
  }

  /** Ends the process and all that it started. Requests that are open fail with `reason`. */
  close(reason: unknown = new Failure('stopped', `${this.label} was stopped.`)): Promise<void> {
    // An unconfirmed stop powers the sandbox off, which must not happen while it is shutting down cleanly.
    this.#stopped ??= this.#sandbox.isAlive ? this.#process.stop() : Promise.resolve();
    this.#closed.abort(reason);
    return this.#stopped;
  }

  /** Ends the agent for a fault of its own. `cause` completes a sentence that begins with its name. */
  fail(cause: string): void {
    void this.close(this.#createFailure(cause));
  }

  #createFailure(cause: string): Failure {
    const stderr = stripVTControlCharacters(this.#stderr).trim().toWellFormed();
    const lastWords = stderr && `\n\nThe end of its error output:\n${stderr}`;
    const next = 'What it has changed so far stays for review. Retry, or send a message, to start it again.';
    return new Failure('agent_failed', `${this.label} ${cause}. ${next}${lastWords}`);
  }

  /** Turns an error from a message about `method` into the failure that the user is shown. */
  #explain(method: string, error: unknown): unknown {
    if (error instanceof z.ZodError) {
      const [{ path = [], message = '' } = {}] = error.issues;
      const fault = excerpt(`${path.join('.') || 'the whole'}: ${message}`, EXCERPT_LENGTH);
      return this.#createFailure(`sent a message for ${method} that breaks the protocol (${fault})`);
    }
    if (!(error instanceof JSONRPCErrorException)) return error;
    const detail = error.data == null ? '' : ` ${JSON.stringify(error.data)}`;
    const said = excerpt(error.message + detail, STDERR_LENGTH).replace(/\.$/, '');
    return error.code === AUTH_REQUIRED
      ? new Failure('agent_sign_in_needed', `${this.label} says: ${said}.`)
      : this.#createFailure(`answered ${method} with an error: ${said}`);
  }

  #send(message: object): Promise<void> {
    return writeWithBackpressure(this.#process.stdin, Buffer.from(`${JSON.stringify(message)}\n`));
  }

  async #watch(): Promise<void> {
    const { stdin, exit } = this.#process;
    const reading = this.#read().catch((error) => void this.close(error));
    let status: number | null | undefined;
    const exited = exit.then(
      (value) => (status = value),
      () => (status = null),
    );
    // Standard input closes when the process exits, whereas a child process may keep the output open.
    await Promise.race([reading, exited, new Promise((resolve) => stdin.once('close', resolve))]);
    await settlesWithin(Promise.all([reading, exited]), LAST_OUTPUT_MS);
    if (status === null || !this.#sandbox.isAlive)
      void this.close(new Failure('sandbox_lost', `The sandbox stopped while ${this.label} was working.`));
    else if (status === undefined) this.fail('ended in the middle of its work');
    else this.fail(status in EXIT_CAUSES ? `ended: ${EXIT_CAUSES[status]}` : `ended with exit status ${status}`);
  }

  async #read(): Promise<void> {
    const reader = new BufferedReader(this.#process.stdout.iterator({ destroyOnReturn: false }));
    for (let count = 0; ; count++) {
      const line = await reader.takeLine(ACP_LIMITS.messageBytes).catch(() => null);
      if (line === null && reader.buffered.length < ACP_LIMITS.messageBytes) return;
      if (line === null) {
        this.fail(`sent a message of over ${formatBytes(ACP_LIMITS.messageBytes)}`);
        reader.take();
      }
      // Output is still drained after the end, since a process whose output is not read may not be able to exit.
      else if (!this.closed.aborted) await this.#receive(await hideTokensIf(String(line), this.#hasSignIn));
      if (count % 100 === 0) await yieldToEventLoop();
    }
  }

  async #receive(line: string): Promise<void> {
    if (this.closed.aborted) return;
    if (++this.#messageCount > ACP_LIMITS.messagesPerRequest) return this.fail('sent a flood of messages');
    if (!line.trim()) return;
    const message = parseJson(line, Envelope);
    if (!message)
      return this.fail(`sent something that is no ACP message: ${JSON.stringify(excerpt(line, EXCERPT_LENGTH))}`);
    if (!('method' in message) || typeof message.method !== 'string') {
      this.#rpc.receive(message as JSONRPCResponse);
      // Whoever waited for this answer acts on it before the next message is read.
      return yieldToEventLoop();
    }
    const { method, id, params } = message;
    try {
      if (id != null) return await this.#answer(id, method, params);
      const update = method === 'session/update' && this.listener ? parseUpdate(params) : null;
      if (update) this.listener?.onUpdate(update);
    } catch (error) {
      void this.close(this.#explain(method, error));
    }
  }

  /** Resolves once the request has been taken in. A permission request is answered later, when it has been decided. */
  async #answer(id: unknown, method: string, params: unknown): Promise<void> {
    const reply = (fields: object): Promise<void> => this.#send({ jsonrpc: '2.0', id, ...fields });
    const select = (optionId: string | null): Promise<void> =>
      reply({ result: { outcome: optionId === null ? { outcome: 'cancelled' } : { outcome: 'selected', optionId } } });
    if (method !== 'session/request_permission')
      return reply({ error: { code: JSONRPCErrorCode.MethodNotFound, message: 'Method not found' } });
    if (!this.listener) return select(null);
    this.listener.onPermissionRequest(PermissionRequest.parse(params)).then(select, (error) => this.close(error));
  }
}
