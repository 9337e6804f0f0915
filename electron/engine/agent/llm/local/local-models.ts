import { totalmem } from 'node:os';
import { join } from 'node:path';
import { Failure } from '../../../../protocol/failure.ts';
import { LOCAL_CONTEXT_TOKENS, type LocalStatus } from '../../../../protocol/local-models.ts';
import type { Params } from '../../../../protocol/methods.ts';
import type { Database } from '../../../store/database.ts';
import { readGguf } from './gguf.ts';
import { HubClient } from './hub.ts';
import { ModelLibrary } from './library.ts';
import { LlamaProgram } from './llama-program.ts';
import type { LaunchOptions } from './llama-server.ts';
import { ModelLoader } from './model-loader.ts';

/** What an OpenAI-compatible client needs to use a local model. */
export interface LocalEndpoint {
  /** This URL is a placeholder that works only with the `fetch` below. */
  url: string;
  fetch: typeof fetch;
  /** The context size in tokens. */
  context: number;
  ping(signal: AbortSignal): Promise<void>;
}

/** The models that run on this computer, as `local/NAME`. */
export class LocalModels {
  readonly library: ModelLibrary;
  readonly program: LlamaProgram;
  readonly #db: Database;
  readonly #loader: ModelLoader;

  constructor(db: Database, home: string, idleMs: number, env: NodeJS.ProcessEnv = process.env) {
    this.#db = db;
    const memory = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
    this.library = new ModelLibrary(db, join(home, 'models'), new HubClient(env), memory, (name) => {
      if (db.getSetting('model')) return;
      db.saveSetting('model', `local/${name}`);
      db.emit({ type: 'model/updated' });
    });
    this.program = new LlamaProgram(db, join(home, 'llama.cpp'));
    this.#loader = new ModelLoader(idleMs, () => db.emit({ type: 'model/updated' }));
  }

  /** Whether a download or an installation is running, for which the engine should stay up. */
  get isBusy(): boolean {
    return this.library.isBusy || this.program.isBusy;
  }

  status(): LocalStatus {
    return {
      program: this.program.status(),
      models: this.library.list(),
      running: this.#loader.running,
      context: this.#context,
    };
  }

  /** Loads the model, unless it is already in memory. */
  async open(name: string, signal: AbortSignal, onLoading: () => void): Promise<LocalEndpoint> {
    const launch = (): LaunchOptions => this.#getLaunchOptions(name);
    const { context } = launch();
    if (this.#loader.running?.name !== name) {
      onLoading();
      await this.#loader.load(launch, signal);
    }
    return {
      url: 'http://llama-server/v1',
      context,
      ping: (pinging) => this.#loader.ping(pinging),
      fetch: (url, init) =>
        this.#loader.send(launch, new URL(String(url)).pathname, String(init?.body), init?.signal ?? undefined),
    };
  }

  async remove(name: string): Promise<void> {
    await this.library.remove(name);
    if (this.#loader.running?.name === name) await this.unload();
    if (this.#db.getSetting('model') !== `local/${name}`) return;
    this.#db.deleteSetting('model');
    this.#db.emit({ type: 'model/updated' });
  }

  /** A running server is restarted with the new settings at its next request. */
  configure({ program, context }: Params<'local/configure'>): void {
    const { least, most } = LOCAL_CONTEXT_TOKENS;
    if (context !== undefined && !(Number.isInteger(context) && context >= least && context <= most))
      throw new Failure('usage', `The context must be a whole number of tokens from ${least} to ${most}.`);
    if (program !== undefined) this.program.choose(program);
    if (context !== undefined) this.#db.saveSetting('local/context', String(context));
    this.#db.emit({ type: 'model/updated' });
  }

  unload(): Promise<void> {
    return this.#loader.stop();
  }

  get #context(): number {
    return Number(this.#db.getSetting('local/context') ?? LOCAL_CONTEXT_TOKENS.usual);
  }

  #getLaunchOptions(name: string): LaunchOptions {
    const file = this.library.getReadyFile(name);
    const model = readGguf(file);
    if (!model) throw new Failure('model_not_configured', `${file} is not a GGUF file. Remove local/${name}.`);
    const context = Math.min(this.#context, model.context ?? this.#context);
    return { name, file, context, program: this.program.require() };
  }
}
