import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure, messageOf } from '../../../protocol/failure.ts';
import { removeTree, runSystemTool } from '../../base/trees.ts';
import { roomIn } from '../layout.ts';

// The agent controls everything inside the folders of a sandbox root. So the host handles a root only as a whole, with
// the system's tools, which follow no link and cope with any depth.

/** Commands can change what is in these folders, but cannot replace the folders themselves. */
export const WRITABLE = ['work', 'home', 'scratch', 'tmp'] as const;

/** Creates whichever folders are missing, and returns whether the root is new. */
export async function makeRoom(room: string): Promise<boolean> {
  const isNew = !existsSync(room);
  for (const name of [...WRITABLE, 'run']) await mkdir(join(room, name), { recursive: true, mode: 0o700 });
  return isNew;
}

export async function cloneRoom(from: string, to: string): Promise<void> {
  if (!existsSync(roomIn(from))) return;
  await mkdir(to, { recursive: true, mode: 0o700 });
  await removeTree(roomIn(to));
  const flags = process.platform === 'darwin' ? ['-cpPR'] : ['-a', '--reflink=auto'];
  try {
    await runSystemTool('cp', ...flags, '--', roomIn(from), roomIn(to));
  } catch (error) {
    await removeTree(roomIn(to));
    throw new Failure('sync_failed', `The sandbox's files could not be copied: ${messageOf(error).slice(-300).trim()}`);
  }
}
