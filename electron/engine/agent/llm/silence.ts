import type { ModelWait } from '../../../protocol/usage.ts';
import {
  createFrozenServerError,
  createReplacedError,
  createReplyTooLargeError,
  createSilenceError,
} from './providers/errors.ts';
import { STALL_MS } from './providers/http.ts';
import type { ModelConnection } from './providers/provider.ts';

/** A reply's deadline, as a multiple of the stall timeout. That is an hour, or half a day for a local model. */
const REPLY_DEADLINE_FACTOR = 12.4;
/** A server that answers none of this many checks in a row, which take as long as the usual stall timeout, is frozen. */
const MAX_UNANSWERED_CHECKS = 9;

export interface SilenceOptions {
  /** How long the server may stay silent. Only tests set it. */
  stallMs?: number;
  /** Aborts when the user chooses another model. */
  replaced?: AbortSignal;
  /** Called with a wait once the server has been silent for a tenth of the usual stall timeout, and with null after it. */
  onQuiet?(wait: ModelWait | null): void;
}

/**
 * Decides when to give up on one request to a model. A model may think in silence, so a request is given up only at the
 * stall timeout, when a local server stops answering altogether, or when the user has chosen another model.
 */
export class SilenceWatch implements Disposable {
  readonly #model: Pick<ModelConnection, 'url' | 'stallMs' | 'checkAlive'>;
  readonly #options: SilenceOptions;
  readonly #stallMs: number;
  readonly #ended = new AbortController();
  readonly #stall: NodeJS.Timeout;
  readonly #quiet: NodeJS.Timeout;
  readonly #deadline: NodeJS.Timeout;
  #heardAt = Date.now();
  #hasBegun = false;
  #isQuiet = false;
  #unansweredChecks = 0;

  constructor(model: Pick<ModelConnection, 'url' | 'stallMs' | 'checkAlive'>, options: SilenceOptions) {
    const stallMs = options.stallMs ?? model.stallMs ?? STALL_MS;
    const deadlineMs = stallMs * REPLY_DEADLINE_FACTOR;
    const tooLong = `it went on for over ${Math.round(deadlineMs / 60_000)} minutes`;
    this.#model = model;
    this.#options = options;
    this.#stallMs = stallMs;
    this.#stall = setTimeout(() => this.#ended.abort(createSilenceError(model.url, stallMs, this.#hasBegun)), stallMs);
    this.#quiet = setInterval(() => this.#whileQuiet(), Math.min(stallMs, STALL_MS) / 10);
    this.#deadline = setTimeout(() => this.#ended.abort(createReplyTooLargeError(model.url, tooLong)), deadlineMs);
    options.replaced?.addEventListener('abort', () => this.#yieldIfReplaced(), { signal: this.signal });
    this.#yieldIfReplaced();
  }

  /** Aborts with the failure when the request is given up, and also when the watch is disposed of. */
  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  /** A part of the reply has come. */
  hear(): void {
    if (this.signal.aborted) return;
    this.#heardAt = Date.now();
    this.#hasBegun = true;
    this.#unansweredChecks = 0;
    this.#stall.refresh();
    this.#quiet.refresh();
    this.#endQuiet();
  }

  [Symbol.dispose](): void {
    for (const timer of [this.#stall, this.#deadline]) clearTimeout(timer);
    clearInterval(this.#quiet);
    this.#endQuiet();
    this.#ended.abort();
  }

  #whileQuiet(): void {
    const { url, checkAlive } = this.#model;
    const silence = { since: this.#heardAt, until: this.#heardAt + this.#stallMs };
    if (!this.#isQuiet) this.#options.onQuiet?.({ text: 'Still waiting for the model', retryAt: null, silence });
    this.#isQuiet = true;
    this.#yieldIfReplaced();
    if (!checkAlive || this.signal.aborted) return;
    if (++this.#unansweredChecks > MAX_UNANSWERED_CHECKS) this.#ended.abort(createFrozenServerError(url));
    else
      checkAlive(this.signal).then(
        () => (this.#unansweredChecks = 0),
        () => {},
      );
  }

  #endQuiet(): void {
    if (this.#isQuiet) this.#options.onQuiet?.(null);
    this.#isQuiet = false;
  }

  /** A reply that is still arriving is left to finish. */
  #yieldIfReplaced(): void {
    if (this.#options.replaced?.aborted && (this.#isQuiet || !this.#hasBegun)) this.#ended.abort(createReplacedError());
  }
}
