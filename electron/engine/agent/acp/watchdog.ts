import { plural } from '../../../protocol/format.ts';
import type { AgentConnection } from './connection.ts';

const TICK_MS = 1000;

function formatDuration(seconds: number): string {
  return seconds < 120 ? plural(seconds, 'second') : plural(Math.round(seconds / 60), 'minute');
}

/** Ends an agent that stays silent for too long. It counts ticks, so time in which the host slept does not count. */
export class Watchdog implements Disposable {
  readonly #timer: NodeJS.Timeout;
  #silentMs = 0;

  /** `getLimitMs` returns null while the agent has good reason to be silent for any length of time. */
  constructor(connection: Pick<AgentConnection, 'fail'>, getLimitMs: () => number | null) {
    this.#timer = setInterval(() => {
      const limit = getLimitMs();
      this.#silentMs = limit === null ? 0 : this.#silentMs + TICK_MS;
      if (limit !== null && this.#silentMs > limit)
        connection.fail(`sent nothing for ${formatDuration(Math.round(limit / 1000))}, and was ended`);
    }, TICK_MS);
  }

  reset(): void {
    this.#silentMs = 0;
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
  }
}
