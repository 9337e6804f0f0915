import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { bash, call, textOf } from './support/model.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { createWorld, filesIn, REBOOTS, until, writeFiles } from './support/world.ts';

const suite = openSuite();
let folder: string;
let task: string;

const cli = (...args) => suite.world.cli(...args);
const sh = (script) => suite.world.sh(task, script);
const at = (path) => join(folder, path);
const read = (path) => fs.readFileSync(at(path), 'utf8');
const numbered = (count) => Array.from({ length: count }, (_, line) => `line ${line + 1}\n`).join('');

/** Names, types, modes, link targets and contents, as the same script sees them on either side. */
const LISTING = `{ find . -mindepth 1 \\( -type f -printf '%p file %m\\n' -o -printf '%p %y %l\\n' \\); find . -type f -exec sha256sum {} +; } | LC_ALL=C sort | base64`;
const listing = (cwd) =>
  execFileSync('sh', ['-c', LISTING], { cwd, encoding: 'utf8', env: { ...process.env, LC_ALL: 'C' } });

function createOddFolder(world, name) {
  const root = world.folder(name, {
    'with space.txt': 'space',
    'new\nline.txt': 'newline',
    '-dash': 'dash',
    '#hash': 'hash',
    'cafe\u0301.txt': 'decomposed',
    'na\u00efve/deep/file.bin': randomBytes(300_000),
    'empty.txt': '',
    'run.sh': '#!/bin/sh\n',
  });
  fs.writeFileSync(Buffer.from(`${root}/latin-\xe9.txt`, 'latin1'), 'not UTF-8');
  fs.chmodSync(join(root, 'run.sh'), 0o750);
  fs.mkdirSync(join(root, 'empty folder'));
  fs.symlinkSync('run.sh', join(root, 'link'));
  fs.symlinkSync('loop', join(root, 'loop'));
  fs.symlinkSync(world.folder('unconnected', { marker: 'outside' }), join(root, 'outward'));
  return root;
}

beforeAll(async () => {
  folder = createOddFolder(suite.world, 'work');
  fs.symlinkSync(folder, join(suite.world.base, 'way-in'));
  ({ task } = await cli('new', '--folder', join(suite.world.base, 'way-in'), ...MODEL));
});

afterEach(() => cli('discard', task));

describe('the first copy', () => {
  test('goes by rsync, and gives the very same tree', async () => {
    expect(await sh(`export LC_ALL=C; ${LISTING}`)).toBe(listing(folder));
    // Only rsync keeps modification times.
    expect(Number(await sh('stat -c %Y run.sh'))).toBe(Math.floor(fs.statSync(at('run.sh')).mtimeMs / 1000));
    expect(await cli('changes', task)).toEqual([]);
  });

  test('can be cancelled, and is the same when rsync refuses our options', REBOOTS, async () => {
    const world = createWorld(suite.model.env);
    onTestFinished(() => world.dispose());
    const asked = join(world.base, 'asked');
    // The first call hangs, and any later one is an rsync that is too old.
    const stub = `#!/bin/sh\n[ -e ${asked} ] || { touch ${asked}; exec sleep 600; }\necho again >> ${asked}; exit 1\n`;
    fs.writeFileSync(join(world.folder('bin'), 'rsync'), stub, { mode: 0o755 });
    world.env.PATH = `${join(world.base, 'bin')}:${world.env.PATH}`;
    const odd = createOddFolder(world, 'odd');
    const { task: first } = await world.cli('run', '--detach', '--folder', odd, ...MODEL, 'Hello');
    await until(() => fs.existsSync(asked));
    expect((await world.cli('stop', first)).state).toBe('idle');
    expect((await world.cli('engine', 'status')).vms).toEqual([]);

    // A half-made copy is made again, and not by rsync, since its disk is no longer new.
    expect(await world.sh(first, `export LC_ALL=C; ${LISTING}`)).toBe(listing(odd));
    expect(await world.cli('changes', first)).toEqual([]);
    expect(fs.readFileSync(asked, 'utf8')).toBe('');
    const { task: second } = await world.cli('new', '--folder', odd);
    expect(await world.sh(second, `export LC_ALL=C; ${LISTING}`)).toBe(listing(odd));
    expect(fs.readFileSync(asked, 'utf8')).toBe('again\n');
  });
});

