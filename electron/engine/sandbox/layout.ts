import { join } from 'node:path';
import { Failure } from '../../protocol/failure.ts';
import { ISOLATIONS } from '../../protocol/isolation.ts';
import type { Database } from '../store/database.ts';
import { findTask, getTaskIsolation } from '../store/tables/tasks.ts';
import {
  GUEST_HOME,
  GUEST_SCRIPTS,
  GUEST_WORK,
  type Sandbox,
  type SandboxLayout,
  type SandboxPaths,
  type SandboxSelector,
} from './sandbox.ts';

export const DEFAULT_PATHS: SandboxPaths = {
  work: GUEST_WORK,
  home: GUEST_HOME,
  scratch: '/var/tmp',
  temporary: '/tmp',
};

export const VM_LAYOUT: SandboxLayout = {
  ...DEFAULT_PATHS,
  scripts: GUEST_SCRIPTS,
  hasOwnNamespaces: true,
  programs: { python3: '/usr/bin/python3', rg: '/usr/bin/rg', find: '/usr/bin/find' },
};

const MISSING_PROGRAM_MESSAGES = {
  python3: 'Python is not installed on this computer.',
  rg: 'ripgrep is not installed here, so this cannot be done. Use grep or find in bash.',
  find: 'GNU find is not installed here, so this cannot be done. Use ls in bash.',
};

/** Returns the folder in a task's directory that holds all the files of a fence or of full access. */
export function getSandboxRoot(directory: string): string {
  return join(directory, 'room');
}

/** Returns the paths for commands that see the host's own file system. */
export function getPathsUnderRoot(root: string): SandboxPaths {
  return {
    work: join(root, 'work'),
    home: join(root, 'home'),
    scratch: join(root, 'scratch'),
    temporary: join(root, 'tmp'),
  };
}

export function getSandboxSelector(db: Database, task: string): SandboxSelector {
  return { project: findTask(db, task)?.project, directory: join(db.directory, 'tasks', task) };
}

/**
 * Returns the paths that a task's commands use, whether or not its sandbox is running. A VM, a container and the fence on
 * Linux mount folders at fixed paths. The fence on macOS (Seatbelt) and full access cannot.
 */
export function getTaskPaths(db: Database, task: string): SandboxPaths {
  const isolation = getTaskIsolation(db, task);
  const { hasOwnSystem, confinesCommands } = ISOLATIONS[isolation];
  const isMapped = hasOwnSystem || (confinesCommands && process.platform === 'linux');
  return isMapped ? DEFAULT_PATHS : getPathsUnderRoot(getSandboxRoot(join(db.directory, 'tasks', task)));
}

export function getLayout(sandbox: Pick<Sandbox, 'layout'>): SandboxLayout {
  return sandbox.layout ?? VM_LAYOUT;
}

/** Returns the path at which a file of vm-images/guest appears in the sandbox. */
export function getGuestScriptPath(sandbox: Sandbox, name: string): string {
  return `${getLayout(sandbox).scripts}/${name}`;
}

/** Tools that run without approval use this full path, so they never run a program that the agent put on PATH. */
export function getProgramPath(sandbox: Sandbox, name: keyof SandboxLayout['programs']): string {
  const path = getLayout(sandbox).programs[name];
  if (path === null) throw new Failure('file_refused', MISSING_PROGRAM_MESSAGES[name]);
  return path;
}
