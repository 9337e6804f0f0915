import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { bash, getMessageText } from './support/model.ts';
import { createOddFolder, LIST_TREE_SCRIPT, listHostTree } from './support/odd-folder.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';
import { createWorld, filesIn, until, writeFiles } from './support/world.ts';

const suite = openSuite();
let folder: string;
let task: string;

const cli = (...args) => suite.world.cli(...args);
const sh = (script) => suite.world.sh(task, script);
const at = (path) => join(folder, path);
const read = (path) => fs.readFileSync(at(path), 'utf8');
const numbered = (count) => Array.from({ length: count }, (_, line) => `line ${line + 1}\n`).join('');

beforeEach(async ({ task: { id } }) => {
  folder = createOddFolder(suite.world, `${id}/work`);
  task = await suite.newTask('--folder', folder, ...FENCE);
});

describe('the first copy', () => {
  test('can be cancelled, and is the same when rsync refuses our options', async () => {
    const world = createWorld(suite.model.env);
    onTestFinished(() => world.dispose());
    const asked = join(world.base, 'asked');
    // The first call hangs, and any later one is an rsync that is too old.
    const stub = `#!/bin/sh\n[ -e ${asked} ] || { touch ${asked}; exec sleep 600; }\necho again >> ${asked}; exit 1\n`;
    fs.writeFileSync(join(world.folder('bin'), 'rsync'), stub, { mode: 0o755 });
    world.env.PATH = `${join(world.base, 'bin')}:${world.env.PATH}`;
    const odd = createOddFolder(world, 'odd');
    const { task: first } = await world.cli('run', '--detach', '--folder', odd, ...MODEL, ...FENCE, 'Hello');
    await until(() => fs.existsSync(asked));
    expect((await world.cli('stop', first)).state).toBe('idle');
    expect((await world.cli('engine', 'status')).vms).toEqual([]);

    // A half-made copy is made again, and not by rsync, since its disk is no longer new.
    expect(await world.sh(first, `export LC_ALL=C; ${LIST_TREE_SCRIPT}`)).toBe(listHostTree(odd));
    expect(await world.cli('changes', first)).toEqual([]);
    expect(fs.readFileSync(asked, 'utf8')).toBe('');
    const { task: second } = await world.cli('new', '--folder', odd, ...FENCE);
    expect(await world.sh(second, `export LC_ALL=C; ${LIST_TREE_SCRIPT}`)).toBe(listHostTree(odd));
    expect(fs.readFileSync(asked, 'utf8')).toBe('again\n');
  });
});

test('a folder is switched to read-only and back for one task, and its changes and its undo stay', async () => {
  const notes = suite.folder('switched', { 'a.txt': 'old\n', 'b.txt': 'old\n' });
  const other = await suite.newTask('--folder', notes, ...FENCE);
  task = await suite.newTask('--folder', notes, '--mode', 'sandbox', ...FENCE);
  const switchTo = (access) => cli('folders', 'access', task, 'switched', access);
  await sh('echo applied >a.txt');
  await cli('apply', task);
  await suite.turn(task, 'Edit b', bash('echo waiting >b.txt'));
  expect(await cli('approvals')).toHaveLength(1);

  expect(await switchTo('read-only')).toEqual([{ name: 'switched', path: notes, readOnly: true }]);
  expect((await cli('folders', other))[0].readOnly).toBe(false);
  expect(await cli('approvals')).toEqual([]);
  await sh('echo scratch >c.txt');
  for (const command of ['apply', 'undo'])
    expect(JSON.stringify((await suite.world.attempt(command, task)).value)).toContain('read-only');
  const untouched = { 'a.txt': 'applied\n', 'b.txt': 'old\n' };
  expect(filesIn(notes)).toEqual(untouched);
  expect(await suite.changes(task)).toEqual(['modified b.txt', 'added c.txt']);

  await switchTo('read-write');
  expect(await cli('approvals')).toHaveLength(1);
  await suite.world.call('task/configure', { task, mode: 'auto' });
  await suite.turn(task, 'Add d', bash('echo new >d.txt'));
  expect(filesIn(notes)).toEqual({ ...untouched, 'd.txt': 'new\n' });
  for (const command of ['undo', 'undo']) await cli(command, task);
  expect(filesIn(notes)['a.txt']).toBe('old\n');
  await cli('apply', task);
  expect(filesIn(notes)).toEqual({
    'a.txt': 'applied\n',
    'b.txt': 'waiting\n',
    'c.txt': 'scratch\n',
    'd.txt': 'new\n',
  });

  await expect(switchTo('sometimes')).rejects.toThrow('read-only, read-write');
  await expect(cli('folders', 'access', task, 'other', 'read-only')).rejects.toThrow('no folder');
});

