import { MCP_LIMITS } from '../../../protocol/mcp.ts';

const MOST_FETCHES = 1000;
const NEWLINE = 10;

/** Limits what a server may send between two requests of ours, so that a flood cannot fill or stall the engine. */
export class Meter {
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
  admits(data: Uint8Array, isLines: boolean): boolean {
    this.#used.bytes += data.length;
    if (isLines) for (let at = data.indexOf(NEWLINE); at >= 0; at = data.indexOf(NEWLINE, at + 1)) this.#used.lines++;
    return this.#isWithin();
  }

  /** Requests are counted because a server could make us reconnect, or answer it, endlessly. */
  admitsFetch(): boolean {
    this.#used.fetches++;
    return this.#isWithin();
  }

  #isWithin(): boolean {
    const { bytes, lines, fetches } = this.#used;
    const excess =
      (bytes > MCP_LIMITS.bytes && `over ${MCP_LIMITS.bytes / 1024 / 1024} MB`) ||
      ((lines > MCP_LIMITS.lines || fetches > MOST_FETCHES) && 'a flood of messages');
    if (excess) this.#onFlood(`It sent ${excess}, and was cut off.`);
    return !excess;
  }
}
