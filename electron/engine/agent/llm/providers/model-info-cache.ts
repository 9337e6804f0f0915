import { APICallError } from 'ai';
import type { ConnectOptions } from './provider.ts';
import { ResponseLimitError } from './response-limits.ts';

const TTL_MS = 5 * 60_000;

/**
 * Caches what a provider reports about its models. A model works without these details, so a failure just yields null.
 */
export class ModelInfoCache<T> {
  readonly #known = new Map<string, { value: T | null; until: number }>();

  /**
   * `ask` returns undefined if the answer must not be cached, as when the server knows more once the model is loaded.
   */
  async getOrFetch(
    { name, endpoint, signal }: ConnectOptions,
    ask: () => Promise<T | null | undefined>,
  ): Promise<T | null> {
    const id = `${endpoint.url} ${endpoint.workspace ?? ''} ${name}`;
    const before = this.#known.get(id);
    if (before && before.until > Date.now()) return before.value;
    const told = await ask().catch((error: unknown) => {
      signal.throwIfAborted();
      // These failures are cached, since repeating them would cost the whole timeout or size limit at every step.
      if (!APICallError.isInstance(error) || error.cause instanceof ResponseLimitError) return null;
      if ((error.cause as Error | undefined)?.name === 'TimeoutError') return null;
      const status = error.statusCode ?? 500;
      // A wrong key or an outage says nothing about the model, so it is not cached.
      return [400, 401, 403, 429].includes(status) || status >= 500 ? undefined : null;
    });
    const value = told ?? before?.value ?? null;
    this.#known.set(id, { value, until: told === undefined ? 0 : Date.now() + TTL_MS });
    return value;
  }
}
