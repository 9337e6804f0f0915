import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Failure, messageOf } from '../../../protocol/failure.ts';
import { roomIn } from '../layout.ts';

// Whatever lies below a room's own folders was put there by the agent. The host only ever handles it as a whole, with
// the system's tools, which follow no link and cope with any depth.

/** The room's own folders. Commands can change what is in them, but not the folders themselves. */
export const WRITABLE = ['work', 'home', 'scratch', 'tmp'] as const;

function tool(name: string, ...args: string[]): Promise<{ stdout: string }> {
  return promisify(execFile)(name, args, { env: { PATH: '/usr/bin:/bin' }, cwd: '/', maxBuffer: 64 * 1024 * 1024 });
}

/** Go's module cache, for one, has folders that their owner cannot write to. Files are left alone: they may be hard links. */
async function openUp(folder: string): Promise<void> {
  await tool('find', '-P', folder, '-type', 'd', '!', '-perm', '-700', '-exec', 'chmod', 'u+rwx', '{}', ';').catch(
    () => {},
  );
}

/** Whether it is new. */
export async function makeRoom(room: string): Promise<boolean> {
  const isNew = !existsSync(room);
  for (const name of [...WRITABLE, 'run']) await mkdir(join(room, name), { recursive: true, mode: 0o700 });
  return isNew;
}

/** Deletes a folder that is, holds or lies in a room. No sandbox may be running on it. */
export async function removeTree(folder: string): Promise<void> {
  if (process.platform === 'win32') return rm(folder, { recursive: true, force: true });
  const remove = (): Promise<unknown> => tool('rm', '-rf', '--', folder);
  await remove().catch(() => openUp(folder).then(remove));
}

export async function cloneRoom(from: string, to: string): Promise<void> {
  if (!existsSync(roomIn(from))) return;
  await mkdir(to, { recursive: true, mode: 0o700 });
  await removeTree(roomIn(to));
  const flags = process.platform === 'darwin' ? ['-cpPR'] : ['-a', '--reflink=auto'];
  try {
    await tool('cp', ...flags, '--', roomIn(from), roomIn(to));
  } catch (error) {
    await removeTree(roomIn(to));
    throw new Failure('sync_failed', `The sandbox's files could not be copied: ${messageOf(error).slice(-300).trim()}`);
  }
}

/** The bytes that a folder takes up, leaving out what cannot be read. */
export async function measureTree(folder: string): Promise<number> {
  const { stdout } = await tool('du', '-skP', '--', folder).catch((error: { stdout?: string }) => error);
  return 1024 * (Number.parseInt(stdout ?? '', 10) || 0);
}
