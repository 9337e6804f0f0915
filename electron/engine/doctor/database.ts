import { once } from 'node:events';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { madeBackups } from '../store/backups.ts';
import { readSetting } from '../store/database.ts';
import { DATABASE_FILE, isDamage, sizeOf } from '../store/database-file.ts';
import { MIGRATIONS } from '../store/migrations.ts';
import { databaseDamaged, databaseMissing, holdsData } from '../store/refusals.ts';
import { WARNING_SETTING } from '../store/warning.ts';
import { type Finding, fine, problem, warning } from './finding.ts';

/** The integrity check reads every page of the database, so it runs in a worker thread. */
const INSPECTION = `
  const { parentPort, workerData } = process.getBuiltinModule('node:worker_threads');
  const { DatabaseSync } = process.getBuiltinModule('node:sqlite');
  try {
    const db = new DatabaseSync(workerData, { readOnly: true, timeout: 5000 });
    parentPort.postMessage({ ...db.prepare('PRAGMA user_version').get(), ...db.prepare('PRAGMA quick_check(1)').get() });
    db.close();
  } catch ({ errcode, message }) {
    parentPort.postMessage({ errcode, message });
  }`;

type Inspection = { user_version: number; quick_check: string } | { errcode?: number; message: string };

function lastBackup(home: string): string {
  const [last] = madeBackups(home);
  if (!last) return 'It has no backup yet.';
  return `It was last backed up at ${new Date(last.createdAt).toISOString().slice(0, 16).replace('T', ' ')} UTC.`;
}

export async function checkDatabase(home: string): Promise<Finding> {
  const path = join(home, DATABASE_FILE);
  const absent = (): Finding => (holdsData(home) ? problem(databaseMissing(home).message) : fine('There is none yet.'));
  if (sizeOf(path) === 0) return absent();
  const [found] = (await once(new Worker(INSPECTION, { eval: true, workerData: path }), 'message')) as [Inspection];
  const damaged = problem(databaseDamaged(home).message);
  if ('message' in found) {
    if (isDamage(found)) return damaged;
    return problem(`${path} cannot be read: ${found.message}. See that it is a file that your account owns.`);
  }
  if (found.user_version > MIGRATIONS.length) {
    return problem(
      `${path} was written by a newer Guesthouse (format ${found.user_version}; this one reads up to ${MIGRATIONS.length}). ` +
        'Update Guesthouse, or name another folder in GUESTHOUSE_HOME.',
    );
  }
  if (found.quick_check !== 'ok') return damaged;
  if (found.user_version === 0) return absent();
  const whole = `Whole, in format ${found.user_version}. ${lastBackup(home)}`;
  const told = readSetting(home, WARNING_SETTING);
  return told ? warning(`${whole} ${told} "guesthouse database dismiss" ends this warning.`) : fine(whole);
}
