import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Journal } from '../../folders/writer/journal.ts';
import { Database } from '../database.ts';
import { DatabaseMonitor } from '../database-monitor.ts';
import { MIGRATIONS } from '../migrations.ts';
import { openDatabase } from '../open.ts';
import { STAMP_FILE } from '../stamp.ts';
import { findSurplusBackups, listBackups, makeBackup } from './backups.ts';
import { restoreDatabase } from './restore.ts';
import { BackupSchedule } from './schedule.ts';

const PROGRAM = join(import.meta.dirname, 'backups-main.ts');
const MINUTE = 60_000;

function newHome() {
  const base = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(base, { recursive: true }));
  const home = join(base, 'data');
  mkdirSync(home);
  return home;
}

const fileIn = (home) => join(home, 'guesthouse.db');
const beside = (home, name) => join(home, '..', name);

/** What an engine does with its database. */
function start(home) {
  const { db, origin } = openDatabase(home);
  const custody = new DatabaseMonitor(db, home);
  const schedule = new BackupSchedule(db, home, PROGRAM, Journal.lastFinishedId);
  custody.updateStamp();
  return {
    db,
    origin,
    custody,
    schedule,
    note(text) {
      db.saveSetting('note', text);
      custody.updateStamp();
    },
    /** The data folder as a crash at this moment would leave it. */
    crashed() {
      const copy = newHome();
      cpSync(home, copy, { recursive: true });
      return copy;
    },
    [Symbol.dispose]() {
      custody.updateStamp();
      schedule.finish(custody.stamp);
      custody.close();
    },
  };
}

function homeWith(...notes) {
  const home = newHome();
  for (const note of notes) {
    using engine = start(home);
    engine.note(note);
  }
  return home;
}

function found(home) {
  using engine = start(home);
  return [engine.origin.kind, engine.db.getSetting('note')];
}

/** SQLite rebuilds the index of its log whenever it reads. */
function contents(home) {
  const names = readdirSync(home, { recursive: true }).filter((name) => !name.endsWith('-shm'));
  return Object.fromEntries(
    names.map((name) => [name, statSync(join(home, name)).isFile() && readFileSync(join(home, name), 'base64')]),
  );
}

function tamper(path, sql) {
  using sqlite = new DatabaseSync(path);
  sqlite.exec(sql);
}

const restore = (home, wanted) => restoreDatabase(home, wanted, async () => new DisposableStack());
const overwrite = (path, from, to) => writeFileSync(path, readFileSync(path).fill('damage', from, to));

describe('a database that cannot be used', () => {
  const FAULTS = [
    ['deleted', 'database_missing', (path) => rmSync(path)],
    ['emptied', 'database_missing', (path) => truncateSync(path)],
    ['made anew by another program', 'database_missing', (path) => rmSync(path) ?? tamper(path, 'VACUUM')],
    ["another program's", 'database_damaged', (path) => rmSync(path) ?? tamper(path, 'CREATE TABLE t (a)')],
    ['text', 'database_damaged', (path) => writeFileSync(path, 'text')],
    ['cut short', 'database_damaged', (path) => truncateSync(path, statSync(path).size / 2)],
    ['damaged in its header', 'database_damaged', (path) => overwrite(path, 16, 100)],
    ['damaged in a table that is seldom read', 'database_damaged', (path) => overwrite(path, 40_960, 45_056)],
  ];

  test.each(FAULTS)('one that is %s is refused with %s, and a backup takes its place', async (_name, code, spoil) => {
    const home = homeWith('kept');
    spoil(fileIn(home));
    const before = contents(home);
    expect(() => openDatabase(home)).toThrow(
      expect.objectContaining({ code, message: expect.stringContaining('"guesthouse database restore"') }),
    );
    expect(contents(home)).toEqual(before);

    const { setAside } = await restore(home);
    expect(setAside ? readFileSync(setAside, 'base64') : undefined).toBe(before['guesthouse.db']);
    expect(found(home)).toEqual(['replaced', 'kept']);
    expect(found(home)).toEqual(['same', 'kept']);
  });

  test.each(['tasks/t_1', 'blobs/ab', 'starting-points/s_1', STAMP_FILE, 'guesthouse.db-wal'])(
    'no new one is made beside %s',
    (name) => {
      const home = newHome();
      mkdirSync(join(home, name, '..'), { recursive: true });
      writeFileSync(join(home, name), 'data');
      const before = contents(home);
      expect(() => openDatabase(home)).toThrow(
        expect.objectContaining({ code: 'database_missing', message: expect.stringContaining('no backup') }),
      );
      expect(contents(home)).toEqual(before);
    },
  );

  test('a first start that was cut off is simply done again', () => {
    const home = newHome();
    mkdirSync(join(home, 'tasks'));
    new Database(fileIn(home), []).close();
    expect(found(home)).toEqual(['unknown', null]);
  });

  test('one that is put back after a crash still has what was only in its log', () => {
    using engine = start(newHome());
    engine.db.saveSetting('note', 'in the log');
    const home = engine.crashed();
    renameSync(fileIn(home), beside(home, 'aside'));
    expect(() => openDatabase(home)).toThrow('missing');
    renameSync(beside(home, 'aside'), fileIn(home));
    expect(found(home)).toEqual(['same', 'in the log']);
  });

  test('a newer one is neither opened, nor replaced, nor restored', async () => {
    const home = homeWith('kept');
    tamper(fileIn(home), 'PRAGMA user_version = 999');
    const before = contents(home);
    const refusal = expect.objectContaining({ code: 'data_too_new' });
    expect(() => openDatabase(home)).toThrow(refusal);
    await expect(restore(home)).rejects.toThrow(refusal);
    await expect(restore(homeWith('other'), fileIn(home))).rejects.toThrow(refusal);
    expect(contents(home)).toEqual(before);
  });
});

