import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { getDockerVariables, getPodmanVariables, startDocker } from '../scripts/steps/runtimes.ts';
import { CONTAINER } from './support/containers.ts';
import { SMALL_PROJECTS } from './support/small-projects.ts';
import { createWorld, HOST_REGISTRIES } from './support/world.ts';

// These show that a container's few capabilities are enough for real packages, through the gate.

describe.each([
  ['Podman', getPodmanVariables, async () => null],
  ['Docker', getDockerVariables, startDocker],
])('%s', (_name, getVariables, startRuntime) => {
  const world = createWorld({ ...HOST_REGISTRIES, ...getVariables() });
  let daemon: AsyncDisposable | null;
  let task: string;

  // Full autonomy opens the package sources and nothing else.
  beforeAll(async () => {
    daemon = await startRuntime();
    const folder = world.folder('projects', SMALL_PROJECTS);
    ({ task } = await world.cli('new', '--mode', 'auto', '--folder', folder, ...CONTAINER));
  });
  afterAll(async () => {
    await world.cli('rm', task, '--yes');
    await world.cli('trash', 'empty', '--yes');
    await world.dispose();
    await daemon?.[Symbol.asyncDispose]();
  });

  test.each([
    ['apt-get', 'sudo apt-get install hello >&2; hello', 'Hello, world!\n'],
    ['npm', `cd $(mktemp -d); npm install --no-audit is-number >&2; node -p "require('is-number')('5')"`, 'true\n'],
    ['pip', 'pip install -q six; python -c "import six; print(six.PY3)"', 'True\n'],
    ['uv', 'cd uv; uv run python -c "import iniconfig; print(iniconfig.__name__)"', 'iniconfig\n'],
    [
      'PostgreSQL',
      `apt-get install postgresql >&2; service postgresql start >&2; su postgres -c "psql -Atc 'select 6*7'"; service postgresql stop >&2`,
      '42\n',
    ],
  ])('%s works at the first try', async (_tool, script, output) => {
    expect(await world.sh(task, script)).toBe(output);
    expect((await world.cli('network', task)).filter(({ verdict }) => verdict !== 'allowed')).toEqual([]);
  });

  test('a command that starts processes without end is held to the limit, and the task goes on', async () => {
    const spawning = `import subprocess
started = []
try:
    while len(started) < 5000: started.append(subprocess.Popen(['sleep', '600']))
except OSError:
    pass
for each in started: each.kill()
print(len(started))`;
    const count = Number(await world.sh(task, `python3 - <<'END'\n${spawning}\nEND`));
    expect([count > 4000, count < 4096, await world.sh(task, 'echo alive')]).toEqual([true, true, 'alive\n']);
  });
});
