// This file does the product's main job on any system, so it uses nothing that only Linux has.
import { expect, onTestFinished, test } from 'vitest';
import { createRepository, FIXED, REQUEST, scriptFix, testsPass } from './support/failing-test.ts';
import { isRunning } from './support/installed.ts';
import { startModel } from './support/model.ts';
import { createWorld, filesIn, until } from './support/world.ts';

const ACCELERATOR = process.env.GUESTHOUSE_TEST_ACCELERATOR;
const MECHANISMS = { vz: 'Apple Virtualization', tcg: 'software emulation' };

test(`on ${ACCELERATOR}, the agent fixes a failing test in a VM, and the user reviews, applies and undoes the fix`, {
  timeout: 30 * 60 * 1000,
}, async () => {
  const model = await startModel();
  onTestFinished(() => model.stop());
  scriptFix(model);
  const world = createWorld({ ...model.env, GUESTHOUSE_BOOT_SECONDS: '600' });
  onTestFinished(() => world.dispose());
  /** Unlike `world.cli`, this starts the command as a process, as a user would. */
  async function guesthouse(...args) {
    const { status, stdout, stderr } = await world.start(args).done;
    expect(status, `guesthouse ${args.join(' ')}\n${stdout}${stderr}\n${world.engineLog()}`).toBe(0);
    return stdout;
  }
  const cli = async (...args) => JSON.parse(await guesthouse('--json', ...args));

  // Soft checks fail the test but let it go on, so that a computer with a problem still shows whether the job works.
  const doctor = await world.start(['doctor']).done;
  console.log(doctor.stdout + doctor.stderr);
  expect.soft(doctor.status, "doctor's exit status").toBe(0);
  expect.soft((await world.attempt('doctor')).value.accelerator, 'the accelerator in force').toBe(ACCELERATOR);

  const folder = createRepository(world, 'my shop');
  const before = filesIn(folder);
  expect(testsPass(folder)).toBe(false);
  const { task, reply } = await cli('run', '--folder', folder, '--model', 'compatible/mock', REQUEST);
  expect(reply).toContain('the test passes');
  const { sandbox } = (await world.call('task/read', { task })).task;
  expect.soft(sandbox.mechanism).toContain(MECHANISMS[ACCELERATOR] ?? `hardware acceleration (${ACCELERATOR})`);

  expect(await cli('changes', task)).toMatchObject([{ path: 'src/total.js', kind: 'modified' }]);
  expect(await guesthouse('diff', task)).toMatch(/^-.*sum - price.*\n\+.*sum \+ price/m);
  expect(filesIn(folder)).toEqual(before);

  expect((await cli('apply', task)).applied).toEqual(['src/total.js']);
  expect([filesIn(folder), testsPass(folder)]).toEqual([{ ...before, 'src/total.js': FIXED }, true]);
  await cli('undo', task);
  expect(filesIn(folder)).toEqual(before);

  // The second start takes another path than the first: it wakes a saved state, or boots a disk that has been used.
  await guesthouse('exec', task, '--', 'sh', '-c', 'uname -s >~/kept');
  const { pid, vms } = await cli('engine', 'status');
  await cli('engine', 'stop');
  await until(() => ![pid, vms[0].pid].some(isRunning));
  expect(await guesthouse('exec', task, '--', 'sh', '-c', 'cat ~/kept')).toBe('Linux\n');
});