describe('a database that was replaced', () => {
  test('a crash never looks like it, even with a record that is behind', () => {
    const home = homeWith('first');
    using engine = start(home);
    const crashes = [[engine.crashed(), 'first']];
    engine.note('second');
    const record = readFileSync(join(home, STAMP_FILE));
    engine.db.saveSetting('note', 'third');
    crashes.push([engine.crashed(), 'third']);
    for (const note of ['fourth', 'fifth']) engine.note(note);
    crashes.push([engine.crashed(), 'fifth'], [engine.crashed(), 'fifth']);
    writeFileSync(join(crashes[3][0], STAMP_FILE), record);

    // A reader keeps the new stamp out of the main file.
    using reader = new DatabaseSync(fileIn(home), { readOnly: true });
    reader.exec('BEGIN; SELECT * FROM settings');
    for (const note of ['sixth', 'seventh']) engine.note(note);
    crashes.push([engine.crashed(), 'seventh']);
    for (const [crashed, note] of crashes) expect(found(crashed)).toEqual(['same', note]);
  });

  test.each([
    ['a copy from before the last start', 'first', (home) => beside(home, 'stopped')],
    ['a copy made a second earlier', 'second', (home) => beside(home, 'running')],
    ["another folder's", 'other', () => fileIn(homeWith('other'))],
    ['a backup with the very same stamp', 'third', (home) => listBackups(home)[0].path],
  ])("%s is noticed, and a crashed engine's log is not replayed onto it", (_name, note, source) => {
    const home = homeWith('first');
    copyFileSync(fileIn(home), beside(home, 'stopped'));
    using engine = start(home);
    engine.note('second');
    copyFileSync(fileIn(home), beside(home, 'running'));
    engine.note('third');
    engine.schedule.finish(engine.custody.stamp);
    engine.db.saveSetting('note', 'in the log');
    const crashed = engine.crashed();
    const log = readFileSync(`${fileIn(crashed)}-wal`, 'base64');
    copyFileSync(source(home), fileIn(crashed));

    // A start that is cut off before it has dealt with the replacement.
    openDatabase(crashed).db.close();
    expect(found(crashed)).toEqual(['replaced', note]);
    expect(Object.values(contents(join(crashed, 'backups')))).toContain(log);
    expect(found(crashed)).toEqual(['same', note]);
  });

  test('a copy that has gone its own way is noticed, however far it has come', () => {
    const [home, twin] = [homeWith('shared'), newHome()];
    cpSync(home, twin, { recursive: true });
    for (const [folder, notes] of [
      [home, ['ours']],
      [twin, ['one', 'theirs']],
    ]) {
      using engine = start(folder);
      for (const note of notes) engine.note(note);
    }
    copyFileSync(fileIn(twin), fileIn(home));
    expect(found(home)).toEqual(['replaced', 'theirs']);
  });

  test("the earlier one's last backup outlasts the rotation, and leads back", async () => {
    const home = homeWith('ours');
    copyFileSync(fileIn(homeWith('theirs')), fileIn(home));
    const { db, origin } = openDatabase(home);
    db.close();
    for (const note of ['1', '2', '3', '4', '5']) {
      using engine = start(home);
      engine.note(note);
    }
    await restore(home, basename(origin.previous));
    expect(found(home)).toEqual(['replaced', 'ours']);
  });

  test('while it is open, a move is noticed and the moved file is left complete', () => {
    const home = newHome();
    {
      using engine = start(home);
      expect(engine.custody.checkFile()).toBe('in_place');
      renameSync(fileIn(home), beside(home, 'aside'));
      engine.db.saveSetting('note', 'after the move');
      expect(engine.custody.checkFile()).toBe('moved');
    }
    expect(statSync(`${fileIn(home)}-wal`).size).toBe(0);
    renameSync(beside(home, 'aside'), fileIn(home));
    expect(found(home)).toEqual(['same', 'after the move']);
  });
});

