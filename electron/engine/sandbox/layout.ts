import { join } from 'node:path';
import { Failure } from '../../protocol/failure.ts';
import { ISOLATIONS } from '../../protocol/isolation.ts';
import type { Database } from '../store/database.ts';
import { getTaskIsolation } from '../store/tables/tasks.ts';
import { HOME, type Layout, type Places, type Sandbox, SCRIPTS, WORK } from './sandbox.ts';

export const USUAL_PLACES: Places = { work: WORK, home: HOME, scratch: '/var/tmp' };

const IN_A_VM: Layout = {
  ...USUAL_PLACES,
  scripts: SCRIPTS,
  hasOwnView: true,
  programs: { python3: '/usr/bin/python3', rg: '/usr/bin/rg', find: '/usr/bin/find' },
};

const LACKING = {
  python3: 'Python is not installed on this computer.',
  rg: 'ripgrep is not installed on this computer, so this cannot be done here. Use grep or find in bash.',
  find: 'GNU find is not installed on this computer, so this cannot be done here. Use ls in bash.',
};

/** Returns the folder in a task's directory that holds all the files of a fence or of full access. */
export function roomIn(directory: string): string {
  return join(directory, 'room');
}

/** Returns the paths for commands that see the host's own file system. */
export function placesIn(room: string): Places {
  return { work: join(room, 'work'), home: join(room, 'home'), scratch: join(room, 'scratch') };
}

/**
 * Returns the paths that a task's commands use, whether or not its sandbox is running. A VM and the fence on Linux
 * mount folders at fixed paths. The fence on macOS (Seatbelt) and full access cannot.
 */
export function placesOf(db: Database, task: string): Places {
  const isolation = getTaskIsolation(db, task);
  const { hasOwnSystem, confinesCommands } = ISOLATIONS[isolation];
  const isMapped = hasOwnSystem || (confinesCommands && process.platform === 'linux');
  return isMapped ? USUAL_PLACES : placesIn(roomIn(join(db.directory, 'tasks', task)));
}

export function layoutOf(sandbox: Pick<Sandbox, 'layout'>): Layout {
  return sandbox.layout ?? IN_A_VM;
}

/** Returns the path at which a file of vm-images/guest appears in the sandbox. */
export function scriptIn(sandbox: Sandbox, name: string): string {
  return `${layoutOf(sandbox).scripts}/${name}`;
}

/** Tools that run without approval use this full path, so they never run a program that the agent put on PATH. */
export function programIn(sandbox: Sandbox, name: keyof Layout['programs']): string {
  const path = layoutOf(sandbox).programs[name];
  if (path === null) throw new Failure('file_refused', LACKING[name]);
  return path;
}
