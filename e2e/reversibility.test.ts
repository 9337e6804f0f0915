import { execFileSync, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { bash, call, getMessageText } from './support/model.ts';
import { FENCE, openSuite } from './support/suite.ts';
import { filesIn, until, writeFiles } from './support/world.ts';

const suite = openSuite({ TZ: 'Asia/Tokyo' });
let folder: string;
let task: string;

const cli = (...args) => suite.world.cli(...args);
const attempt = (...args) => suite.world.attempt(...args);
const sh = (script) => suite.world.sh(task, script);
const at = (path) => join(folder, path);
const read = (path) => fs.readFileSync(at(path), 'utf8');
const said = async () =>
  (await cli('show', task)).messages.filter(({ role }) => role === 'user').map(({ text }) => text);
const sentToModel = () => suite.model.requests.at(-1).messages.map(getMessageText).join('\n');
const lastCheckpoint = async () => (await cli('checkpoints', task)).findLast(({ rewound }) => !rewound).number;
const python = (code, ...args) =>
  execFileSync('/usr/bin/python3', ['-c', `import os, sys; ${code}`, ...args], { encoding: 'utf8' });

/** Returns the contents and metadata of each file and folder, by path. */
function carriedIn(root) {
  const paths = ['', ...fs.readdirSync(root, { recursive: true })].sort();
  const tags = "[print([os.getxattr(p, n) for n in os.listxattr(p) if n.startswith('user.')]) for p in sys.argv[1:]]";
  const tagged = python(tags, ...paths.map((path) => join(root, path))).split('\n');
  return Object.fromEntries(
    paths.map((path, index) => {
      const stats = fs.statSync(join(root, path), { bigint: true });
      const bytes = stats.isFile() && fs.readFileSync(join(root, path), 'utf8');
      return [path, { inode: stats.ino, mode: stats.mode, modified: stats.mtimeNs, tags: tagged[index], bytes }];
    }),
  );
}

function addScan(name, date, tag) {
  writeFiles(folder, { [`scans/${name}`]: `scan of ${tag}` });
  python("os.setxattr(sys.argv[1], 'user.xdg.tags', sys.argv[2].encode())", at(`scans/${name}`), tag);
  fs.utimesSync(at(`scans/${name}`), new Date(date), new Date(date));
}

beforeEach(async () => {
  folder = suite.folder('desk', { 'notes.txt': 'one\n' });
  task = await suite.newTask('--folder', folder, '--mode', 'sandbox', ...FENCE);
});

test('dated, tagged files are sorted by year, applied and undone, and are exactly as before', async () => {
  addScan('lease.pdf', '2019-03-04T10:00:00Z', 'home');
  addScan('copy of lease.pdf', '2021-07-01T10:00:00Z', 'home');
  // In Tokyo this is the first morning of 2020.
  addScan('card.jpg', '2019-12-31T23:00:00Z', 'family');
  await sh('true');
  addScan('bill.pdf', '2020-06-15T10:00:00Z', 'tax');
  const before = carriedIn(at('scans'));
  const sort = 'cd scans; for f in *.*; do y=$(date -r "$f" +%Y); mkdir -p $y; mv "$f" $y/; done';
  await suite.turn(task, 'Sort these scans into folders by year', bash(sort));

  expect((await cli('apply', task)).applied).toHaveLength(4);
  expect(carriedIn(at('scans'))).toMatchObject({
    '2019/lease.pdf': before['lease.pdf'],
    '2020/bill.pdf': before['bill.pdf'],
    '2020/card.jpg': before['card.jpg'],
    '2021/copy of lease.pdf': before['copy of lease.pdf'],
  });
  const [{ state, files }] = await cli('applies', task);
  expect([state, files[0]]).toEqual([
    'applied',
    { name: 'scans/2019/lease.pdf', kind: 'renamed', from: 'scans/lease.pdf', undone: false },
  ]);

  expect((await cli('undo', task)).applied).toHaveLength(4);
  expect(carriedIn(at('scans'))).toEqual(before);
  await cli('discard', task);
  expect(await sh('date -r scans/bill.pdf +%F')).toBe('2020-06-15\n');
});

describe('a rewind', () => {
  test('never takes applied work out of the folder unasked, and can go forward again', async () => {
    await cli('mode', task, 'auto');
    await suite.turn(task, 'Get ready');
    const start = await lastCheckpoint();
    await suite.turn(task, 'Write the report', bash('echo done > report.txt'));
    const written = await lastCheckpoint();
    expect(await cli('rewind', task, String(start))).toMatchObject({ restored: ['report.txt'], from: written });
    await suite.turn(task, 'Say hello', 'Hello.');
    expect(sentToModel()).not.toContain('Write the report');
    expect(await cli('changes', task)).toMatchObject([
      { name: 'report.txt', kind: 'deleted', rewound: true, caution: expect.stringMatching(/rewind/i) },
    ]);
    expect((await attempt('apply', task)).status).toBe(3);
    expect(read('report.txt')).toBe('done\n');

    const greeted = await lastCheckpoint();
    await cli('rewind', task, String(written));
    expect([await suite.changes(task), await sh('cat report.txt'), (await said()).at(-1)]).toEqual([
      [],
      'done\n',
      'Write the report',
    ]);
    expect(await cli('trash', task)).toContainEqual(
      expect.objectContaining({ kind: 'rewind', title: `Checkpoint ${greeted}: Say hello` }),
    );
  });

  test("keeps a turn's attachments and the work done since it, until the trash is emptied", async () => {
    await suite.turn(task, 'Get ready');
    const start = await lastCheckpoint();
    await cli(
      'send',
      task,
      'Look at this',
      '--attach',
      join(suite.folder('outbox', { 'brief.txt': 'brief' }), 'brief.txt'),
    );
    await sh('echo mine > by-hand.txt');
    await cli('rewind', task, String(start));
    expect([await cli('files', task), await sh('ls . ~/attachments')]).toEqual([
      [],
      expect.not.stringMatching(/by-hand|brief/),
    ]);

    await cli('trash', 'restore', (await cli('trash', task))[0].id);
    expect([await sh('cat by-hand.txt ~/attachments/brief.txt'), (await said()).at(-1)]).toEqual([
      'mine\nbrief',
      'Look at this',
    ]);

    const { from } = await cli('rewind', task, String(start));
    expect((await attempt('trash', 'empty')).value.error.message).toContain('Look at this');
    await cli('trash', 'empty', '--yes');
    expect((await attempt('rewind', task, String(from))).value.error.code).toBe('not_found');
    expect(fs.readdirSync(join(suite.world.home, 'tasks', task, 'files'))).toEqual([]);
  });
});

test('a discard and the lost side of a conflict can be taken back, and the agent is told', async () => {
  await suite.turn(task, 'Get ready');
  await sh('echo draft > draft.txt; echo theirs > notes.txt');
  fs.writeFileSync(at('notes.txt'), 'mine\n');
  await cli('discard', task, 'draft.txt');
  fs.writeFileSync(at('notes.txt'), 'mine\n');
  await cli('resolve', task, 'notes.txt', '--keep', 'host');
  await suite.turn(task, 'Go on', 'Yes.');
  expect(sentToModel()).toMatch(/kept their own version.*"notes.txt"/);
  expect(await suite.changes(task)).toEqual([]);

  const entries = await cli('trash', task);
  expect(entries.map(({ kind }) => kind)).toEqual(['conflict', 'discard']);
  for (const { id } of entries) await cli('trash', 'restore', id);
  expect(await suite.changes(task)).toEqual(['added draft.txt', 'modified notes.txt!']);
  expect([await sh('cat draft.txt notes.txt'), read('notes.txt')]).toEqual(['draft\ntheirs\n', 'mine\n']);
});

test('a held undo names its file and is tried again, and an older apply can be undone by itself', async () => {
  for (const name of ['a', 'b', 'd']) {
    await sh(`echo ${name} > ${name}`);
    await cli('apply', task);
  }
  fs.writeFileSync(at('d'), 'edited');
  expect(await attempt('undo', task)).toMatchObject({ status: 3, value: { applied: [], held: [{ path: 'd' }] } });
  fs.writeFileSync(at('d'), 'd\n');
  expect((await cli('undo', task)).applied).toEqual(['d']);
  expect((await cli('undo', task, String((await cli('applies', task))[2].number))).applied).toEqual(['a']);
  expect(['a', 'b', 'd'].map((name) => fs.existsSync(at(name)))).toEqual([false, true, false]);
});

test('a file that another program has open for writing is held, and none of its lines is lost', async () => {
  fs.writeFileSync(at('readings.csv'), 'time,value\n');
  await sh('sed -i s/value/celsius/ readings.csv');
  const logger = spawn('sh', ['-c', 'exec 3>>"$0"; echo open; read line; echo "$line" >&3', at('readings.csv')]);
  onTestFinished(() => void logger.kill());
  await once(logger.stdout, 'data');
  expect(await attempt('apply', task)).toMatchObject({ status: 3, value: { held: [{ path: 'readings.csv' }] } });
  logger.stdin.end('9,21\n');
  await once(logger, 'close');
  expect(read('readings.csv')).toBe('time,value\n9,21\n');
});

test('a change whose saved bytes are damaged is collected again', async () => {
  await sh('echo precious > only-copy.txt');
  const blob = join(suite.world.home, 'blobs', createHash('sha256').update('precious\n').digest('hex'));
  fs.truncateSync(blob, 3);
  expect((await cli('apply', task)).applied).toEqual(['only-copy.txt']);
  expect(read('only-copy.txt')).toBe('precious\n');
});

test('a path that is too long is left and listed, and the other changes go on', async () => {
  const nest = `import os\nfor _ in range(21): os.mkdir('d' * 200); os.chdir('d' * 200)\nopen('deep', 'w').close()`;
  await sh(`python3 -c "${nest}"; echo result > result.txt`);
  expect(await suite.changes(task)).toContain('added result.txt');
  expect(await cli('changes', task, '--left')).toMatchObject([{ reason: expect.stringContaining('long') }]);
});

test('a card for writing a file is superseded by an edit that it did not show', async () => {
  await cli('mode', task, 'ask');
  await suite.begin(task, 'Rewrite the notes', call('write_file', { path: 'notes.txt', content: 'new\n' }));
  const [card] = await suite.cards(task);
  await sh('echo typed >> notes.txt');
  await cli('approve', card.id);
  await suite.settled(task);
  expect((await suite.actions(task)).find(({ id }) => id === card.id).state).toBe('superseded');
  expect(suite.model.resultsAfter('Rewrite the notes')).toEqual([expect.stringContaining('the file changed')]);
  expect(await sh('cat notes.txt')).toBe('one\ntyped\n');

  // This file is too large for the card to show a diff.
  await sh('seq 500000 > long.txt');
  for (const [edit, state] of [
    ['echo typed >> long.txt', 'superseded'],
    ['true', 'done'],
  ]) {
    await suite.begin(task, `Rewrite after ${edit}`, call('write_file', { path: 'long.txt', content: 'new\n' }));
    const { id } = (await suite.cards(task)).find(({ tool }) => tool === 'write_file');
    await sh(edit);
    await cli('approve', id);
    await suite.settled(task);
    expect((await suite.actions(task)).find((action) => action.id === id).state).toBe(state);
  }
});

test('a removed folder comes back with its changes and its undo', async () => {
  const extra = suite.folder('extra');
  await cli('folders', 'add', task, extra);
  await sh('echo 1 > ../extra/applied');
  await cli('apply', task, 'extra/applied');
  await sh('echo 2 > ../extra/waiting');
  await cli('folders', 'rm', task, 'extra', '--yes');
  expect(await sh('ls ..')).not.toContain('extra');

  await cli('trash', 'restore', (await cli('trash', task))[0].id);
  expect(await sh('cat ../extra/*')).toBe('1\n2\n');
  expect((await cli('undo', task)).applied).toEqual(['extra/applied']);
});

test('removing a task names all that it would lose, and the trash gives it back with its undo', async () => {
  await suite.turn(task, 'Make a file', bash('echo precious > only-copy.txt'));
  await cli('apply', task);
  await sh('echo plan > ~/plan.md; echo more >> notes.txt');
  const { message } = (await attempt('rm', task)).value.error;
  expect(message.split('\n').slice(1, -1)).toEqual([
    '  - 1 change that was never applied to desk',
    '  - Files outside the folders, which are only in the sandbox: /home/agent/plan.md',
  ]);
  const [chat, files] = [await said(), filesIn(folder)];
  await cli('rm', task, '--yes');
  expect([await cli('tasks'), await cli('approvals'), (await attempt('show', task)).status]).toEqual([[], [], 1]);
  expect((await cli('disks')).trash).toBeGreaterThan(0);

  await cli('trash', 'restore', task);
  expect([await said(), await suite.changes(task), filesIn(folder)]).toEqual([chat, ['modified notes.txt'], files]);
  expect((await cli('undo', task)).applied).toEqual(['only-copy.txt']);
  expect((await attempt('rm', task)).value.error.message).toContain('plan.md');
});

test("a removed task's sandbox goes when the quota has no room for it, and the rest when the trash is emptied", async () => {
  const directory = join(suite.world.home, 'tasks', task);
  suite.model.script('Fill the sandbox', bash('echo more >> notes.txt; head -c 2M /dev/urandom > ~/large'));
  await cli('send', task, 'Fill the sandbox', '--attach', at('notes.txt'));
  const { quota } = await cli('storage');
  onTestFinished(() => suite.world.call('storage/clean', { quota }));
  await cli('rm', task, '--yes');
  await cli('storage', '--quota', '1');
  expect(fs.readdirSync(directory)).toEqual(['files']);
  await cli('trash', 'restore', task);
  expect(await suite.changes(task)).toContain('modified notes.txt');
  expect((await cli('show', task)).messages.at(-1).text).toContain('The sandbox was deleted to make room');

  await cli('rm', task, '--yes');
  const hasChat = (name) => fs.readFileSync(join(suite.world.home, name)).includes('Fill the sandbox');
  expect(['guesthouse.db', 'guesthouse.db-wal'].some(hasChat)).toBe(true);
  await cli('trash', 'empty', task, '--yes');
  expect(['guesthouse.db', 'guesthouse.db-wal'].filter(hasChat)).toEqual([]);
  await until(() => fs.readdirSync(join(suite.world.home, 'blobs')).length === 0);
  expect(fs.readdirSync(join(suite.world.home, 'tasks'))).toEqual([]);
});

test('a turn that the engine was stopped in reads as interrupted, and a task with no folder is not removed unasked', async () => {
  task = await suite.newTask('--mode', 'sandbox', ...FENCE);
  suite.model.script('Work long', bash('echo so far > /tmp/partial; echo under-way; sleep 600'));
  await cli('send', task, 'Work long', '--detach');
  await suite.output(task, 'under-way');
  await cli('engine', 'stop');
  expect(await cli('wait', task)).toMatchObject({
    state: 'failed',
    outcome: 'interrupted',
    failure: { code: 'interrupted' },
  });
  expect((await attempt('rm', task)).value.error.message).toContain('it has no folder');
});
