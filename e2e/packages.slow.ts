import { afterAll, beforeAll, expect, test } from 'vitest';
import { createWorld, HOST_REGISTRIES } from './support/world.ts';

const world = createWorld(HOST_REGISTRIES);
let task: string;

// Full autonomy opens the package sources and nothing else.
beforeAll(async () => {
  ({ task } = await world.cli('new', '--mode', 'auto'));
});
afterAll(() => world.dispose());

test.each([
  ['apt-get', 'sudo apt-get -qq update && sudo apt-get -qq install -y hello >/dev/null && hello', 'Hello, world!\n'],
  ['npm', `npm install --silent --no-audit is-number && node -p "require('is-number')('5')"`, 'true\n'],
  ['pip', 'pip install -q six && python -c "import six; print(six.PY3)"', 'True\n'],
])('%s installs a real package in the guest', async (_name, script, output) => {
  expect(await world.sh(task, script)).toBe(output);
  expect(await world.cli('approvals')).toEqual([]);
  expect((await world.cli('network', task)).filter(({ verdict }) => verdict !== 'allowed')).toEqual([]);
});
