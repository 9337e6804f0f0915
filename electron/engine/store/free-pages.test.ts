import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { DATABASE_FILE, fileSize } from './database-file.ts';
import { MB } from './disk-space.ts';
import { releaseFreePages } from './free-pages.ts';
import { openDatabase } from './open.ts';

test.each(['this version', 'an earlier version'])('a database of %s shrinks after a deletion', (maker) => {
  const home = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  let { db } = openDatabase(home);
  onTestFinished(() => {
    db.close();
    rmSync(home, { recursive: true });
  });
  if (maker === 'an earlier version') db.execute('PRAGMA auto_vacuum = NONE; VACUUM');
  db.saveSetting('large', 'x'.repeat(24 * MB));
  db.saveSetting('kept', 'yes');
  expect(fileSize(join(home, `${DATABASE_FILE}-wal`))).toBeLessThanOrEqual(16 * MB);
  db.deleteSetting('large');
  if (maker === 'an earlier version') {
    db.close();
    ({ db } = openDatabase(home));
  }
  while (releaseFreePages(db));
  db.execute('PRAGMA wal_checkpoint(PASSIVE)');
  expect(fileSize(join(home, DATABASE_FILE))).toBeLessThan(9 * MB);
  expect([db.getSetting('kept'), db.value('PRAGMA auto_vacuum')]).toEqual(['yes', 2]);
});
