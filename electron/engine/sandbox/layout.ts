import { join } from 'node:path';
import { Failure } from '../../protocol/failure.ts';
import type { Isolation } from '../../protocol/task.ts';
import type { Database } from '../store/database.ts';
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

/** Within a task's directory, what a fence or full access works in. */
export function roomIn(directory: string): string {
  return join(directory, 'room');
}

/** For commands that see the host's own paths. */
export function placesIn(room: string): Places {
  return { work: join(room, 'work'), home: join(room, 'home'), scratch: join(room, 'scratch') };
}

export function isolationOf(db: Database, task: string): Isolation {
  return db.get<{ isolation: Isolation }>('SELECT isolation FROM tasks WHERE id = ?', task)?.isolation ?? 'vm';
}

/** Where a task's commands find things, whether or not its sandbox runs. Seatbelt cannot show a folder at another path. */
export function placesOf(db: Database, task: string): Places {
  const isolation = isolationOf(db, task);
  const isMapped = isolation === 'vm' || (isolation === 'fence' && process.platform === 'linux');
  return isMapped ? USUAL_PLACES : placesIn(roomIn(join(db.directory, 'tasks', task)));
}

export function layoutOf(sandbox: Pick<Sandbox, 'layout'>): Layout {
  return sandbox.layout ?? IN_A_VM;
}

/** A file of vm-images/guest. */
export function scriptIn(sandbox: Sandbox, name: string): string {
  return `${layoutOf(sandbox).scripts}/${name}`;
}

/** By its full path, so that a tool which runs unasked never runs a program that the agent put on PATH. */
export function programIn(sandbox: Sandbox, name: keyof Layout['programs']): string {
  const path = layoutOf(sandbox).programs[name];
  if (path === null) throw new Failure('file_refused', LACKING[name]);
  return path;
}
