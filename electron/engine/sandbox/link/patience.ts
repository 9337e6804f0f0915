import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism, loadavg } from 'node:os';

/** A dead link has to be noticed within 15 seconds, and a guest is pinged every two. */
export const SILENCE_SECONDS = 12;
/** Short waits are the usual ones, and are not worth measuring. */
const UNMEASURED_SECONDS = 3;
/** A hostile guest can keep its hypervisor waiting for the disk, so even such a second counts for this much. */
const LEAST_SHARE = 0.1;

/** Each call gives the part of the time since the last one in which the host let a process run, from 0 to 1. */
export type Meter = () => number;

/** For each thread, the nanoseconds that it has queued for a processor, and whether it is waiting for a disk. */
function threadsOf(pid: number): Map<string, { queued: number; blocked: boolean }> {
  const threads = readdirSync(`/proc/${pid}/task`).flatMap((id) => {
    try {
      const read = (name: string): string => readFileSync(`/proc/${pid}/task/${id}/${name}`, 'latin1');
      return [[id, { queued: Number(read('schedstat').split(' ')[1]), blocked: /\) D /.test(read('stat')) }] as const];
    } catch {
      return [];
    }
  });
  return new Map(threads);
}

export function meterOf(pid: number): Meter {
  const byLoad = (): number => Math.min(1, availableParallelism() / (loadavg()[0] ?? 0));
  const sample = (): { threads: ReturnType<typeof threadsOf>; at: number } | null => {
    try {
      return { threads: threadsOf(pid), at: performance.now() };
    } catch {
      return null;
    }
  };
  let last = sample();
  return () => {
    const [before, now] = [last, sample()];
    last = now;
    // Only Linux tells this of one process.
    if (!before || !now?.threads.size) return byLoad();
    const waits = [...now.threads].map(([id, { queued, blocked }]) =>
      blocked ? 1 : (queued - (before.threads.get(id)?.queued ?? 0)) / 1e6 / (now.at - before.at),
    );
    // A long wait is booked only when it ends, so the share may be below zero. It makes up for the calls before it.
    return 1 - Math.max(...waits);
  };
}

export interface Patience extends Disposable {
  /** Starts the wait anew. */
  renew(): void;
}

/**
 * Calls `onEnd` when a guest has had `seconds` in which it could have answered. They are counted tick by tick and not
 * read from a clock, so a host that slept loses one tick. On an overloaded host they stretch, at most tenfold.
 */
export function waitForGuest(seconds: number, startMeter: () => Meter, onEnd: () => void): Patience {
  let ticks = 0;
  let spent = 0;
  let meter: Meter | null = null;
  const timer = setInterval(() => {
    spent += meter?.() ?? 1;
    if (++ticks === UNMEASURED_SECONDS) meter = startMeter();
    if (Math.max(spent, ticks * LEAST_SHARE) < seconds - 0.5) return;
    clearInterval(timer);
    onEnd();
  }, 1000);
  return {
    renew() {
      ticks = 0;
      spent = 0;
      meter = null;
    },
    [Symbol.dispose]: () => clearInterval(timer),
  };
}
