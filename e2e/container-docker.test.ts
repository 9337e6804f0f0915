import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { getDockerVariables, startDocker } from '../scripts/steps/runtimes.ts';
import {
  CONTAINER,
  createClient,
  expectConfined,
  expectDropIsSurvived,
  readRecord,
  removeAll,
} from './support/containers.ts';
import { describeContract } from './support/contract.ts';
import { createRemoteMachine } from './support/remote-machine.ts';
import { createWorld } from './support/world.ts';

// Docker's daemon needs root.
describe.skipIf(process.getuid() !== 0)('Docker', () => {
  const direct = getDockerVariables();
  const docker = createClient('docker', direct);
  const remote = createRemoteMachine({ DOCKER_HOST: direct.DOCKER_HOST });
  /** This is a laptop with Docker's client and no daemon. */
  const laptop = {
    ...{ ...direct, DOCKER_HOST: `unix://${remote.folder}/stopped.sock`, DOCKER_CONFIG: join(remote.folder, 'docker') },
    PATH: `${remote.folder}:${process.env.PATH}`,
  };
  let daemon: AsyncDisposable;
  let folder: string;

  beforeAll(async () => {
    [daemon] = await Promise.all([startDocker(), remote.start()]);
    await createClient('docker', laptop)('context', 'create', 'big', '--docker', 'host=ssh://big');
    const proxies = { default: { httpsProxy: 'http://me:password@proxy.invalid' } };
    writeFileSync(join(laptop.DOCKER_CONFIG, 'config.json'), JSON.stringify({ proxies }));
  });
  afterAll(async () => {
    remote.stop();
    await daemon[Symbol.asyncDispose]();
  });

  describeContract({
    title: 'on another machine, over SSH',
    isolation: 'container',
    mechanism: /^Docker [\d.]+\S*, not rootless, sharing the kernel of "big"$/,
    told: 'a Debian container',
    variables: laptop,
    async setUp({ world }, project) {
      folder = project;
      await world.cli('containers', 'set', '--folder', folder, '--machine', 'big');
      await world.cli('containers', 'prepare', '--folder', folder);
    },
    moreTests(suite) {
      test('it is confined as promised', async () => {
        await suite.world.sh(suite.sharedTask, 'true');
        await expectConfined(suite.world, suite.sharedTask, docker);
      });

      test('a dropped connection loses no change and runs nothing twice', () =>
        expectDropIsSurvived(suite, suite.sharedTask, folder, remote, docker));

      test('a refused login and an unknown name each have their own message', async () => {
        const set = async (machine) =>
          (await suite.world.attempt('containers', 'set', '--folderless', '--machine', machine)).value.error.message;
        remote.acceptKey(false);
        expect(await set('big').finally(() => remote.acceptKey(true))).toMatch(
          /^The login to "big" was refused.*SSH agent/,
        );
        expect(await set('small')).toMatch(/no Docker context named "small".*docker context create small/);
        expect(await suite.world.cli('containers', '--folderless')).toMatchObject({ machine: null });
      });
    },
  });

  test('on this computer, a fork has what was installed, and the two are removed apart', async () => {
    await using world = createWorld(direct);
    const { task } = await world.cli('new', '--folder', world.folder('local', { 'a.txt': 'a\n' }), ...CONTAINER);
    await world.sh(task, 'echo system >/opt/mark; echo home >~/mark; echo b >b.txt');
    const { owner } = readRecord(world, task);
    const { task: fork } = await world.cli('fork', task, '--yes');
    await world.cli('rm', task, '--yes');
    await world.cli('trash', 'empty', '--yes');
    expect(await world.sh(fork, 'cat /opt/mark ~/mark b.txt')).toBe('system\nhome\nb\n');
    expect((await world.cli('show', fork)).sandbox.mechanism).toMatch(/not rootless, sharing this computer's kernel$/);
    await removeAll(world, docker, owner);
  });

  test.each([
    ['is stopped', laptop, /Docker is not running\. Run "sudo systemctl start docker"/],
    ['is pointed at another machine', { ...laptop, DOCKER_HOST: 'ssh://big' }, /another machine.*has not chosen/],
  ])('no task is made while it %s', async (_name, variables, message) => {
    await using world = createWorld(variables);
    const { value } = await world.attempt('new', ...CONTAINER);
    expect([value.error.message, await world.cli('tasks')]).toEqual([expect.stringMatching(message), []]);
  });
});
