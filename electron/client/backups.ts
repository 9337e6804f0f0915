import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Backup, BackupReply, BackupRestoreResult } from '../protocol/backups.ts';
import { Failure } from '../protocol/failure.ts';
import { getDataFolder } from './app-folders.ts';
import { connectIfRunning, findEngineNode } from './engine.ts';

/** Skips `client/hello` and awaits no answer, so that it works on an engine of any version. */
async function askEngineToStop(): Promise<void> {
  const socket = await connectIfRunning();
  socket?.end(`${JSON.stringify({ jsonrpc: '2.0', method: 'engine/stop', params: {} })}\n`).unref();
}

/** Backups need SQLite, which only the engine's Node has, so a separate program handles them. No engine has to run. */
async function runBackupProgram(appRoot: string, args: readonly string[]): Promise<unknown> {
  const program = ['--disable-warning=ExperimentalWarning', join(appRoot, 'dist', 'backups-main.js')];
  const child = spawn(findEngineNode(appRoot), [...program, getDataFolder(), ...args], {
    stdio: ['ignore', 'pipe', 'ignore'],
    windowsHide: true,
  });
  const ended = once(child, 'close').catch(() => {});
  for await (const line of createInterface(child.stdout)) {
    const reply = JSON.parse(line) as BackupReply;
    if ('engineRuns' in reply) {
      await askEngineToStop();
      continue;
    }
    await ended;
    if ('error' in reply) throw new Failure(reply.error.code, reply.error.message);
    return reply.result;
  }
  throw new Failure(
    'internal',
    `The program that handles backups did not run. "guesthouse doctor" looks for the cause.`,
  );
}

/** Lists the backups, newest first. */
export function listBackups(appRoot: string): Promise<Backup[]> {
  return runBackupProgram(appRoot, ['list']) as Promise<Backup[]>;
}

/**
 * Stops the engine and restores `backup`, which is a listed name or an absolute path. The default is the newest intact
 * backup.
 */
export function restoreBackup(appRoot: string, backup?: string): Promise<BackupRestoreResult> {
  return runBackupProgram(appRoot, [
    'restore',
    ...(backup === undefined ? [] : [backup]),
  ]) as Promise<BackupRestoreResult>;
}