describe('review', () => {
  test('applies and discards by hunk, and saves a result elsewhere', async () => {
    writeFiles(folder, { 'long.txt': numbered(40) });
    await sh("sed -i 's/^line 2$/first/; s/^line 20$/second/; s/^line 39$/third/' long.txt");
    const saved = join(suite.world.base, 'saved.txt');
    await cli('save', task, 'long.txt', saved);
    expect(fs.readFileSync(saved, 'utf8')).toMatch(/first.*second.*third/s);
    expect((await suite.world.attempt('save', task, 'long.txt', at('long.txt'))).value.error.code).toBe('file_refused');
    expect(read('long.txt')).toBe(numbered(40));

    await cli('apply', task, 'long.txt', '--hunk', '2');
    expect(read('long.txt')).toBe(numbered(40).replace('line 20', 'second'));
    await cli('discard', task, 'long.txt', '--hunk', '1');
    expect(await sh('cat long.txt')).toBe(read('long.txt').replace('line 39', 'third'));
    expect(await suite.changes(task)).toEqual(['modified long.txt']);
  });

  test("a conflict keeps both versions until mine, the task's or a merge is chosen", async () => {
    const names = ['mine', 'theirs', 'merged'];
    writeFiles(folder, Object.fromEntries(names.map((name) => [name, numbered(9)])));
    await sh(`sed -i 's/line 1/task/' ${names.join(' ')}; echo free > free`);
    const edited = numbered(9).replace('line 9', 'host');
    writeFiles(folder, Object.fromEntries(names.map((name) => [name, edited])));

    const { status, value } = await suite.world.attempt('apply', task, '--yes');
    expect({ status, applied: value.applied, held: value.held.map(({ path }) => path) }).toEqual({
      status: 3,
      applied: ['free'],
      held: names.toSorted(),
    });
    expect([read('mine'), await sh('head -1 mine')]).toEqual([edited, 'task\n']);
    for (const [name, keep] of [
      ['mine', 'host'],
      ['theirs', 'task'],
      ['merged', 'merge'],
    ])
      await cli('resolve', task, name, '--keep', keep);
    expect(names.map(read)).toEqual([edited, edited, edited]);

    await cli('apply', task);
    const expected = [edited, numbered(9).replace('line 1', 'task'), edited.replace('line 1', 'task')];
    expect(names.map(read)).toEqual(expected);
    expect(await sh(`cat ${names.join(' ')}`)).toBe(expected.join(''));
    await cli('undo', task);
    expect(names.map(read)).toEqual([edited, edited, edited]);
  });

  test('rewind takes back files and chat together, and leaves the folder alone', async () => {
    writeFiles(folder, { 'story.txt': 'zero\n' });
    await suite.turn(task, 'Chapter one', bash('echo one >> story.txt'));
    const { number } = (await cli('checkpoints', task)).at(-1);
    await suite.turn(task, 'Chapter two', bash('echo two >> story.txt; echo new > extra.txt; rm run.sh'));
    await cli('apply', task, 'story.txt');
    writeFiles(folder, { 'mine.txt': 'mine\n' });
    const before = listHostTree(folder);

    await cli('rewind', task, String(number));
    expect(await sh('cat story.txt mine.txt run.sh; ls extra.txt 2>/dev/null || true')).toBe(
      'zero\none\nmine\n#!/bin/sh\n',
    );
    expect(await suite.changes(task)).toEqual(['modified story.txt']);
    expect(listHostTree(folder)).toBe(before);
    expect((await cli('checkpoints', task)).slice(-2)).toMatchObject([
      { number, title: 'Chapter one', rewound: false },
      { title: 'Chapter two', rewound: true },
    ]);
    await suite.turn(task, 'Chapter three');
    const sent = suite.model.requests.at(-1).messages.map(getMessageText).join();
    expect([sent.includes('Chapter one'), sent.includes('Chapter two')]).toEqual([true, false]);
  });
});

