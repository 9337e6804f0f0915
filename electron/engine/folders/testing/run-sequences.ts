import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { getErrorMessage } from '../../../protocol/failure.ts';
import { DISKS } from './disk.ts';
import { type CrashPoint, EVENTS, type Events, Sequence } from './sequence.ts';
import { temporaryDirectory, writeTree } from './tree.ts';
import { World, withoutIgnoreFiles } from './world.ts';

export interface Counts {
  sequences: number;
  /** The operations of the sequences themselves, not counting their replays. */
  operations: number;
  /** The crashes at random points of the sequences themselves. */
  crashes: number;
  /** Applies and undos that were replayed with a crash before and after each of their writing calls. */
  sweeps: number;
  sweptCrashes: number;
  events: Events;
}

/** A sequence is swept with crashes when its seed is a multiple of this. */
const SWEEP_EVERY = 100;

/**
 * Runs `count` sequences, starting at `seed`. Throws at the first that breaks an invariant, with its seed and its log.
 */
export async function runSequences(
  count: number,
  seed: number,
  onProgress?: (counts: Counts) => void,
): Promise<Counts> {
  const area = temporaryDirectory();
  const [root, outside] = [join(area, 'folder'), join(area, 'outside')];
  const events = Object.fromEntries(EVENTS.map((event) => [event, 0])) as Events;
  const counts: Counts = { sequences: 0, operations: 0, crashes: 0, sweeps: 0, sweptCrashes: 0, events };
  mkdirSync(root);
  writeTree(area, { 'outside/x': 'not connected' });
  const rules = await withoutIgnoreFiles();

  async function play(number: number, aim: CrashPoint | null): Promise<Sequence> {
    rmSync(root, { recursive: true });
    const [disk, lacks] = DISKS[number % DISKS.length] as (typeof DISKS)[number];
    using world = new World({ root, rules, lacks });
    const sequence = new Sequence(world, number, aim);
    await sequence.run(outside).catch((cause) => {
      const story = sequence.story.log.join('\n');
      throw new Error(`Sequence ${number} failed, on ${disk}: ${getErrorMessage(cause)}\n${story}`, { cause });
    });
    return sequence;
  }

  try {
    for (let number = seed; number < seed + count; number++) {
      const { operations, crashes, writes, events: own } = await play(number, null);
      for (const event of EVENTS) events[event] += own[event];
      counts.sequences++;
      counts.operations += operations;
      counts.crashes += crashes;
      for (let write = 0; number % SWEEP_EVERY === 0 && write < writes; write++) {
        for (let point = 0; (await play(number, { write, point })).hasCrashedAtPoint; point++) counts.sweptCrashes++;
        counts.sweeps++;
      }
      onProgress?.(counts);
    }
  } finally {
    rmSync(area, { recursive: true, force: true });
  }
  return counts;
}