describe('host edits', () => {
  test('reach the copy whether a file grows, shrinks, is replaced, or keeps its size and time', async () => {
    const same = async () =>
      expect(await sh('sha256sum < data')).toContain(
        createHash('sha256')
          .update(fs.readFileSync(at('data')))
          .digest('hex'),
      );
    for (const size of [60_000, 90_000, 4]) {
      fs.writeFileSync(at('data'), randomBytes(size));
      await same();
    }
    const { atime, mtime } = fs.statSync(at('data'));
    fs.writeFileSync(at('data'), 'four');
    fs.utimesSync(at('data'), atime, mtime);
    await same();
    fs.writeFileSync(at('data.new'), 'replaced');
    fs.renameSync(at('data.new'), at('data'));
    await same();
    expect(await suite.turn(task, 'Read it', call('read_file', { path: 'data' }))).toEqual(['replaced']);
    fs.rmSync(at('data'));
    expect(await sh('ls data 2>&1 || true')).toContain('No such file');
    expect(await cli('changes', task)).toEqual([]);
  });

  test('are all there for a command that starts at once, and for one that is running already', async () => {
    for (let index = 0; index < 500; index++) {
      writeFiles(folder, { [`burst/${index}/file.tmp`]: String(index) });
      fs.renameSync(at(`burst/${index}/file.tmp`), at(`burst/${index}/file`));
    }
    expect(await sh('find burst -name file | wc -l; find burst -name "*.tmp" | wc -l')).toBe('500\n0\n');
    suite.model.script(
      'Watch',
      bash('echo watching; until [ ! -e burst ] && [ -e na*/deep/signal ]; do sleep 0.2; done'),
    );
    await cli('send', task, 'Watch', '--detach');
    await suite.output(task, 'watching');
    fs.rmSync(at('burst'), { recursive: true });
    fs.writeFileSync(at('na\u00efve/deep/signal'), '');
    await until(async () => (await cli('show', task)).state === 'idle');
    expect(await cli('changes', task)).toEqual([]);
  });
});

describe('review', () => {
  test('lists every kind of change by a script that fails; apply and undo are exact', async () => {
    const before = listing(folder);
    const script = `echo more >> 'with space.txt'; mv ./-dash moved; rm 'new\nline.txt'; chmod 644 run.sh; ln -sfn empty.txt link
      rmdir 'empty folder'; mkdir fresh; head -c 999 /dev/urandom > blob; echo more >> latin-*; echo more >> cafe*
      rm empty.txt; mkdir empty.txt; echo inner > empty.txt/inner; touch '#hash'; exit 1`;
    await suite.turn(task, 'Change it all', bash(script));
    expect(await suite.changes(task)).toEqual([
      'added blob',
      'modified cafe\u0301.txt',
      'deleted empty folder',
      'modified empty.txt',
      'added empty.txt/inner',
      'added fresh',
      'modified latin-\uf7e9.txt',
      'modified link',
      'renamed moved',
      'deleted new\nline.txt',
      'modified run.sh',
      'modified with space.txt',
    ]);
    expect(listing(folder)).toBe(before);
    expect((await cli('apply', task)).applied).toHaveLength(12);
    expect(listing(folder)).toBe(await sh(`export LC_ALL=C; ${LISTING}`));
    expect(await cli('changes', task)).toEqual([]);
    await cli('undo', task);
    expect(listing(folder)).toBe(before);
    expect(await cli('changes', task)).toHaveLength(12);
    await cli('discard', task);
    expect(await sh(`export LC_ALL=C; ${LISTING}`)).toBe(before);
  });

  test('finds a rewrite that keeps size and time, under a clock that has jumped back', async () => {
    await sh(
      'cp -p ./-dash /tmp/old; sudo date -s "-2 hours" >/dev/null; printf DASH > ./-dash; touch -r /tmp/old ./-dash; sudo date -s "+2 hours" >/dev/null',
    );
    expect(await suite.changes(task)).toEqual(['modified -dash']);
  });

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
    const before = listing(folder);

    await cli('rewind', task, String(number));
    expect(await sh('cat story.txt mine.txt run.sh; ls extra.txt 2>/dev/null || true')).toBe(
      'zero\none\nmine\n#!/bin/sh\n',
    );
    expect(await suite.changes(task)).toEqual(['modified story.txt']);
    expect(listing(folder)).toBe(before);
    expect((await cli('checkpoints', task)).slice(-2)).toMatchObject([
      { number, title: 'Chapter one', rewound: false },
      { title: 'Chapter two', rewound: true },
    ]);
    await suite.turn(task, 'Chapter three');
    const sent = suite.model.requests.at(-1).messages.map(textOf).join();
    expect([sent.includes('Chapter one'), sent.includes('Chapter two')]).toEqual([true, false]);
  });
});

