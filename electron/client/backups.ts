import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Backup, BackupReply, Restoration } from '../protocol/backups.ts';
import { Failure } from '../protocol/failure.ts';
import { engineNode, findEngine } from './engine.ts';
import { dataFolder } from './places.ts';

/** Sends no greeting and awaits no answer, so that it works on an engine of any version. */
async function askEngineToStop(): Promise<void> {
  const socket = await findEngine();
  socket?.end(`${JSON.stringify({ jsonrpc: '2.0', method: 'engine/stop', params: {} })}\n`).unref();
}

/** No engine is needed, but SQLite is, and only the engine's Node has that. */
async function runProgram(appRoot: string, args: readonly string[]): Promise<unknown> {
  const program = ['--disable-warning=ExperimentalWarning', join(appRoot, 'dist', 'backups-main.js')];
  const child = spawn(engineNode(appRoot), [...program, dataFolder(), ...args], {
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

/** Newest first. */
export function listBackups(appRoot: string): Promise<Backup[]> {
  return runProgram(appRoot, ['list']) as Promise<Backup[]>;
}

/** Stops the engine. `backup` is a name from the list or a file's whole path; without it, the newest whole one is used. */
export function restoreBackup(appRoot: string, backup?: string): Promise<Restoration> {
  return runProgram(appRoot, ['restore', ...(backup === undefined ? [] : [backup])]) as Promise<Restoration>;
}
