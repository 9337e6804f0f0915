// Runs the model-based test of the folder writer at length: node scripts/sequences.ts [count] [seed]
import { runSequences } from '../electron/engine/folders/testing/model.ts';
import { messageOf } from '../electron/protocol/failure.ts';

const [count = 10_000, seed = 1] = process.argv.slice(2).map(Number);
if (!Number.isSafeInteger(count) || !Number.isSafeInteger(seed) || count < 1) {
  console.error('Usage: node scripts/sequences.ts [count] [seed]');
  process.exit(2);
}

const figure = (value: number): string => value.toLocaleString('en');
const started = performance.now();
try {
  const { sequences, operations, crashes, sweeps, sweptCrashes, events } = await runSequences(count, seed, (counts) => {
    if (counts.sequences % 1000 === 0) console.error(`${figure(counts.sequences)} of ${figure(count)}`);
  });
  console.log(`Sequences:        ${figure(sequences)} (seeds ${seed} to ${seed + count - 1}), none failed`);
  console.log(`Operations:       ${figure(operations)}`);
  console.log(`Crashes injected: ${figure(crashes + sweptCrashes)}`);
  console.log(`  at random:      ${figure(crashes)}`);
  console.log(`  in sweeps:      ${figure(sweptCrashes)}, at every step of ${figure(sweeps)} applies and undos`);
  console.log('Among the operations:');
  for (const [event, times] of Object.entries(events)) console.log(`${figure(times).padStart(8)} ${event}`);
  console.log(`Time:             ${((performance.now() - started) / 1000).toFixed(1)} s`);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
