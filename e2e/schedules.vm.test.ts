import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { bash } from './support/model.ts';
import { storeModel } from './support/stored-model.ts';
import { startSuite } from './support/suite.ts';
import { filesIn, isAlive, until } from './support/world.ts';

/** The TCP and UDP sockets that a process has bound, apart from its outgoing connections. */
function listOpenPorts(pid) {
  const own = readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
    try {
      return /^socket:\[(\d+)\]$/.exec(readlinkSync(`/proc/${pid}/fd/${fd}`))?.[1] ?? [];
    } catch {
      return [];
    }
  });
  const [LISTENING, UNCONNECTED] = ['0A', '07'];
  return readdirSync(`/proc/${pid}/net`)
    .filter((table) => /^(tcp|udp)6?$/.test(table))
    .flatMap((table) => readFileSync(`/proc/${pid}/net/${table}`, 'utf8').split('\n'))
    .map((line) => line.trim().split(/\s+/))
    .filter((fields) => [LISTENING, UNCONNECTED].includes(fields[3]) && own.includes(fields[9]))
    .map(([, address]) => address);
}

test('with no client attached, a schedule runs in a VM at its time, applies its work, and opens no port', async () => {
  // Without a schedule, this engine would end a second after its last client.
  await using suite = await startSuite({ GUESTHOUSE_IDLE_SECONDS: '1' });
  const { world, model } = suite;
  const folder = world.folder('invoices', { 'a.txt': '40\n', 'b.txt': '2\n' });
  await storeModel(suite);
  const { id } = await world.cli(
    'schedules',
    'add',
    '--cron',
    '0 0 29 2 *',
    '--folder',
    folder,
    '--mode',
    'auto',
    'Add up',
  );
  const { pid } = await world.cli('engine', 'status');
  let portsDuringRun: string[];
  model.script('Add up', bash("awk '{ sum += $1 } END { print sum }' *.txt > total"), () => {
    portsDuringRun = listOpenPorts(pid);
    return 'The total is 42.';
  });
  await sleep(3500);
  expect(isAlive(pid)).toBe(true);

  await world.cli('schedules', 'edit', id, '--cron', '*/2 * * * * *');
  await until(() => filesIn(folder).total === '42\n');
  await world.cli('schedules', 'pause', id);
  expect(portsDuringRun).toEqual([]);
  // With no active schedule, the engine ends once it has stopped the run's VM.
  await until(() => !isAlive(pid));
  expect((await world.cli('schedules', 'show', id)).runs.at(-1)).toMatchObject({ cause: 'time', outcome: 'complete' });
  expect(world.engineLog()).toBe('');
});
