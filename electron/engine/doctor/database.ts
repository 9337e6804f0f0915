import { once } from 'node:events';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { listEngineBackups } from '../store/backups/backups.ts';
import { readSetting } from '../store/database.ts';
import { databaseDamaged, databaseMissing, hasHadDatabase } from '../store/database-errors.ts';
import { DATABASE_FILE, fileSize, isCorruptionError } from '../store/database-file.ts';
import { MIGRATIONS } from '../store/migrations.ts';
import { WARNING_SETTING } from '../store/warning.ts';
import { type Finding, okFinding, problemFinding, warningFinding } from './finding.ts';

/** The integrity check reads every page of the database, so it runs in a worker thread. */
const INSPECTION_SCRIPT = `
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

function describeLastBackup(home: string): string {
  const [last] = listEngineBackups(home);
  if (!last) return 'It has no backup yet.';
  return `It was last backed up at ${new Date(last.createdAt).toISOString().slice(0, 16).replace('T', ' ')} UTC.`;
}

export async function checkDatabase(home: string): Promise<Finding> {
  const path = join(home, DATABASE_FILE);
  const absent = (): Finding =>
    hasHadDatabase(home) ? problemFinding(databaseMissing(home).message) : okFinding('There is none yet.');
  if (fileSize(path) === 0) return absent();
  const [found] = (await once(new Worker(INSPECTION_SCRIPT, { eval: true, workerData: path }), 'message')) as [
    Inspection,
  ];
  const damaged = problemFinding(databaseDamaged(home).message);
  if ('message' in found) {
    if (isCorruptionError(found)) return damaged;
    return problemFinding(`${path} cannot be read: ${found.message}. See that it is a file that your account owns.`);
  }
  if (found.user_version > MIGRATIONS.length) {
    return problemFinding(
      `${path} was written by a newer Guesthouse (format ${found.user_version}; this one reads up to ${MIGRATIONS.length}). ` +
        'Update Guesthouse, or name another folder in GUESTHOUSE_HOME.',
    );
  }
  if (found.quick_check !== 'ok') return damaged;
  if (found.user_version === 0) return absent();
  const summary = `Whole, in format ${found.user_version}. ${describeLastBackup(home)}`;
  const storedWarning = readSetting(home, WARNING_SETTING);
  return storedWarning
    ? warningFinding(`${summary} ${storedWarning} "guesthouse database dismiss" ends this warning.`)
    : okFinding(summary);
}
