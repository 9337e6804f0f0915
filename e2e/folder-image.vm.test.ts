import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openSuite } from './support/suite.ts';
import { filesIn, until, writeFiles } from './support/world.ts';

const suite = openSuite();

const cli = (...args) => suite.world.cli(...args);
const sh = (task, script) => suite.world.sh(task, script);
const stored = (ending) => {
  const folder = join(suite.world.home, 'folder-images');
  return fs.readdirSync(folder).flatMap((name) => (name.endsWith(ending) ? join(folder, name) : []));
};
const notices = async (task) =>
  (await suite.world.call('task/read', { task })).messages.flatMap(({ role, text }) => (role === 'notice' ? text : []));
const MARK = /MARK-[a-z]+/g;
const unique = (marks) => [...new Set(marks)].sort().join(' ');
/** The marks in all of the data folder's packs. */
const marksOnHost = () => unique(stored('.pack').flatMap((pack) => fs.readFileSync(pack, 'latin1').match(MARK) ?? []));
/** The marks that root can read from the tree and the first two packs, past the guest's cache. */
async function marksOnDrives(task) {
  const script = `for d in d e f; do sudo dd if=/dev/vd$d iflag=direct bs=4k count=8 2>/dev/null || true; done | tr -cd '[:print:]\\0'`;
  return unique((await sh(task, script)).match(MARK));
}

test('tasks share an image that holds only what each may see, now and after the folder has changed', async () => {
  const folder = suite.folder('work', {
    '.env': 'MARK-withheld',
    '.guesthouseignore': 'MARK-private\n',
    'MARK-private/file': 'MARK-ignored',
    'MARK-gone': 'MARK-deleted',
    'edited.txt': 'MARK-old',
    'big.bin': Buffer.concat([randomBytes(1_500_000), Buffer.alloc(2_000_000)]),
    'src/kept.txt': 'MARK-kept',
    'later/a.txt': 'MARK-later',
    'later/held.txt': 'MARK-held',
    'moved/stray.txt': 'MARK-stray',
  });
  const first = await suite.newTask('--folder', folder);
  await sh(first, 'echo MARK-own >src/kept.txt; mv moved node_modules');
  expect(marksOnHost()).toBe('MARK-deleted MARK-held MARK-kept MARK-later MARK-old MARK-private MARK-stray');
  // A fork leaves both machines asleep.
  const { id: sleeper } = await suite.world.call('task/fork', { task: first });
  await sh(first, 'mv src lib');

  fs.rmSync(join(folder, 'MARK-gone'));
  writeFiles(folder, { 'edited.txt': 'MARK-new', 'moved/stray.txt': 'MARK-other', '.guesthouseignore': 'MARK-p*\n' });
  const second = await suite.newTask('--folder', folder);
  expect(await sh(second, 'cat edited.txt src/kept.txt; ls -m')).toBe(
    'MARK-newMARK-keptbig.bin, edited.txt, later, moved, src\n',
  );
  expect(await sh(second, 'sha256sum <big.bin')).toBe(await sh(first, 'sha256sum <big.bin'));
  expect(stored('.pack')).toHaveLength(1);
  expect(marksOnHost()).toBe('MARK-held MARK-kept MARK-later MARK-new MARK-other MARK-p');
  const names = stored('.tree').map((tree) => unique(fs.readFileSync(tree, 'latin1').match(/MARK-(gone|private)/g)));
  expect(names.sort()).toEqual(['', 'MARK-gone']);
  expect(await sh(first, 'cat edited.txt node_modules/stray.txt')).toBe('MARK-newMARK-stray');

  // What is kept out later is erased at once, even from under a program, and is no task's deletion.
  const holder = suite.world.start(['exec', second, '--', 'sh', '-c', 'exec 3<later/held.txt; echo open; read _'], {
    input: null,
  });
  await until(() => holder.output.stdout);
  await cli('survey', folder, '--exclude', 'later');
  expect((await holder.done).status).toBe(137);
  expect(await notices(second)).toEqual([expect.stringContaining('1 program in the sandbox had to be ended')]);
  expect(marksOnHost()).toBe('MARK-kept MARK-new MARK-other MARK-p');
  expect(await sh(second, 'test ! -e later; sudo cat /run/layer/image/work/later/* | tr -d "\\0"')).toBe('');
  await cli('survey', folder, '--default', 'later');
  for (const task of [second, sleeper]) {
    expect(await sh(task, 'cat later/* edited.txt')).toBe('MARK-laterMARK-heldMARK-new');
  }
  expect(await suite.changes(second)).toEqual([]);
  expect(await suite.changes(sleeper)).toEqual(['deleted moved/stray.txt!', 'modified src/kept.txt']);
  expect(await sh(sleeper, 'cat node_modules/stray.txt')).toBe('MARK-stray');

  for (const task of [first, second, sleeper]) await cli('rm', task, '--yes');
  await suite.world.call('trash/empty', { yes: true });
  await until(() => stored('').length === 0);
});

test('a removed folder leaves the drives, and a lost image loses no change', async () => {
  const [kept, removed] = [suite.folder('kept', { a: 'MARK-a', b: 'b' }), suite.folder('removed', { c: 'MARK-c' })];
  const task = await suite.newTask('--folder', kept, '--folder', removed);
  await sh(task, 'echo more >>/work/kept/b');
  expect(await marksOnDrives(task)).toBe('MARK-a MARK-c');
  await cli('folders', 'rm', task, 'removed');
  expect(await marksOnDrives(task)).toBe('MARK-a');
  expect(await sh(task, 'ls /work')).toBe('kept\n');

  await suite.world.crash();
  for (const pack of stored('.pack')) fs.rmSync(pack);
  expect(await sh(task, 'cat a b')).toBe('MARK-abmore\n');
  expect(await notices(task)).toContainEqual(expect.stringContaining('had lost its copy of kept'));
  expect(await suite.changes(task)).toEqual(['modified b']);
  expect(filesIn(kept)).toEqual({ a: 'MARK-a', b: 'b' });
});
