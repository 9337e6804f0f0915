import { execFileSync, spawn } from 'node:child_process';
import { appendFileSync, cpSync, existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { getCacheFolder } from '../electron/client/app-folders.ts';
import { getPodmanVariables } from '../scripts/steps/runtimes.ts';
import {
  CONTAINER,
  createClient,
  expectConfined,
  expectDropIsSurvived,
  getContainerName,
  listOwned,
  readRecord,
  removeAll,
} from './support/containers.ts';
import { describeContract } from './support/contract.ts';
import { bash, call, getMessageText } from './support/model.ts';
import { createRemoteMachine } from './support/remote-machine.ts';
import { openSuite, startSuite } from './support/suite.ts';
import { createWorld, until } from './support/world.ts';

const variables = getPodmanVariables();
const podman = createClient('podman', variables);
const isRunning = async (name) => (await podman('inspect', '--format', '{{.State.Running}}', name)) === 'true';
const listNotices = async (world, task) =>
  (await world.call('task/read', { task })).messages.filter(({ role }) => role === 'notice').map(({ text }) => text);

/** Returns variables for a Podman with more settings. */
function withSettings(folder, text) {
  const file = join(folder, 'containers.conf');
  writeFileSync(file, readFileSync(variables.CONTAINERS_CONF, 'utf8') + text);
  return { ...variables, CONTAINERS_CONF: file };
}

describeContract({
  title: 'Podman on this computer',
  isolation: 'container',
  mechanism: /^Podman [\d.]+, (not )?rootless, sharing this computer's kernel$/,
  told: 'a Debian container',
  variables: { ...variables, ftp_proxy: 'http://me:password@proxy.invalid' },
  setUp: ({ world }) => world.cli('containers', 'prepare'),
  moreTests(suite) {
    test('it is confined as promised', async () => {
      await suite.world.sh(suite.sharedTask, 'true');
      await expectConfined(suite.world, suite.sharedTask, podman);
    });

    test('a package installs files of another account, and the browser and the skills are there', async () => {
      const build = `cd /tmp; mkdir -p pkg/DEBIAN pkg/srv; echo packed >pkg/srv/file; chown 33:33 pkg/srv/file
        printf 'Package: pkg\\nVersion: 1\\nArchitecture: all\\nMaintainer: none\\nDescription: none\\n' >pkg/DEBIAN/control
        dpkg-deb -b pkg >&2; sudo dpkg -i pkg.deb >&2; stat -c %U /srv/file; echo '<h1>Drawn</h1>' >/tmp/page.html`;
      expect(await suite.world.sh(suite.sharedTask, build)).toBe('www-data\n');
      const [page] = await suite.turn(
        suite.sharedTask,
        'Look',
        call('browser', { action: 'open', url: '/tmp/page.html' }),
      );
      expect(page).toContain('Drawn');
      expect(getMessageText(suite.model.requests.at(-1).messages[0])).toContain('skills/spreadsheets');
    });

    test('more than a window holds, with the keys that detach a client, arrives whole, beside a command whose output nobody reads', async () => {
      const stuck = suite.world.start(['exec', suite.sharedTask, '--', 'yes']);
      stuck.child.stdout.pause();
      onTestFinished(() => void stuck.child.kill('SIGKILL'));
      const input = 'é\x10\x11\x10\0\x10\x10123\n'.repeat(400_000);
      const { stdout } = await suite.world.start(['exec', suite.sharedTask, '--', 'cat'], { input }).done;
      expect(stdout === input).toBe(true);
    });
  },
});

describe('the disks and images of containers', () => {
  const suite = openSuite(variables);
  const cli = (...args) => suite.world.cli(...args);
  const sh = (task, script) => suite.world.sh(task, script);
  const errorOf = async (...args) => (await suite.world.attempt(...args)).value.error?.message;
  const newProject = () => suite.folder('project', { 'a.txt': 'a\n', '.gitignore': 'node_modules/\n' });
  const newTask = (folder = newProject()) => suite.newTask('--folder', folder, ...CONTAINER);
  let base: string;

  /** Makes an image of the user's own from ours, and returns its name. */
  async function buildImage(name, script, ...changes) {
    const [container, tag] = [`build-${process.pid}`, `localhost/${name}-${process.pid}:latest`];
    const limits = ['--ulimit', 'nofile=1024', '--ulimit', 'nproc=1024'];
    await podman('run', '--name', container, '--network', 'none', ...limits, base, 'sh', '-ec', script);
    const id = await podman('commit', '--quiet', ...changes.flatMap((change) => ['--change', change]), container, tag);
    await podman('rm', container);
    onTestFinished(() => podman('rmi', '--force', id));
    return tag;
  }

  beforeAll(async () => {
    ({ digest: base } = await cli('containers', 'prepare'));
  }, 900_000);

  test('a container that will not end by itself is stopped when its engine is killed', async () => {
    const task = await newTask();
    await sh(task, 'true');
    const name = getContainerName(suite.world, task);
    // With the link frozen, nothing in the container learns that the engine has gone.
    await podman('exec', name, 'pkill', '-STOP', '--full', 'run/container');
    await suite.world.crash();
    // The container's own patience is a minute.
    await until(async () => !(await isRunning(name)), 40);
    expect(await sh(task, 'cat a.txt')).toBe('a\n');
  });

  test('what is left over is found by its label and removed, and nothing else is', async () => {
    const task = await newTask();
    await sh(task, 'true');
    const { owner, id, target } = readRecord(suite.world, task);
    const label = (value) => ['--label', `app.guesthouse.owner=${value}`];
    const [left, others, unlabelled, unknown] = ['a', 'b', 'c', 'd'].map(
      (digit) => `guesthouse-${String(process.pid).padStart(16, digit)}`,
    );
    const derived = `users-own-${process.pid}`;
    onTestFinished(() => podman('rm', '--ignore', others, unlabelled, unknown, derived));
    await podman('volume', 'create', ...label(owner), `${left}-work`);
    await podman('create', '--name', left, ...label(owner), '--volume', `${left}-work:/work`, base, 'true');
    await podman('create', '--name', others, ...label('another'), base, 'true');
    await podman('create', '--name', unlabelled, base, 'true');
    await podman('create', '--name', unknown, ...label(owner), base, 'true');
    // A killed engine had begun the first three. Only the first has all the marks of being its own.
    for (const name of [left, others, unlabelled])
      writeFileSync(
        join(suite.world.home, 'containers', name.slice(-16)),
        JSON.stringify({ owner, target, mayRun: true }),
      );
    await podman('create', '--name', derived, ...label(owner), base, 'true');
    await suite.world.crash();
    await cli('tasks');
    const kept = ['', '-home', '-work'].map((suffix) => `guesthouse-${id}${suffix}`);
    await until(
      async () => (await listOwned(podman, owner).catch(() => [])).join() === [...kept, unknown, derived].sort().join(),
    );
    expect((await podman('ps', '--all', '--format', '{{.Names}}')).split('\n')).toEqual(
      expect.arrayContaining([others, unlabelled]),
    );
  });

  test('pruning costs what was installed, removing the volumes costs no collected change, and the chat says so', async () => {
    const task = await newTask();
    await sh(task, 'touch /opt/mark ~/mark; mkdir node_modules; touch node_modules/mark; echo b >b.txt');
    const name = getContainerName(suite.world, task);
    const listMarks = () => sh(task, 'cat b.txt; ls /opt/mark ~/mark node_modules/mark 2>/dev/null || :');
    await cli('engine', 'stop');
    await podman('rm', name);
    expect(await listMarks()).toBe('b\n/home/agent/mark\nnode_modules/mark\n');
    expect((await listNotices(suite.world, task)).join()).toContain('container had been removed from Podman');
    await cli('engine', 'stop');
    await podman('rm', name);
    await podman('volume', 'rm', `${name}-work`, `${name}-home`);
    expect(await listMarks()).toBe('b\n');
    expect((await listNotices(suite.world, task)).join()).toContain('files had been removed from Podman');
  });

  test('Repair replaces a system that the agent has broken, and keeps the copy', async () => {
    const task = await newTask();
    await sh(task, 'mkdir node_modules; echo kept >node_modules/mark; rm /usr/bin/python3');
    await cli('engine', 'stop');
    expect(await cli('repair', task, '--yes')).toMatchObject({ step: 'system' });
    expect(await sh(task, 'cat node_modules/mark')).toBe('kept\n');
  });

  test('a copy of the data folder works on a clone, and leaves the original alone', async () => {
    const task = await newTask();
    await sh(task, 'echo first >~/mark');
    await cli('engine', 'stop');
    await using copy = createWorld(variables);
    cpSync(suite.world.home, copy.home, { recursive: true });
    expect(await copy.sh(task, 'cat ~/mark; echo second >~/mark')).toBe('first\n');
    await removeAll(copy, podman, readRecord(copy, task).owner);
    expect((await copy.cli('clean', '--yes')).warnings).toEqual([
      expect.stringContaining(`podman rm ${getContainerName(suite.world, task)}`),
    ]);
    expect(await sh(task, 'cat ~/mark')).toBe('first\n');
  });

  test("a task's directory that was taken away keeps its disk, and a fork's fork outlives the fork", async () => {
    const task = await newTask();
    await sh(task, 'echo installed >/opt/mark');
    const { task: fork } = await cli('fork', task, '--yes');
    const { task: last } = await cli('fork', fork, '--yes');
    await cli('rm', fork, '--yes');
    const directory = join(suite.world.home, 'tasks', last);
    await cli('trash', 'empty', '--yes');
    expect((await cli('clean', '--yes')).warnings).toEqual([]);
    renameSync(directory, join(suite.world.base, 'aside'));
    expect((await cli('clean', '--yes')).warnings).toEqual([expect.stringContaining(`${directory} is missing`)]);
    renameSync(join(suite.world.base, 'aside'), directory);
    expect([await sh(last, 'cat /opt/mark'), (await cli('disks')).unmeasured]).toEqual(['installed\n', 2]);
  });

  test('the clean-up is not held up by a rewound turn, or by the fork of a task whose start failed', async () => {
    const folder = newProject();
    const task = await newTask(folder);
    await suite.turn(task, 'One', bash('touch one'));
    await suite.turn(task, 'Two', 'Done.');
    await cli('rewind', task, String((await cli('checkpoints', task)).at(-2).number));
    const image = await buildImage('gone', 'true');
    await cli('containers', 'set', task, '--image', image);
    await podman('rmi', image);
    const failed = await newTask(folder);
    await expect(sh(failed, 'true')).rejects.toThrow('no longer has the image');
    await cli('rm', (await cli('fork', failed, '--yes')).task, '--yes');
    expect((await cli('clean', '--yes')).warnings).toEqual([]);
  });

  test("the user's certificate authorities are trusted, each by a link that Java's store follows", async () => {
    const folder = suite.folder('authority');
    const request = 'req -x509 -newkey ed25519 -nodes -subj /CN=Company -keyout key -out own.pem';
    execFileSync('openssl', request.split(' '), { cwd: folder, stdio: 'ignore' });
    await using world = createWorld({ ...variables, NODE_EXTRA_CA_CERTS: join(folder, 'own.pem') });
    const { task } = await world.cli('new', ...CONTAINER);
    const line = readFileSync(join(folder, 'own.pem'), 'utf8').split('\n')[1];
    const script = `cd /etc/ssl/certs; grep -cF '${line}' ca-certificates.crt; readlink $(grep -lF '${line}' *.pem)`;
    expect(await world.sh(task, script)).toMatch(/^1\n\/usr\/local\/share\/ca-certificates\/guesthouse-\d+\.crt\n$/);
    await removeAll(world, podman, readRecord(world, task).owner);
  });

  test('the limit on memory holds, and a new one holds from the next start', async () => {
    const task = await newTask();
    const allocate = () => sh(task, `python3 -c 'b"x" * 400 * 2**20' 2>/dev/null && echo fits || echo "ended $?"`);
    expect(await allocate()).toBe('fits\n');
    await cli('containers', 'set', task, '--memory', '256MB');
    await cli('engine', 'stop');
    expect(await allocate()).toBe('ended 137\n');
  });

  test("a project's image is pinned, gives its variables, and is no longer described as ours", async () => {
    const folder = newProject();
    const image = await buildImage(
      'own',
      'echo one >/version; rm /usr/bin/rg /usr/bin/rsync /usr/bin/sudo',
      'ENV TOOL=set',
      'USER 1000',
    );
    const { digest } = await cli('containers', 'set', '--folder', folder, '--image', image);
    await buildImage('own', 'echo two >/version');
    const task = await newTask(folder);
    expect(await suite.turn(task, 'Which', bash('cat /version a.txt; echo $TOOL'))).toEqual([
      'one\na\nset\n[Exit status 0]',
    ]);
    const instructions = getMessageText(suite.model.requests.at(-1).messages[0]);
    expect([instructions.includes(`own image, ${image}`), instructions.includes('skills/spreadsheets')]).toEqual([
      true,
      false,
    ]);
    expect((await cli('containers', task)).report.limits.join()).toContain('no ripgrep');
    expect((await cli('containers', 'set', task, '--memory', '1GB')).digest).toBe(digest);

    await cli('containers', 'set', task, '--image', image);
    expect(await sh(task, 'cat /version')).toBe('one\n');
    await cli('reset', task, '--yes');
    expect(await sh(task, 'cat /version')).toBe('two\n');
    await removeAll(suite.world, podman, readRecord(suite.world, task).owner);
  });

  test('an image that is not there, or lacks what is needed, is refused with the reason', async () => {
    const set = (...options) => errorOf('containers', 'set', '--folderless', ...options);
    expect(await set('--image', 'localhost/absent')).toMatch(/pulls nothing.*"podman pull localhost\/absent"/);
    expect(await set('--image', await buildImage('bare', 'rm /usr/bin/python3.* /usr/bin/bash'))).toMatch(
      /lacks Python 3\.9.*and bash/,
    );
    expect(await set('--image', await buildImage('empty', 'rm /bin/sh'))).toContain('It has no /bin/sh');
    expect(await set('--image=--privileged')).toContain('An image is named as');
    expect(await cli('containers', '--folderless')).toMatchObject({ image: null });
  });

  test('a starting point brings what was installed, and is made anew for another image', async () => {
    const folder = newProject();
    const first = await newTask(folder);
    const script = join(
      suite.folder('scripts', {
        'set-up': 'cat /version >/opt/mark || echo ours >/opt/mark\nmkdir node_modules; touch node_modules/x /tmp/x',
      }),
      'set-up',
    );
    await cli('prepare', 'run', first, '--script', script);
    expect(await sh(await newTask(folder), 'cat /opt/mark; ls node_modules /tmp')).toBe(
      'ours\n/tmp:\n\nnode_modules:\nx\n',
    );
    await cli('containers', 'set', first, '--image', await buildImage('next', 'echo theirs >/version'));
    const task = await newTask(folder);
    expect(await sh(task, 'cat /opt/mark')).toBe('theirs\n');
    await cli('prepare', 'remove', first);
    await removeAll(suite.world, podman, readRecord(suite.world, task).owner);
  });

  test.each([
    ['volumes = ["SHARED:/shared"]', 'a mount at /shared'],
    ['volumes = ["SHARED/hosts:/etc/hosts"]', 'a mount at /etc/hosts'],
    ['devices = ["/dev/full:/dev/extra"]', 'the device /dev/full'],
  ])("with %s in Podman's own settings no command runs, until that is taken out", async (setting, access) => {
    const shared = suite.folder('shared', { hosts: 'mine' });
    await using world = createWorld(withSettings(shared, `[containers]\n${setting.replace('SHARED', shared)}\n`));
    const { task } = await world.cli('new', ...CONTAINER);
    await expect(world.sh(task, 'true')).rejects.toThrow(`gives the container ${access}`);
    expect(readFileSync(join(shared, 'hosts'), 'utf8')).toBe('mine');
    withSettings(shared, '');
    expect(await world.sh(task, 'ls -d /shared /dev/extra /work 2>/dev/null || :')).toBe('/work\n');
    await removeAll(world, podman, readRecord(world, task).owner);
  });
});

test('without a runtime no task is made, and a VM that fails offers a container only where one works', async () => {
  await using without = createWorld();
  expect((await without.attempt('new', ...CONTAINER)).value.error.message).toMatch(
    /Neither Podman nor Docker.*Install/,
  );
  await using world = createWorld(variables);
  const { task } = await world.cli('new');
  await expect(world.sh(task, 'true')).rejects.toThrow(/move this task to the container, which is a weaker boundary/);
  expect(await world.cli('show', task)).toMatchObject({ isolation: 'vm' });
});

describe('Podman on another machine, over SSH', () => {
  const remote = createRemoteMachine();
  const socket = join(remote.folder, 'podman.sock');
  const serve = (path, ...options) =>
    spawn('podman', [...options, 'system', 'service', '--time', '600', `unix://${path}`], {
      env: { ...process.env, ...variables },
      stdio: 'ignore',
    });
  let service: ReturnType<typeof spawn>;
  beforeAll(async () => {
    service = serve(socket);
    await Promise.all([remote.start(), until(() => existsSync(socket))]);
  });
  afterAll(() => {
    service.kill();
    remote.stop();
  });

  test('a disk is not taken for removed while its connection has been pointed at another machine', async () => {
    const [store, otherSocket] = [join(remote.folder, 'other'), join(remote.folder, 'other.sock')];
    const places = ['root', 'runroot', 'tmpdir'].map((name) => `--${name}=${join(store, name)}`);
    const other = serve(otherSocket, '--storage-driver=vfs', ...places);
    onTestFinished(() => void other.kill());
    const pointAt = (path) =>
      withSettings(remote.folder, `[engine.service_destinations.big]\nuri = "unix://${path}"\n`);
    await using world = createWorld(pointAt(socket));
    await world.cli('containers', 'set', '--folderless', '--machine', 'big');
    const { task } = await world.cli('new', ...CONTAINER);
    await world.sh(task, 'true');
    const { owner } = readRecord(world, task);
    await world.cli('rm', task, '--yes');
    await world.cli('clean', '--yes');
    await until(() => existsSync(otherSocket));
    pointAt(otherSocket);
    await world.cli('trash', 'empty', '--yes');
    expect((await world.cli('clean', '--yes')).warnings).toEqual([]);
    expect(await listOwned(podman, owner)).toHaveLength(3);
    pointAt(socket);
    await world.cli('clean', '--yes');
    expect(await listOwned(podman, owner)).toEqual([]);
  });

  test('a dropped connection loses no change and runs nothing twice', async () => {
    const laptop = { ...withSettings(remote.folder, ''), HOME: remote.folder, GUESTHOUSE_CACHE: getCacheFolder() };
    const address = `ssh://${remote.user}@127.0.0.1:${remote.port}${socket}`;
    appendFileSync(
      laptop.CONTAINERS_CONF,
      `[engine.service_destinations.big]\nuri = "${address}"\nidentity = "${remote.key}"\n`,
    );
    await using suite = await startSuite(laptop);
    const folder = suite.world.folder('project', { 'a.txt': 'a\n' });
    expect(await suite.world.cli('containers', 'set', '--folder', folder, '--machine', 'big')).toMatchObject({
      runtime: 'podman',
    });
    const task = await suite.newTask('--folder', folder, ...CONTAINER);
    await expectDropIsSurvived(suite, task, folder, remote, podman);
    const { task: fork } = await suite.world.cli('fork', task, '--yes');
    expect(await suite.world.sh(fork, 'cat a.txt')).toBe('a\n');
    expect((await suite.world.cli('show', fork)).sandbox.mechanism).toMatch(/sharing the kernel of "big"$/);

    const other = suite.world.folder('private', { 'b.txt': 'b\n' });
    expect((await suite.world.attempt('folders', 'add', fork, other)).value.error.message).toMatch(
      /they run on:\n +- big/,
    );
    await suite.world.cli('folders', 'add', fork, other, '--yes');
    expect(await suite.world.sh(fork, 'cat ../private/b.txt')).toBe('b\n');
    await removeAll(suite.world, podman, readRecord(suite.world, task).owner);
  });
});
