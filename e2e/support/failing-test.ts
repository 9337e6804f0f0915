import { spawnSync } from 'node:child_process';
import { bash, call } from './model.ts';
import { git } from './world.ts';

export const REQUEST = 'The test is failing. Please fix it.';
export const TEST_COMMAND = 'node test/total.test.js';
export const BROKEN = 'export function total(prices) {\n  return prices.reduce((sum, price) => sum - price, 0);\n}\n';
export const FIXED = BROKEN.replace('sum - price', 'sum + price');

/** Creates a small git repository with one failing test. */
export function createRepository(world, name = 'checkout') {
  const folder = world.folder(name, {
    'package.json': '{ "type": "module" }\n',
    'src/total.js': BROKEN,
    'test/total.test.js': [
      "import assert from 'node:assert';",
      "import test from 'node:test';",
      "import { total } from '../src/total.js';",
      "test('adds up the prices', () => assert.equal(total([2, 3]), 5));",
      '',
    ].join('\n'),
  });
  git(folder, 'init', '--quiet', '--initial-branch=main');
  git(folder, 'add', '.');
  git(folder, 'commit', '--quiet', '-m', 'Add the total');
  return folder;
}

export const testsPass = (folder) => spawnSync(process.execPath, ['--test'], { cwd: folder }).status === 0;

/**
 * Scripts the model to fix the failing test. The model claims success only if the test failed and then passed in the
 * sandbox.
 */
export function scriptFix(model) {
  model.script(
    REQUEST,
    ['I will run the tests first.', bash(TEST_COMMAND)],
    call('read_file', { path: 'src/total.js' }),
    [
      'The prices are subtracted where they should be added.',
      call('edit_file', { path: 'src/total.js', old_text: 'sum - price', new_text: 'sum + price' }),
    ],
    bash(TEST_COMMAND),
    (results) =>
      /fail 1/.test(results[0]) && results[1].includes('sum - price') && /pass 1/.test(results[3])
        ? 'Fixed: `total` now adds the prices, and **the test passes**.'
        : `Something went wrong: ${results.join('\n')}`,
  );
}