describe('backups', () => {
  test('they are private, made only after a change, and keep the order of rows', () => {
    const home = newHome();
    {
      using engine = start(home);
      for (const name of ['c', 'a', 'b', 'c']) engine.db.saveSetting(name, '');
    }
    found(home);
    const [backup, ...others] = listBackups(home);
    expect(others).toEqual([]);
    expect([join(home, 'backups'), backup.path].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
    using copy = new DatabaseSync(backup.path, { readOnly: true });
    const rows = copy.prepare('SELECT rowid, name FROM settings ORDER BY rowid').all();
    expect(rows.map(({ rowid, name }) => `${rowid}${name}`)).toEqual(['2a', '3b', '4c']);
  });

  test('one is made before an upgrade, in the old format', () => {
    const home = newHome();
    new Database(fileIn(home), MIGRATIONS.slice(0, 1)).close();
    expect(found(home)).toEqual(['unknown', null]);
    using copy = new DatabaseSync(listBackups(home).find(({ kind }) => kind === 'before-upgrade').path);
    expect(copy.prepare('PRAGMA user_version').get()).toEqual({ user_version: 1 });
  });

  test('a running engine makes one after a minute, then every ten, and soon after an apply', async () => {
    const home = newHome();
    using engine = start(home);
    const begun = Date.now();
    const made = new Set();
    const countAt = async (minutes) => {
      engine.note(String(minutes));
      engine.schedule.tick(engine.custody.stamp, begun + minutes * MINUTE);
      await engine.schedule.settled;
      for (const { name } of listBackups(home)) made.add(name);
      return made.size;
    };
    expect([await countAt(0.5), await countAt(1), await countAt(10), await countAt(11)]).toEqual([0, 1, 1, 2]);

    engine.db.execute(`PRAGMA foreign_keys = OFF;
      INSERT INTO writes (id, task, nonce, created_at) VALUES (1, 't', 'n', 0);
      INSERT INTO steps (write, number, owner, path, implied) VALUES (1, 1, 1, 'a', 0)`);
    expect(await countAt(13)).toBe(2);
    engine.db.run('UPDATE steps SET done = 1');
    expect([await countAt(13.1), await countAt(15)]).toEqual([3, 3]);
  });

  test('the last three stay, with the last of five days, and all that may be the last of their database', () => {
    const backups = [
      ['routine', 9, 12, 'stays'],
      ['routine', 9, 11, 'stays'],
      ['before-upgrade', 9, 10, 'stays'],
      ['routine', 9, 10, 'stays'],
      ['routine', 9, 9, 'goes'],
      ['routine', 8, 12, 'stays'],
      ['routine', 8, 11, 'goes'],
      ['routine', 6, 12, 'stays'],
      ['routine', 5, 12, 'stays'],
      ['routine', 4, 12, 'stays'],
      ['routine', 3, 12, 'goes'],
      ['before-upgrade', 2, 12, 'goes'],
      ['before-replacement', 1, 12, 'stays'],
      ['set-aside', 1, 11, 'stays'],
    ].map(([kind, day, hour, fate]) => ({ kind, createdAt: new Date(2030, 0, day, hour).getTime(), fate }));
    expect(findSurplusBackups(backups)).toEqual(backups.filter(({ fate }) => fate === 'goes'));
  });

  test('a copy that is not whole displaces none, and what is not a backup is left alone', () => {
    const home = homeWith('1', '2', '3');
    writeFileSync(join(home, 'backups', 'mine.db'), 'mine');
    const before = contents(home);
    expect(() => makeBackup(home, 'routine', (path) => writeFileSync(path, 'torn'))).toThrow('damaged');
    expect(contents(home)).toEqual(before);
    makeBackup(home, 'routine', (path) => copyFileSync(fileIn(home), path));
    expect([listBackups(home).length, existsSync(join(home, 'backups', 'mine.db'))]).toEqual([3, true]);
  });

  test('a restore passes over a damaged one, and refuses it by name', async () => {
    const home = homeWith('older', 'newer');
    const [newest] = listBackups(home);
    truncateSync(newest.path, 8192);
    const before = contents(home);
    await expect(restore(home, newest.name)).rejects.toMatchObject({ code: 'database_damaged' });
    await expect(restore(home, 'absent.db')).rejects.toMatchObject({ code: 'not_found' });
    expect(contents(home)).toEqual(before);
    await restore(home);
    expect(found(home)).toEqual(['replaced', 'older']);
  });

  test("a restore sets a crashed engine's log aside with its database, and can be taken back", async () => {
    using engine = start(homeWith('backed up'));
    engine.db.saveSetting('note', 'in the log');
    const home = engine.crashed();
    const { setAside } = await restore(home);
    expect(found(home)).toEqual(['replaced', 'backed up']);
    await restore(home, basename(setAside));
    expect(found(home)).toEqual(['replaced', 'in the log']);
  });
});
