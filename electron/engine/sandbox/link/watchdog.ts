import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism, loadavg } from 'node:os';

/** A dead link has to be noticed within 15 seconds, and a guest is pinged every two. */
export const MAX_SILENCE_SECONDS = 12;
/** Most waits are short, so the CPU share is measured only after this many seconds. */
const UNMEASURED_SECONDS = 3;
/** Every second counts for at least this much, because a hostile guest can keep its hypervisor waiting for the disk. */
const MIN_SHARE = 0.1;

/** Each call returns the share of the time since the last call in which the host let a process run, up to 1. */
export type CpuShareMeter = () => number;

/** Reads for each thread how many nanoseconds it has queued for a processor, and whether it is waiting for a disk. */
function readThreadStats(pid: number): Map<string, { queued: number; blocked: boolean }> {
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

export function createCpuShareMeter(pid: number): CpuShareMeter {
  const byLoad = (): number => Math.min(1, availableParallelism() / (loadavg()[0] ?? 0));
  const sample = (): { threads: ReturnType<typeof readThreadStats>; at: number } | null => {
    try {
      return { threads: readThreadStats(pid), at: performance.now() };
    } catch {
      return null;
    }
  };
  let last = sample();
  return () => {
    const [before, now] = [last, sample()];
    last = now;
    // Only Linux has these figures for one process. Other systems fall back on the load average.
    if (!before || !now?.threads.size) return byLoad();
    const waits = [...now.threads].map(([id, { queued, blocked }]) =>
      blocked ? 1 : (queued - (before.threads.get(id)?.queued ?? 0)) / 1e6 / (now.at - before.at),
    );
    // The kernel books a long wait only when it ends, so the share may be negative. That corrects the earlier readings.
    return 1 - Math.max(...waits);
  };
}

export interface Watchdog extends Disposable {
  /** Restarts the countdown. */
  reset(): void;
}

/**
 * Calls `onTimeout` when a guest has had `seconds` in which it could have answered. Time is counted in ticks and not
 * read from a clock, so a host's sleep costs only one tick. On an overloaded host the wait stretches, at most tenfold.
 */
export function startWatchdog(seconds: number, startMeter: () => CpuShareMeter, onTimeout: () => void): Watchdog {
  let ticks = 0;
  let spent = 0;
  let meter: CpuShareMeter | null = null;
  const timer = setInterval(() => {
    spent += meter?.() ?? 1;
    if (++ticks === UNMEASURED_SECONDS) meter = startMeter();
    if (Math.max(spent, ticks * MIN_SHARE) < seconds - 0.5) return;
    clearInterval(timer);
    onTimeout();
  }, 1000);
  return {
    reset() {
      ticks = 0;
      spent = 0;
      meter = null;
    },
    [Symbol.dispose]: () => clearInterval(timer),
  };
}
