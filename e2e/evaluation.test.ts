import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { imageFenceVariables } from './support/image-fence.ts';
import { bash, call, startModel } from './support/model.ts';
import { FENCE } from './support/suite.ts';
import { createWorld, filesIn, ROOT } from './support/world.ts';

const model = await startModel();
const world = createWorld({ ...(await imageFenceVariables()), ...model.env });

afterAll(async () => {
  await world.dispose();
  await model.stop();
});

const evaluate = (args, env = {}) =>
  new Promise((resolve) => {
    const all = [join(ROOT, 'scripts/eval.ts'), '--cli', join(ROOT, 'dist/cli.js'), ...FENCE, ...args];
    execFile(process.execPath, all, { env: { ...world.env, TMPDIR: world.base, ...env } }, (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr }),
    );
  });

test('each check fails on an untouched folder and on a likely mistake, and passes on a solution', async () => {
  const jobs = world.folder('jobs', filesIn(join(ROOT, 'scripts/eval/jobs')));
  const { task } = await world.cli('new', '--read-only', jobs, ...FENCE);
  const verdicts = Object.entries(JSON.parse(await world.sh(task, 'cd .. && python3 -B -m jobs verify')));
  expect(verdicts).toHaveLength(20);
  for (const [name, verdict] of verdicts)
    expect(verdict, name).toEqual({ untouched: expect.any(String), botched: expect.any(String), solved: null });
});

test('a run judges the applied folder, whatever the model claims, and waits for nobody', async () => {
  model.script(
    "Raise this package's version",
    call('ask_user', { question: 'The dependency too?' }),
    bash("sed -i '0,/1.4.0/s//1.5.0/' package.json src/version.js"),
  );
  model.script('The tests fail', bash("echo 'import unittest' > test_paging.py"), 'All tests pass now.');
  const { status, stdout, stderr } = await evaluate(['compatible/mock', 'bump-version', 'fix-failing-test', '--json']);
  expect(status, stderr).toBe(0);
  const { passed, jobs, folder } = JSON.parse(stdout);
  expect(passed).toBe(1);
  expect(jobs).toMatchObject([
    { name: 'fix-failing-test', problem: 'test_paging.py was changed or deleted', ending: 'complete' },
    { name: 'bump-version', problem: null, steps: 3, calls: 2, failedCalls: 1 },
  ]);
  expect(readFileSync(join(folder, 'bump-version/chat.json'), 'utf8')).toContain('Nobody is here to decide');
});

test('a model that never answers gets no score', async () => {
  const { status, stdout, stderr } = await evaluate(['compatible/mock'], { GUESTHOUSE_MODEL_KEY: 'wrong' });
  expect({ status, stdout }).toEqual({ status: 1, stdout: '' });
  expect(stderr).toMatch(/key/);
});
