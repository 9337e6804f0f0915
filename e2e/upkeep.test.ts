import { chmodSync, readdirSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from 'vitest';
import { bash, call, textOf } from './support/model.ts';
import { png } from './support/pictures.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { filesIn, git, REBOOTS, until, writeFiles } from './support/world.ts';

const MB = 1024 * 1024;
const suite = openSuite();

const cli = (...args) => suite.world.cli(...args);
const sh = (task, script) => suite.world.sh(task, script);
const refusal = async (...args) => (await suite.world.attempt(...args)).value.error;
const newTask = async (folder) => (await cli('new', '--folder', folder, ...MODEL)).task;
const bytesOf = async (task) => (await cli('disks')).tasks.find((each) => each.task === task).bytes;

async function stopEngine() {
  await cli('engine', 'stop');
  await until(async () => (await cli('engine', 'status')).pid === null);
}

afterEach(async () => {
  for (const { id } of await cli('tasks')) await cli('rm', id, '--yes');
  await cli('trash', 'empty', '--yes');
});

test('a fork has the chat, changes, checkpoints and machine, and nothing that could take effect twice', async () => {
  const folder = suite.world.folder('notes', { 'a.txt': 'Old.\n' });
  const source = await newTask(folder);
  const picture = join(suite.world.folder('mail', { 'shot.png': png(8, 8) }), 'shot.png');
  suite.model.script('First', bash('echo New. >a.txt; echo tool >~/tool; echo edited >~/attachments/shot.png'));
  await cli('send', source, 'First', '--attach', picture);
  await cli('apply', source);
  await suite.turn(source, 'Second', call('write_file', { path: 'b.txt', content: 'Mine.\n' }));
  const [offer] = await suite.cards(source, 'apply');

  const { task: fork } = await cli('fork', source);
  const [own] = await suite.cards(fork, 'apply');
  expect([own.fingerprint, own.id === offer.id]).toEqual([offer.fingerprint, false]);
  expect((await refusal('undo', fork)).code).toBe('nothing_to_undo');
  expect(await cli('checkpoints', fork)).toEqual(await cli('checkpoints', source));
  await cli('undo', source);
  await cli('rm', source, '--yes');
  await cli('trash', 'empty', '--yes');
  await cli('storage');

  const [seen] = await suite.turn(fork, 'Third', bash('cat a.txt b.txt ~/tool ~/attachments/shot.png'));
  expect(seen).toContain('Old.\nMine.\ntool\nedited\n');
  const { messages } = suite.model.requests.at(-1);
  expect(messages.filter(({ role }) => role === 'tool').map(textOf)).toEqual([
    expect.stringContaining('status 0'),
    expect.stringContaining('b.txt'),
    seen,
  ]);
  expect(JSON.stringify(messages)).toContain('data:image/png');
  await cli('apply', fork);
  expect(filesIn(folder)).toEqual({ 'a.txt': 'Old.\n', 'b.txt': 'Mine.\n' });
  expect((await cli('rewind', fork, '1')).restored).toEqual(['b.txt']);
});

test('forks go their own ways, and a task that is at work is not forked unasked', REBOOTS, async () => {
  const source = await newTask(suite.world.folder('twins', { 'a.txt': 'Both.\n' }));
  await sh(source, 'echo both >~/own; sleep 1000 >/dev/null 2>&1 &');
  await until(async () => (await cli('show', source)).jobs.length > 0);
  expect((await refusal('fork', source)).message).toMatch(/ends:\n.*Job 1/);
  const { task: fork } = await cli('fork', source, '--yes');
  for (const task of [source, fork]) await sh(task, `echo ${task} | tee -a ~/own >${task}.txt`);
  await suite.world.crash();
  for (const task of [source, fork])
    expect([await sh(task, 'cat ~/own'), await suite.changes(task)]).toEqual([
      `both\n${task}\n`,
      [`added ${task}.txt`],
    ]);
  // A disk that was cut off by a crash is no damaged one.
  await suite.world.crash();
  expect((await cli('repair', fork, '--yes')).step).toBe('restart');
  expect((await cli('disks')).shared).toBeGreaterThan(MB);

  await cli('mode', source, 'ask');
  expect(await suite.begin(source, 'Ask first', bash('true'))).toBe('waiting');
  expect((await refusal('fork', source, '--yes')).message).toContain('still working');
  expect(readdirSync(join(suite.world.home, 'tasks')).sort()).toEqual([source, fork].sort());
});

test.for([
  ['nothing', () => 0],
  ['half', (size) => Math.floor(size / 2)],
])(
  'with %s left of its disk, Repair keeps the chat, changes, rules, approvals and undo',
  REBOOTS,
  async ([name, cut]) => {
    const folder = suite.world.folder(name, { 'a.txt': 'Old.\n' });
    const task = await newTask(folder);
    await suite.turn(task, 'Edit', bash('echo New. >a.txt; mkdir node_modules'), 'Edited.');
    await cli('apply', task);
    await sh(task, 'echo Mine. >b.txt');
    const rule = await cli('rules', 'add', 'ask', 'command', 'cat', '--task', task);
    expect(await suite.begin(task, 'Read', bash('cat a.txt b.txt'))).toBe('waiting');
    const cards = await cli('approvals', task);
    await stopEngine();
    const disk = join(suite.world.home, 'tasks', task, 'disk.qcow2');
    truncateSync(disk, cut(statSync(disk).size));

    expect(await refusal('exec', task, '--', 'true')).toMatchObject({
      code: 'vm_disk_damaged',
      message: expect.stringContaining(`guesthouse repair ${task}`),
    });
    expect((await refusal('repair', task)).message).toMatch(
      /packages that were installed.*node_modules.*Nothing was done/s,
    );
    expect((await cli('repair', task, '--yes')).step).toBe('disk');
    expect([await cli('approvals', task), await suite.changes(task), filesIn(folder)]).toEqual([
      cards,
      ['added b.txt'],
      { 'a.txt': 'New.\n' },
    ]);
    expect((await cli('rules')).map(({ id }) => id)).toContain(rule.id);
    expect((await cli('show', task)).messages.map(({ text }) => text)).toContain('Edited.');
    await cli('approve', cards.find(({ kind }) => kind === 'tool').id);
    expect([await suite.settled(task), suite.model.resultsAfter('Read')[0]]).toEqual([
      'idle',
      expect.stringContaining('New.\nMine.\n'),
    ]);
    await cli('undo', task);
    expect(filesIn(folder)).toEqual({ 'a.txt': 'Old.\n' });
  },
);

test('Repair gives up only what is broken, and Reset says what goes before it all does', REBOOTS, async () => {
  const folder = suite.world.folder('repo', { 'a.txt': 'Old.\n' });
  for (const command of ['init -q -b main', 'add .', 'commit -q -m Start']) git(folder, ...command.split(' '));
  const task = await newTask(folder);
  const look = () => sh(task, 'cat a.txt; git log --format=%s; ls -d node_modules ~/tool 2>/dev/null || :');
  await sh(task, 'touch ~/tool; mkdir node_modules; echo New. >a.txt; git commit -qam Mine');
  expect((await cli('repair', task, '--yes')).step).toBe('restart');
  expect(await look()).toBe('New.\nMine\nStart\n/home/agent/tool\nnode_modules\n');

  await sh(task, 'sudo rm /usr/sbin/sshd');
  expect((await cli('repair', task, '--yes')).step).toBe('system');
  expect(await look()).toBe('New.\nMine\nStart\nnode_modules\n');

  expect((await refusal('reset', task)).message).toMatch(/installed in repo: node_modules\n.*What stays.*commits/s);
  await cli('reset', task, '--yes');
  expect([await look(), await suite.changes(task)]).toEqual(['New.\nMine\nStart\n', ['modified a.txt']]);
});

test('with a full disk, commands still run, a failed sync is named, and no file is cut short', REBOOTS, async () => {
  const marks = Array.from({ length: 200 }, (_, at) => `marks/${String(at).padStart(200, '0')}`);
  const folder = suite.world.folder('full', {
    'a.txt': 'Old.\n',
    ...Object.fromEntries(marks.map((path) => [path, ''])),
  });
  const task = await newTask(folder);
  await sh(task, 'echo Mine. >b.txt');
  // It takes blocks without writing them, so that the host's disk stays as it is.
  await sh(
    task,
    `sudo sh -c 'for size in 4G 256M 8M 256K 4K; do n=0; while fallocate -l $size /var/tmp/big-$size-$n; do n=$((n+1)); done; done' 2>/dev/null`,
  );
  const edited = 'New.\n'.repeat(MB);
  writeFiles(folder, {
    'a.txt': edited,
    ...Object.fromEntries(Array.from({ length: 300 }, (_, at) => [`many/${at}`, 'x'])),
  });

  expect(await sh(task, 'cat a.txt; df --output=avail . | tail -1')).toMatch(/^Old.\n +0\n$/);
  const { messages } = await cli('show', task);
  expect(messages.map(({ text }) => text).join('\n')).toMatch(
    /"a.txt".*could not be copied into the sandbox: No space left/,
  );
  expect([await bytesOf(task), (await cli('clean')).trimmed]).toEqual([expect.any(Number), [task]]);
  // These take no block, but the guest's own note of them does.
  for (const path of marks) chmodSync(join(folder, path), 0o755);
  expect(await sh(task, 'echo works')).toBe('works\n');
  await stopEngine();
  await sh(task, 'sudo rm /var/tmp/big-*');
  expect(await sh(task, 'wc -c <a.txt; ls many | wc -l')).toBe(`${edited.length}\n300\n`);
  expect([await suite.changes(task), readFileSync(join(folder, 'a.txt'), 'utf8') === edited]).toEqual([
    ['added b.txt'],
    true,
  ]);
});

test('Clean up reclaims archived tasks, and spares work that is only in a sandbox', REBOOTS, async () => {
  const folder = suite.world.folder('shelf', { '.gitignore': 'dist/\n' });
  const first = await newTask(folder);
  await sh(first, 'echo Mine. >b.txt; mkdir node_modules; head -c 20M /dev/urandom >node_modules/big');
  const closed = [first];
  const { peer, close } = await suite.world.connect();
  while (closed.length < 50) closed.push((await peer.call('task/fork', { task: first })).id);
  const [open, maker] = [(await cli('fork', first)).task, await newTask(folder)];
  await sh(maker, 'mkdir dist; echo Report >dist/a');
  for (const task of [...closed, maker]) await peer.call('task/archive', { task, archived: true });
  close();
  const before = await cli('disks');
  expect(before.shared).toBeGreaterThan(20 * MB);
  expect(before.total - before.images).toBeLessThan(before.shared + (await bytesOf(maker)) + 51 * MB);
  await cli('rm', open, '--yes');
  await cli('trash', 'empty', '--yes');

  expect((await refusal('clean')).message).toContain(first);
  const { reclaimed, spared, freed } = await cli('clean', '--yes');
  expect(reclaimed.map(({ task }) => task).sort()).toEqual(closed.toSorted());
  expect([spared, freed > 20 * MB]).toEqual([[{ task: maker, reason: expect.stringContaining('dist') }], true]);
  expect([(await cli('disks')).shared, await bytesOf(first)]).toEqual([0, expect.toSatisfy((bytes) => bytes < MB)]);
  expect([await sh(first, 'ls; cat b.txt'), await sh(maker, 'cat dist/a')]).toEqual(['b.txt\nMine.\n', 'Report\n']);
});

test(
  'what is deleted in a sandbox is given back, and a disk that cannot be trimmed is only a warning',
  REBOOTS,
  async () => {
    const task = await newTask(suite.world.folder('trim'));
    await sh(task, 'true');
    const before = await bytesOf(task);
    await sh(task, 'head -c 500M /dev/zero | tr "\\0" x >~/big; sync');
    expect(await bytesOf(task)).toBeGreaterThan(before + 450 * MB);
    await sh(task, 'rm ~/big');
    expect(await cli('clean')).toMatchObject({ trimmed: [task], warnings: [] });
    expect(await bytesOf(task)).toBeLessThan(before + 50 * MB);

    await sh(task, 'echo 0 | sudo tee /sys/block/vdb/queue/discard_max_bytes');
    expect(await cli('clean')).toMatchObject({
      trimmed: [],
      warnings: [expect.stringContaining('could not be trimmed')],
    });
    expect(await sh(task, 'echo works')).toBe('works\n');
  },
);
