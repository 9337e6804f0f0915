import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../../../../protocol/failure.ts';
import { settlesWithin } from '../../../base/abort.ts';
import { captureOutputTail, lastLines, spawnTethered, type TetheredProcess } from '../../../base/child-process.ts';
import { makeScratchDirectory } from '../../../store/scratch.ts';

/** Without a GPU, a long prompt takes many minutes to process, and a request may have to wait for others first. */
export const LOCAL_STALL_MS = 60 * 60 * 1000;
const LOAD_DEADLINE_MS = 10 * 60 * 1000;
/**
 * The variables that the server inherits: where its libraries are, and how it computes. Other LLAMA_ variables could
 * open a port, or give the model tools that act on this computer.
 */
const INHERITED_VARIABLES =
  /^(PATH|HOME|TMPDIR|(LD|DYLD|XDG|GGML|CUDA|HIP|HSA|ROCM|VK|OMP|MKL)_\w+|LLAMA_ARG_(THREADS|N_GPU_LAYERS|DEVICE|FLASH_ATTN|CACHE_TYPE_[KV]|CPU_MOE|N_PREDICT|REASONING|THINK_BUDGET|CHAT_TEMPLATE_FILE))$/;

export interface LaunchOptions {
  name: string;
  program: string;
  file: string;
  context: number;
}

/**
 * One llama-server process with one model. It has no TCP port, so no rule can expose it to a sandbox. It listens on a
 * socket in a folder that only the user can enter, and requires a key that only this object holds.
 */
export class LlamaServer {
  readonly launch: LaunchOptions;
  /** Settles when the model is loaded. */
  readonly ready: Promise<void>;
  readonly ended: Promise<void>;
  readonly #key = randomBytes(24).toString('hex');
  readonly #socket: string;
  readonly #process: TetheredProcess;
  readonly #tail: () => string;
  #state: 'running' | 'stopped' | 'died' = 'running';

  constructor(launch: LaunchOptions) {
    this.launch = launch;
    const directory = makeScratchDirectory('socket');
    this.#socket = join(directory, 'model.sock');
    const args = [
      ...['--model', launch.file, '--host', this.#socket, '--ctx-size', String(launch.context)],
      // With one slot, each request has the whole context. --jinja uses the model's own template for tool calls.
      ...['--parallel', '1', '--jinja'],
    ];
    const env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED_VARIABLES.test(name))),
      // Other users can read a process's arguments, but not its variables. An older server ignores unknown variables.
      LLAMA_API_KEY: this.#key,
      LLAMA_OFFLINE: '1',
      LLAMA_ARG_TIMEOUT: String(LOCAL_STALL_MS / 1000),
      // The cache of earlier prompts would otherwise take up to 8 GB of memory.
      LLAMA_ARG_CACHE_RAM: '512',
    };
    this.#process = spawnTethered(launch.program, args, 'KILL', { cwd: directory, env });
    this.#tail = captureOutputTail(this.#process.child);
    const tidy = (): void => rmSync(directory, { recursive: true, force: true });
    process.once('exit', tidy);
    this.ended = this.#process.ended.then(() => {
      if (this.#state === 'running') this.#state = 'died';
      process.off('exit', tidy);
      tidy();
    });
    this.ready = this.#waitUntilLoaded();
    this.ready.catch(() => this.stop());
  }

  get pid(): number {
    return this.#process.child.pid ?? 0;
  }

  get isRunning(): boolean {
    return this.#state === 'running';
  }

  stop(): Promise<void> {
    if (this.#state === 'running') this.#state = 'stopped';
    this.#process.terminate();
    return this.ended;
  }

  /**
   * Stands in for `fetch`, which cannot use a Unix socket and gives up after five silent minutes. `onDone` is called
   * when the exchange is over, however it ends.
   */
  send(path: string, body: string | null, signal: AbortSignal | undefined, onDone?: () => void): Promise<Response> {
    return new Promise((resolve, reject) => {
      const headers = { authorization: `Bearer ${this.#key}`, 'content-type': 'application/json' };
      const method = body === null ? 'GET' : 'POST';
      const asking = request({ socketPath: this.#socket, agent: false, path, method, headers, signal }, (answer) => {
        const chunks = this.#readChunks(answer, signal);
        const type = { 'content-type': answer.headers['content-type'] ?? '' };
        resolve(
          new Response(Readable.toWeb(Readable.from(chunks, { objectMode: false })) as ReadableStream, {
            status: answer.statusCode,
            headers: type,
          }),
        );
      });
      asking.on('error', (error) => this.#explainError(error, signal).then(reject));
      asking.once('close', () => onDone?.()).end(body ?? undefined);
    });
  }

  async *#readChunks(answer: Readable, signal: AbortSignal | undefined): AsyncGenerator<Uint8Array> {
    try {
      yield* answer;
    } catch (error) {
      throw await this.#explainError(error, signal);
    }
  }

  async #explainError(error: unknown, signal: AbortSignal | undefined): Promise<unknown> {
    if (signal?.aborted) return signal.reason;
    // A dying server drops its connections a moment before its exit is reported.
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') await settlesWithin(this.ended, 1000);
    return this.#createFailure(this.isRunning ? 'dropped the connection' : 'stopped');
  }

  #createFailure(what: string): Failure {
    const { name } = this.launch;
    if (this.#state === 'stopped') return new Failure('model_failed', `local/${name} was unloaded. Retry to go on.`);
    const log = this.#tail();
    let remedy = 'If memory is short, close other programs or choose a smaller context or model.';
    if (/unknown (model architecture|pre-tokenizer)|invalid argument/.test(log))
      remedy = 'This llama.cpp may be too old for it: update it.';
    else if (/corrupted|failed to read|invalid magic/.test(log)) remedy = 'The file seems damaged: get it again.';
    return new Failure(
      'model_failed',
      `llama-server ${what} with local/${name}. ${remedy} Its last output:\n${lastLines(log, 8) || '(none)'}`,
    );
  }

  async #waitUntilLoaded(): Promise<void> {
    for (let waited = 0; ; waited += 100) {
      if (!this.isRunning) throw this.#createFailure('could not start');
      if (waited > LOAD_DEADLINE_MS) throw this.#createFailure('did not finish starting');
      // The server answers 503 while it loads.
      const properties = await this.send('/props', null, AbortSignal.timeout(30_000))
        .then(async (answer) => [answer.ok, await answer.json()] as const)
        .catch(() => null);
      if (properties?.[0]) return this.#checkTools(properties[1] as Properties);
      await sleep(100);
    }
  }

  /** Without this check the server would silently drop the tools, and the model would only talk about the work. */
  #checkTools(properties: Properties): void {
    if (properties?.chat_template_caps?.supports_tool_calls !== false) return;
    throw new Failure(
      'model_not_configured',
      `local/${this.launch.name} cannot act, since its chat template has no tool calls. Choose a model that was made for tool use.`,
    );
  }
}

type Properties = { chat_template_caps?: { supports_tool_calls?: boolean } } | null;