describe("the guest kernel's events", () => {
  /** Unlike a listing by the CLI, this walks nothing: it shows what the collections after commands have found. */
  async function collected() {
    const { peer, close } = await suite.world.connect();
    const { changes } = await peer.call('changes/list', { task }).finally(close);
    return changes.map(({ kind, name }) => `${kind} ${name}`);
  }

  test('lead to just what a walk finds, through random changes and overflows', async () => {
    const rounds = 60;
    const script = `limit=/proc/sys/fs/fanotify/max_queued_events; usual=$(cat $limit); echo 20 >$limit; mkdir /work/.trial
      trap 'echo $usual >$limit; rm -r /work/.trial' EXIT
      GUESTHOUSE_WORK=/work/.trial /usr/bin/python3 -X utf8 -SB - /run/guesthouse/files 1 ${rounds} --daemon`;
    const input = fs.readFileSync(join(import.meta.dirname, 'support/churn.py'));
    const { stdout, stderr } = await suite.world.start(['exec', task, '--', 'sudo', 'sh', '-ec', script], { input })
      .done;
    expect(stderr).toBe('');
    const { walks, reported } = JSON.parse(stdout);
    expect([walks > 0, walks < rounds / 2, reported > rounds]).toEqual([true, true, true]);
  });

  test('miss nothing under a mount, behind a live mapping, or at a path that is no longer ignored', async () => {
    writeFiles(folder, { mapped: 'old', '.gitignore': 'later/\n' });
    await sh('mkdir later mounted; echo 1 >later/made; sudo mount -t tmpfs -o uid=1000 none mounted');
    await sh('echo 2 >mounted/inner');
    expect(await collected()).toEqual(['added mounted/inner']);
    // A collection in the background may have the mount open.
    await sh('sudo umount --lazy mounted; rmdir mounted');
    expect(await collected()).toEqual([]);

    const mapper = "import mmap; f = open('mapped', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[:] = b'new'; input()";
    const running = suite.world.start(['exec', task, '--', '/usr/bin/python3', '-ISc', mapper], { input: null });
    await until(async () => (await collected()).includes('modified mapped'));
    writeFiles(folder, { '.gitignore': '' });
    await until(async () => (await collected()).includes('added later/made'));
    running.child.stdin.end('\n');
    expect((await running.done).status).toBe(0);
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
    await sh(
      'mkdir dist; echo report > dist/report.txt; echo junk > dist/junk; echo scratch > /tmp/scratch; mkfifo pipe',
    );
    expect(await cli('changes', task)).toEqual([]);
    expect((await cli('changes', task, '--left')).map(({ path }) => path)).toEqual(['dist', 'pipe']);
    expect(await cli('apply', task, 'dist/report.txt')).toEqual({ applied: ['dist/report.txt'], held: [] });
    expect(filesIn(at('dist'))).toEqual({ 'old.js': 'old', 'report.txt': 'report\n' });

    // It stays withheld: what the user writes there never goes in, and is never written over.
    writeFiles(folder, { 'dist/report.txt': 'private' });
    expect(await sh('cat dist/report.txt; echo second > dist/report.txt; rm pipe')).toBe('report\n');
    expect((await suite.world.attempt('apply', task)).status).toBe(3);
    expect(read('dist/report.txt')).toBe('private');
  });
});

