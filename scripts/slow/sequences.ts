import { runSequences } from '../../electron/engine/folders/testing/run-sequences.ts';
import { Failure, getErrorMessage } from '../../electron/protocol/failure.ts';

const formatCount = (value: number): string => value.toLocaleString('en');

/** Runs the model-based test of the folder writer at length, and prints what it covered. */
export async function testSequences(args: readonly string[]): Promise<number> {
  const [count = 10_000, seed = 1] = args.map(Number);
  if (!Number.isSafeInteger(count) || !Number.isSafeInteger(seed) || count < 1)
    throw new Failure('usage', 'COUNT and SEED must be whole numbers, and COUNT at least 1.');
  const started = performance.now();
  try {
    const { sequences, operations, crashes, sweeps, sweptCrashes, events } = await runSequences(
      count,
      seed,
      (counts) => {
        if (counts.sequences % 1000 === 0) console.error(`${formatCount(counts.sequences)} of ${formatCount(count)}`);
      },
    );
    console.log(`Sequences:        ${formatCount(sequences)} (seeds ${seed} to ${seed + count - 1}), none failed`);
    console.log(`Operations:       ${formatCount(operations)}`);
    console.log(`Crashes injected: ${formatCount(crashes + sweptCrashes)}`);
    console.log(`  at random:      ${formatCount(crashes)}`);
    console.log(
      `  in sweeps:      ${formatCount(sweptCrashes)}, at every step of ${formatCount(sweeps)} applies and undos`,
    );
    console.log('Among the operations:');
    for (const [event, times] of Object.entries(events)) console.log(`${formatCount(times).padStart(8)} ${event}`);
    console.log(`Time:             ${((performance.now() - started) / 1000).toFixed(1)} s`);
    return 0;
  } catch (error) {
    console.error(getErrorMessage(error));
    return 1;
  }
}
