import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { NEVER_ABORTED, unlessAborted } from '../../../base/abort.ts';
import { type LaunchOptions, LlamaServer } from './llama-server.ts';

/** Keeps at most one model in memory, from its first request until it is idle or another model is needed. */
export class ModelLoader {
  readonly #idleMs: number;
  readonly #onChange: () => void;
  /** Requests run one at a time, as the server would run them anyway. A model is thus never swapped during a reply. */
  readonly #queue = pLimit(1);
  #server: LlamaServer | null = null;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(idleMs: number, onChange: () => void) {
    this.#idleMs = idleMs;
    this.#onChange = onChange;
  }

  get running(): { name: string; pid: number } | null {
    return this.#server?.isRunning ? { name: this.#server.launch.name, pid: this.#server.pid } : null;
  }

  load(launch: () => LaunchOptions, signal: AbortSignal): Promise<void> {
    return this.#enqueue(launch, signal, () => Promise.resolve());
  }

  send(
    launch: () => LaunchOptions,
    path: string,
    body: string,
    signal: AbortSignal = NEVER_ABORTED,
  ): Promise<Response> {
    return new Promise((resolve, reject) => {
      const exchange = (server: LlamaServer): Promise<void> =>
        new Promise((done) => resolve(server.send(path, body, signal, done)));
      this.#enqueue(launch, signal, exchange).catch(reject);
    });
  }

  /** Resolves once the running server has given any answer. It does not wait in the queue, and loads nothing. */
  async ping(signal: AbortSignal): Promise<void> {
    if (this.#server?.isRunning) await (await this.#server.send('/health', null, signal)).text();
  }

  async stop(): Promise<void> {
    await this.#server?.stop();
  }

  /** `launch` is called only when the request reaches the front of the queue, so it sees the latest settings. */
  #enqueue(
    launch: () => LaunchOptions,
    signal: AbortSignal,
    work: (server: LlamaServer) => Promise<void>,
  ): Promise<void> {
    const turn = this.#queue(async () => {
      signal.throwIfAborted();
      clearTimeout(this.#idleTimer);
      try {
        const server = await this.#ensureServer(launch());
        await unlessAborted(server.ready, signal);
        await work(server);
      } finally {
        this.#idleTimer = setTimeout(() => void this.stop(), this.#idleMs).unref();
      }
    });
    return unlessAborted(turn, signal);
  }

  async #ensureServer(launch: LaunchOptions): Promise<LlamaServer> {
    if (this.#server?.isRunning && isDeepStrictEqual(this.#server.launch, launch)) return this.#server;
    await this.stop();
    this.#server = new LlamaServer(launch);
    void this.#server.ended.then(this.#onChange);
    this.#onChange();
    return this.#server;
  }
}
