import { APICallError } from 'ai';
import { Overrun } from './bounds.ts';
import type { Connecting } from './provider.ts';

const FRESH_MS = 5 * 60_000;

/** What a provider says of its models, kept for a while. A model can be used without, so failures only leave a gap. */
export class Facts<T> {
  readonly #known = new Map<string, { value: T | null; until: number }>();

  /** `ask` gives undefined when the server will know more once the model has been used. */
  async about({ name, endpoint, signal }: Connecting, ask: () => Promise<T | null | undefined>): Promise<T | null> {
    const id = `${endpoint.url} ${name}`;
    const before = this.#known.get(id);
    if (before && before.until > Date.now()) return before.value;
    const told = await ask().catch((error: unknown) => {
      signal.throwIfAborted();
      // Asking again at each step would cost the whole deadline, or the largest answer, each time.
      if (!APICallError.isInstance(error) || error.cause instanceof Overrun) return null;
      if ((error.cause as Error | undefined)?.name === 'TimeoutError') return null;
      const status = error.statusCode ?? 500;
      // A wrong key or an outage says nothing about the model.
      return [400, 401, 403, 429].includes(status) || status >= 500 ? undefined : null;
    });
    const value = told ?? before?.value ?? null;
    this.#known.set(id, { value, until: told === undefined ? 0 : Date.now() + FRESH_MS });
    return value;
  }
}