describe('withheld files', () => {
  test('stay out, are never changed, and follow overrides', async () => {
    writeFiles(folder, {
      '.gitignore': 'dist/\n',
      'secret/.env': 'TOKEN=planted',
      'secret/plain.txt': 'plain',
      'dist/old.js': 'old',
      'node_modules/a/index.js': 'a',
    });
    const { withheld } = await cli('survey', folder);
    expect(withheld.map(({ path, reason, bytes }) => [path, reason, bytes])).toEqual([
      ['secret/.env', 'Likely a secret', 13],
      ['dist', 'Ignored by git', 3],
      ['node_modules', 'A dependency cache', 1],
    ]);
    expect(await sh('ls -A secret; ls -d dist node_modules 2>/dev/null || true')).toBe('plain.txt\n');

    await sh('echo TOKEN=forged > secret/.env');
    expect((await suite.world.attempt('apply', task, 'secret/.env')).status).toBe(3);
    await sh('rm -r secret');
    await cli('apply', task);
    expect(fs.readdirSync(at('secret'))).toEqual(['.env']);
    expect(read('secret/.env')).toBe('TOKEN=planted');
    expect(await cli('changes', task)).toEqual([]);

    await cli('survey', folder, '--include', 'secret/.env', '--exclude', 'run.sh');
    expect(await sh('cat secret/.env; ls run.sh 2>/dev/null || true')).toBe('TOKEN=planted');
    await cli('survey', folder, '--default', 'secret/.env', '--default', 'run.sh');
    expect(await sh('ls -A secret run.sh')).toBe('run.sh\n\nsecret:\n');
  });

  test('what is made at an ignored path is shown as left, and can be applied by name', async () => {
    writeFiles(folder, { '.gitignore': 'dist/\n', 'dist/old.js': 'old' });
    await sh(
      'mkdir dist; echo report > dist/report.txt; echo junk > dist/junk; echo scratch > /tmp/scratch; mkfifo pipe',
    );
    expect(await cli('changes', task)).toEqual([]);
    expect((await cli('changes', task, '--left')).map(({ path }) => path)).toEqual(['dist', 'pipe']);
    expect(await cli('apply', task, 'dist/report.txt')).toEqual({ applied: ['dist/report.txt'], held: [] });
    expect(filesIn(at('dist'))).toEqual({ 'old.js': 'old', 'report.txt': 'report\n' });

    // The path stays withheld: what the user writes there never enters the sandbox, and is never overwritten.
    writeFiles(folder, { 'dist/report.txt': 'private' });
    expect(await sh('cat dist/report.txt; echo second > dist/report.txt; rm pipe')).toBe('report\n');
    expect((await suite.world.attempt('apply', task)).status).toBe(3);
    expect(read('dist/report.txt')).toBe('private');
  });

  test('a pull of a file that is too large says so, whether or not its path is ignored', async () => {
    writeFiles(folder, { '.gitignore': 'dist/\n' });
    await sh('mkdir dist; truncate -s 9G huge.bin dist/huge.bin');
    for (const path of ['huge.bin', 'dist/huge.bin']) {
      const value = { pulled: [], held: [{ path, reason: expect.stringContaining('Larger than 8 GB. Split') }] };
      expect(await suite.world.attempt('pull', task, path)).toMatchObject({ status: 3, value });
    }
  });
});

test('folders can be added to a project and removed, which wipes their copies', async () => {
  const other = suite.world.folder('elsewhere/work', { 'other.txt': 'other' });
  const { task: sibling } = await cli('new', '--folder', folder, ...FENCE);
  expect((await suite.world.attempt('folders', 'add', task, at('empty folder'))).value.error.code).toBe(
    'folder_refused',
  );
  await cli('folders', 'add', task, other);
  expect((await cli('folders', sibling)).map(({ name }) => name)).toEqual(['work', 'work-2']);
  expect(await sh('cat ../work-2/other.txt; echo new > ../work-2/new.txt')).toBe('other');
  expect(await cli('changes', task)).toMatchObject([{ folder: 'work-2', path: 'new.txt', name: 'work-2/new.txt' }]);

  expect((await suite.world.attempt('folders', 'rm', sibling, 'work-2')).value.error.code).toBe(
    'changes_would_be_lost',
  );
  await cli('folders', 'rm', sibling, 'work-2', '--yes');
  expect(await sh('ls /work')).toBe('work\n');
  expect(filesIn(other)).toEqual({ 'other.txt': 'other' });
});
