import { formatBytes } from '../../../../protocol/format.ts';
import { MCP_LIMITS } from '../../../../protocol/mcp.ts';

const MAX_FETCHES = 1000;
const NEWLINE = 10;

/** Limits what a server may send between two requests of ours, so that a flood cannot fill or stall the engine. */
export class TrafficLimiter {
  readonly #onFlood: (why: string) => void;
  #used = { bytes: 0, lines: 0, fetches: 0 };

  constructor(onFlood: (why: string) => void) {
    this.#onFlood = onFlood;
  }

  reset(): void {
    this.#used = { bytes: 0, lines: 0, fetches: 0 };
  }

  /**
   * Returns false once a limit is passed. With `isLines`, lines are counted too, since each may be a message to parse.
   */
  allowData(data: Uint8Array, isLines: boolean): boolean {
    this.#used.bytes += data.length;
    if (isLines) for (let at = data.indexOf(NEWLINE); at >= 0; at = data.indexOf(NEWLINE, at + 1)) this.#used.lines++;
    return this.#checkLimits();
  }

  /** Requests are counted because a server could make us reconnect, or answer it, endlessly. */
  allowFetch(): boolean {
    this.#used.fetches++;
    return this.#checkLimits();
  }

  #checkLimits(): boolean {
    const { bytes, lines, fetches } = this.#used;
    const excess =
      (bytes > MCP_LIMITS.bytes && `over ${formatBytes(MCP_LIMITS.bytes)}`) ||
      ((lines > MCP_LIMITS.lines || fetches > MAX_FETCHES) && 'a flood of messages');
    if (excess) this.#onFlood(`It sent ${excess}, and was cut off.`);
    return !excess;
  }
}
