// Lists, makes and restores the backups of a data folder's database. It prints each BackupReply as a line of JSON.
//   node backups-main.js HOME list | make | restore [BACKUP]
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BackupReply } from '../../../protocol/backups.ts';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { DATABASE_FILE, openToRead } from '../database-file.ts';
import { diskFull, isDiskFull } from '../disk-space.ts';
import { LOCK_FILE, takeLock } from '../lock.ts';
import { listBackups, makeBackup } from './backups.ts';
import { restoreDatabase } from './restore.ts';

/** Longer than an engine may take to stop. */
const LOCK_DEADLINE_MS = 90_000;

const [home = '', verb, wanted] = process.argv.slice(2);

function reply(line: BackupReply): void {
  process.stdout.write(`${JSON.stringify(line)}\n`);
}

async function lockFolder(): Promise<Disposable> {
  for (const deadline = Date.now() + LOCK_DEADLINE_MS; Date.now() < deadline; await sleep(10)) {
    const lock = takeLock(join(home, LOCK_FILE));
    if (lock) return { [Symbol.dispose]: lock.release };
    reply({ engineRuns: true });
  }
  throw new Failure(
    'engine_unreachable',
    `An engine holds ${home} and does not stop, so nothing was restored. Quit the app, then try again.`,
  );
}

async function perform(): Promise<unknown> {
  if (verb === 'list') return listBackups(home);
  if (verb === 'restore') {
    if (wanted !== undefined) mkdirSync(home, { recursive: true, mode: 0o700 });
    return restoreDatabase(home, wanted, lockFolder);
  }
  // The engine is writing meanwhile, so the write-ahead log must be read even if it is empty at this moment.
  using sqlite = openToRead(join(home, DATABASE_FILE), true);
  makeBackup(home, 'routine', (destination) => sqlite.prepare('VACUUM INTO ?').run(destination));
  return null;
}

function explain(error: unknown): Failure {
  if (isDiskFull(error)) return diskFull('the database could not be copied');
  return error instanceof Failure
    ? error
    : new Failure('file_refused', `That could not be done: ${getErrorMessage(error)}`);
}

process.stdout.on('error', () => {});
try {
  reply({ result: await perform() });
} catch (error) {
  const { code, message } = explain(error);
  reply({ error: { code, message } });
  process.exitCode = 1;
}
