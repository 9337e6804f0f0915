import { createHash, randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { bash, call } from './support/model.ts';
import { createOddFolder, LIST_TREE_SCRIPT, listHostTree } from './support/odd-folder.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { until, writeFiles } from './support/world.ts';

const suite = openSuite();
let folder: string;
let task: string;
let original: typeof firstCopy;
let firstCopy: { listing: string; modified: number };

const cli = (...args) => suite.world.cli(...args);
const sh = (script) => suite.world.sh(task, script);
const at = (path) => join(folder, path);
const read = (path) => fs.readFileSync(at(path), 'utf8');

beforeAll(async () => {
  folder = createOddFolder(suite.world, 'work');
  fs.symlinkSync(folder, join(suite.world.base, 'way-in'));
  ({ task } = await cli('new', '--folder', join(suite.world.base, 'way-in'), ...MODEL));
  suite.sharedTask = task;
  firstCopy = {
    listing: await sh(`export LC_ALL=C; ${LIST_TREE_SCRIPT}`),
    modified: Number(await sh('stat -c %Y run.sh')),
  };
  original = { listing: listHostTree(folder), modified: Math.floor(fs.statSync(at('run.sh')).mtimeMs / 1000) };
});

afterEach(() => {
  for (const name of ['mapped', '.gitignore', 'cut', 'na\u00efve/deep/signal'])
    fs.rmSync(at(name), { recursive: true, force: true });
});

describe('the first copy', () => {
  test('is an image that gives the very same tree, with its dates', async () => {
    expect(await sh('sudo ls /run/layer/image/work/run.sh')).toContain('run.sh');
    expect(firstCopy).toEqual(original);
    expect(await cli('changes', task)).toEqual([]);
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
    expect(await suite.turn(task, 'Read it', call('read_file', { path: 'data' }))).toEqual(['1│replaced']);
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
    const before = listHostTree(folder);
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
    expect(listHostTree(folder)).toBe(before);
    expect((await cli('apply', task)).applied).toHaveLength(12);
    expect(listHostTree(folder)).toBe(await sh(`export LC_ALL=C; ${LIST_TREE_SCRIPT}`));
    expect(await cli('changes', task)).toEqual([]);
    await cli('undo', task);
    expect(listHostTree(folder)).toBe(before);
    expect(await cli('changes', task)).toHaveLength(12);
    await cli('discard', task);
    expect(await sh(`export LC_ALL=C; ${LIST_TREE_SCRIPT}`)).toBe(before);
  });

  test('finds a rewrite that keeps size and time, under a clock that has jumped back', async () => {
    await sh(
      'cp -p ./-dash /tmp/old; sudo date -s "-2 hours" >/dev/null; printf DASH > ./-dash; touch -r /tmp/old ./-dash; sudo date -s "+2 hours" >/dev/null',
    );
    expect(await suite.changes(task)).toEqual(['modified -dash']);
  });
});

describe("the guest kernel's events", () => {
  /** Unlike a listing by the CLI, this walks nothing: it shows what the collections after commands have found. */
  async function collected() {
    const { peer, close } = await suite.world.connect();
    const { changes } = await peer.call('changes/list', { task }).finally(close);
    return changes.map(({ kind, name }) => `${kind} ${name}`);
  }

  test.each([
    ['a plain copy', 'GUESTHOUSE_WORK=$trial/disk', 60],
    ['a copy on an image', 'GUESTHOUSE_WORK=$trial/work CHURN_UPPER=$trial/disk', 40],
  ])('lead to just what a walk finds in %s, through random changes and overflows', async (_, variables, rounds) => {
    const script = `limit=/proc/sys/fs/fanotify/max_queued_events; usual=$(cat $limit); echo 30 >$limit
      trial=/run/layer/disk/trial; mkdir -p $trial/disk $trial/work
      trap 'echo $usual >$limit; umount $trial/work $trial/work-image 2>/dev/null || true; rm -r $trial' EXIT
      ${variables} /usr/bin/python3 -X utf8 -SB - /run/guesthouse/files 1 ${rounds} --daemon`;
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

describe('trouble in the sandbox', () => {
  test('a copy that was swapped for another is made again, and nothing reads as deleted', async () => {
    await sh('echo kept > kept.txt');
    const before = listHostTree(folder);
    await sh('cd /; sudo mv /work/work /work/.old; sudo mkdir /work/work; echo stock | sudo tee /work/work/run.sh');
    expect(await suite.changes(task)).toEqual(['added kept.txt']);
    expect(await sh('cat kept.txt run.sh /work/.replaced/*/run.sh')).toBe('kept\n#!/bin/sh\nstock\n');
    expect(listHostTree(folder)).toBe(before);
  });

  /** Puts a line at the start of the guest's `fetch`, or after another, and restarts the file service. */
  const sabotage = (line, after = '        path = from_wire(name)') =>
    sh(
      `cd /run/guesthouse/files; [ -e /tmp/outbound.py ] || cp outbound.py /tmp; sed "s|^${after}|&; ${line}|" /tmp/outbound.py | sudo tee outbound.py >/dev/null; sudo pkill -f '[g]uesthouse/files --daemon$' || true`,
    );

  test('a file service that is stuck in a request makes way for the next connection', async () => {
    // It is asked to hash 60 GB, and the asker leaves.
    const asker = `import json, os, socket
os.truncate(os.open('/work/.endless', os.O_CREAT | os.O_WRONLY, 0o600), 60 << 30)
token = os.getxattr('.', 'trusted.guesthouse.copy').decode()
paths = [['../.endless', {'size': 60 << 30, 'mode': 0o600, 'hash': ''}]]
search = {'signIn': {'home': '/home/agent', 'isExpected': False, 'isCustom': False}}
request = json.dumps({'operation': 'fetch', 'folder': 'work', 'token': token, 'limit': 1 << 40, 'paths': paths, **search}).encode()
link = socket.socket(socket.AF_UNIX)
link.connect('/run/guesthouse/files.sock')
link.sendall(b'J' + len(request).to_bytes(4) + request)`;
    await sh(`echo seen >seen; sudo /usr/bin/python3 -IS - <<'END'\n${asker}\nEND`);
    await sh('sudo rm /work/.endless');
    expect(await suite.changes(task)).toEqual(['added seen']);
  });

  test('a review walks the copy again only if something has run since the last walk', async () => {
    await sabotage("open('/tmp/walks', 'a').write('walk ' * request['thorough'])", '    survey = survey_of(index)');
    const walksOfTwoReviews = async (command) => {
      await sh(`sudo truncate -s 0 /tmp/walks; ${command}`);
      for (const _ of [1, 2]) await suite.changes(task);
      return sh('cat /tmp/walks');
    };
    expect(await walksOfTwoReviews('echo 1 >new')).toBe('walk ');
    expect(await walksOfTwoReviews('sleep 600 >/dev/null 2>&1 &')).toBe('walk walk ');
    await sabotage('pass');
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
