import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { png } from './support/pictures.ts';
import { listProcessesBelow } from './support/processes.ts';
import { openSuite } from './support/suite.ts';
import { until } from './support/world.ts';

// documents.test.ts covers the formats. This file covers the VM that reads them.

const suite = openSuite();

test("a document is read by a machine of its own, which the task cannot tamper with and which does not start the task's", async () => {
  const { world } = suite;
  const task = await suite.newTask('--folder', suite.folder('office', { 'logo.png': png(8, 8) }));
  async function compare(name) {
    const { changes } = await world.call('changes/list', { task, refresh: true });
    const { version } = changes.find((change) => change.name === name);
    return world.call('changes/compare', { task, name, version });
  }
  const lie = `print('{"problem": "Nothing to see."}')`;
  await world.start(['exec', task, '--', 'sudo', 'tee', '/run/guesthouse/documents/__main__.py'], { input: lie }).done;
  expect(await world.sh(task, 'python3 /run/guesthouse/documents')).toContain('Nothing to see.');
  await world.sh(task, 'echo one > late.csv; echo three > left.csv; cp logo.png copy.png');
  const first = await compare('late.csv');
  expect(first.sections[0].rows[0].cells).toMatchObject([{ after: { value: 'one' } }]);
  const stale = world.call('changes/compare', { task, name: 'late.csv', version: 'another' });
  await expect(stale).rejects.toMatchObject({ code: 'fingerprint_mismatch' });

  // A reader ends when its client leaves.
  const spare = join(world.home, 'spare');
  const readers = () => listProcessesBelow(spare).filter(({ isQemu }) => isQemu);
  expect([readers(), readdirSync(spare)]).toEqual([[], []]);
  const { child } = world.start(['diff', task, 'left.csv']);
  await until(() => readers().length === 1);
  child.kill();
  await until(() => readers().length + readdirSync(spare).length === 0);

  const vms = async () => (await world.call('engine/status', {})).vms;
  process.kill((await vms())[0].pid, 'SIGKILL');
  await until(async () => (await vms()).length === 0);
  expect(await compare('late.csv')).toEqual(first);
  expect((await compare('copy.png')).sections).toMatchObject([{ before: null, after: { width: 8 } }]);
  expect(await vms()).toEqual([]);
});