describe('trouble in the sandbox', () => {
  test('a copy that was swapped for another is made again, and nothing reads as deleted', async () => {
    await sh('echo kept > kept.txt');
    const before = listing(folder);
    await sh('cd /; sudo mv /work/work /work/.old; sudo mkdir /work/work; echo stock | sudo tee /work/work/run.sh');
    expect(await suite.changes(task)).toEqual(['added kept.txt']);
    expect(await sh('cat kept.txt run.sh /work/.replaced/*/run.sh')).toBe('kept\n#!/bin/sh\nstock\n');
    expect(listing(folder)).toBe(before);
  });

  /** Puts a line at the start of the guest's `fetch`, and restarts the file service. */
  const sabotage = (line) =>
    sh(
      `cd /run/guesthouse/files; [ -e /tmp/outbound.py ] || cp outbound.py /tmp; sed "s|^        path = from_wire(name)|&; ${line}|" /tmp/outbound.py | sudo tee outbound.py >/dev/null; sudo pkill -f '[g]uesthouse/files --daemon$' || true`,
    );

  test('a file service that is stuck in a request makes way for the next connection', async () => {
    // It is asked to hash 60 GB, and the asker leaves.
    const asker = `import json, os, socket
os.truncate(os.open('/work/.endless', os.O_CREAT | os.O_WRONLY, 0o600), 60 << 30)
token = os.getxattr('.', 'trusted.guesthouse.copy').decode()
paths = [['../.endless', {'size': 60 << 30, 'mode': 0o600, 'hash': ''}]]
request = json.dumps({'operation': 'fetch', 'folder': 'work', 'token': token, 'limit': 1 << 40, 'paths': paths}).encode()
link = socket.socket(socket.AF_UNIX)
link.connect('/run/guesthouse/files.sock')
link.sendall(b'J' + len(request).to_bytes(4) + request)`;
    await sh(`echo seen >seen; sudo /usr/bin/python3 -IS - <<'END'\n${asker}\nEND`);
    await sh('sudo rm /work/.endless');
    expect(await suite.changes(task)).toEqual(['added seen']);
  });

  test('a collection that is cut off half-way fails in the open, and then completes', async () => {
    await sabotage("name == 'cut/10' and os._exit(1)");
    await sh('mkdir cut; for n in $(seq 20); do echo $n > cut/$n; done');
    const { status, value } = await suite.world.attempt('apply', task);
    expect({ status, code: value.error.code }).toEqual({ status: 1, code: 'sandbox_lost' });
    expect(fs.existsSync(at('cut'))).toBe(false);
    await sabotage('pass');
    expect((await cli('apply', task)).applied).toHaveLength(20);
    expect(read('cut/10')).toBe('10\n');
  });
});

test('folders can be added to a project and removed, which wipes their copies', async () => {
  const other = suite.world.folder('elsewhere/work', { 'other.txt': 'other' });
  const { task: sibling } = await cli('new', '--folder', folder);
  expect((await suite.world.attempt('folders', 'add', task, at('secret'))).value.error.code).toBe('folder_refused');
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
  expect(fs.readFileSync(join(suite.world.home, 'engine.log'), 'utf8')).toBe('');
});
