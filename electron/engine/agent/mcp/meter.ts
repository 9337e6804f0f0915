import { MCP_LIMITS } from '../../../protocol/mcp.ts';

const MOST_FETCHES = 1000;
const NEWLINE = 10;

/** Counts what a server sends from one request of ours to the next, so that no flood fills or stalls the engine. */
export class Meter {
  readonly #onFlood: (why: string) => void;
  #used = { bytes: 0, lines: 0, fetches: 0 };

  constructor(onFlood: (why: string) => void) {
    this.#onFlood = onFlood;
  }

  reset(): void {
    this.#used = { bytes: 0, lines: 0, fetches: 0 };
  }

  /** False once there is too much. With `isLines`, each line costs the work of a message. */
  admits(data: Uint8Array, isLines: boolean): boolean {
    this.#used.bytes += data.length;
    if (isLines) for (let at = data.indexOf(NEWLINE); at >= 0; at = data.indexOf(NEWLINE, at + 1)) this.#used.lines++;
    return this.#isWithin();
  }

  /** A server can make us reconnect, or answer it, without end. */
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
