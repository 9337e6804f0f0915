import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../../../protocol/failure.ts';
import { getLayout } from '../../sandbox/layout.ts';
import { MODEL_PORT, PROXY_PORT, type Sandbox } from '../../sandbox/sandbox.ts';
import { BROWSER_PROXY_PORT } from '../browser-hosts.ts';
import { ROUTE_PORTS } from '../routes/table.ts';

const MAX_PORTS = 20;
const MAX_REPORT_LENGTH = 4096;
/** The pause between reports keeps a hostile guest from flooding the engine and the window. */
const REPORT_INTERVAL_MS = 250;
const REOPEN_DELAY_MS = 2000;

/** A page that reached a proxy or a route would have the task's network access and credentials. */
function isReservedPort(port: number): boolean {
  return [PROXY_PORT, BROWSER_PROXY_PORT, MODEL_PORT, ...ROUTE_PORTS].includes(port);
}

export function parsePortReport(report: string): number[] {
  const ports = report.split(' ').flatMap((word) => (/^[1-9]\d{0,4}$/.test(word) ? [Number(word)] : []));
  return [...new Set(ports)].filter((port) => port <= 65_535 && !isReservedPort(port)).slice(0, MAX_PORTS);
}

/** Tracks the ports that listen in one task's sandbox. Tracking a port opens nothing on the host. */
export class GuestPorts {
  listening: readonly number[] = [];
  readonly #onChange: () => void;
  #sandbox: Sandbox | null = null;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /** Keeps `listening` up to date, and resolves when the sandbox has ended. */
  async watch(sandbox: Sandbox): Promise<void> {
    this.#sandbox = sandbox;
    const show = (ports: number[]): void => {
      if (this.#sandbox !== sandbox || ports.join() === this.listening.join()) return;
      this.listening = ports;
      this.#onChange();
    };
    const read = async (watch: Duplex): Promise<void> => {
      let rest = '';
      for await (const chunk of watch) {
        const lines = (rest + chunk).split('\n');
        rest = (lines.pop() ?? '').slice(0, MAX_REPORT_LENGTH);
        const latest = lines.at(-1);
        if (latest !== undefined && sandbox.isAlive) show(parsePortReport(latest.slice(0, MAX_REPORT_LENGTH)));
        await sleep(REPORT_INTERVAL_MS, undefined, { ref: false });
      }
    };
    const keepReading = async (): Promise<void> => {
      while (sandbox.isAlive) {
        await read(await sandbox.openPortWatch()).catch(() => {});
        await sleep(REOPEN_DELAY_MS, undefined, { ref: false });
      }
    };
    // If the port watcher fails, no ports are offered, but the user can still name a port.
    await Promise.race([keepReading().catch(() => {}), sandbox.ended]);
    show([]);
    // The task may stay in memory for months, and must not keep the ended sandbox's streams there.
    if (this.#sandbox === sandbox) this.#sandbox = null;
  }

  async dial(port: number): Promise<Duplex> {
    if (isReservedPort(port)) throw new Failure('usage', `Port ${port} of the sandbox is Guesthouse's own.`);
    const stream = this.#sandbox?.isAlive ? await this.#sandbox.dial(port) : null;
    if (!stream)
      throw new Failure('not_found', `Nothing listens on port ${port} in the sandbox. Start the server first.`);
    return stream.on('error', () => {});
  }

  /**
   * Connects to a port that a page has named, and not the user. Where the sandbox shares this computer's loopback, that
   * must be a port on which one of its commands is known to listen.
   */
  async dialForPage(port: number): Promise<Duplex> {
    if (this.#sandbox && !getLayout(this.#sandbox).hasOwnNamespaces && !this.listening.includes(port))
      throw new Failure('not_found', `No command of this task is known to listen on port ${port}.`);
    return this.dial(port);
  }
}
