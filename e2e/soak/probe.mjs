// Loaded into the soak's engine. On a signal it collects the garbage, and writes down what is left.
import { readdirSync, renameSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

process.on('SIGUSR2', async () => {
  setFlagsFromString('--expose-gc');
  // The memory of a buffer goes only some time after the collection that found it.
  for (let count = 0; count < 3; count++) await sleep(5).then(() => runInNewContext('gc')());
  const { external, rss } = process.memoryUsage();
  // Compiled code goes on growing long after the start, and is no leak.
  const spaces = getHeapSpaceStatistics().filter((space) => !/code|trusted/.test(space.space_name));
  const retained = spaces.reduce((sum, space) => sum + space.space_used_size, external);
  const sample = { retained, resident: rss, descriptors: readdirSync('/proc/self/fd').length };
  writeFileSync(`${process.env.SOAK_SAMPLE}.new`, JSON.stringify(sample));
  renameSync(`${process.env.SOAK_SAMPLE}.new`, process.env.SOAK_SAMPLE);
});
