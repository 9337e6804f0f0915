import { existsSync, globSync, readdirSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { tryRunProgram } from '../../../base/child-process.ts';
import { isWithin, tryRealPath } from '../../fence/visibility.ts';
import type { Accelerator } from '../profiles.ts';

/** The absolute paths of the files and folders that a confined QEMU may open. */
export interface FileAccess {
  read: readonly string[];
  write: readonly string[];
}

export interface AllowedPaths extends FileAccess {
  devices: readonly string[];
}

/** These hold programs, libraries and firmware. /usr and /opt are never allowed whole, as people keep data there. */
const SYSTEM_FOLDERS: Partial<Record<NodeJS.Platform, string>> = {
  linux: `/usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/share /bin /lib /lib64 /etc/ld.so.cache /etc/alternatives
    /nix/store /gnu/store`,
  darwin: `/usr/lib /usr/share /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple
    /private/var/db/dyld /opt/homebrew/Cellar /usr/local/Cellar /opt/local/lib /opt/local/libexec`,
};

function listSystemFolders(): string[] {
  return SYSTEM_FOLDERS[process.platform]?.split(/\s+/) ?? [];
}

function isSystemPath(path: string): boolean {
  return listSystemFolders().some((folder) => isWithin(path, folder));
}

/** Returns a firmware folder and the targets of its links, since in a build tree the firmware files are links. */
function listWithLinkTargets(folder: string): string[] {
  try {
    const links = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isSymbolicLink());
    return [folder, ...links.flatMap(({ name }) => tryRealPath(join(folder, name)) ?? [])];
  } catch {
    return [];
  }
}

/**
 * Finds what a QEMU outside the system's folders needs: its program, the libraries that the loader names, its modules
 * and its firmware. The install prefix is never allowed whole, since it can be the user's home.
 */
export async function findInstallationFiles(qemu: string, deadlineMs: number): Promise<string[]> {
  const program = realpathSync(qemu);
  if (dirname(program) === '/usr/bin') return [];
  const runQemu = async (args: string[], env: NodeJS.ProcessEnv): Promise<string> =>
    (await tryRunProgram(program, args, { env, cwd: '/', timeout: deadlineMs, killSignal: 'SIGKILL' })) ?? '';
  const [firmware, trace] = await Promise.all([
    runQemu(['-L', 'help'], { PATH: '/usr/bin:/bin' }),
    runQemu(['-version'], { LD_TRACE_LOADED_OBJECTS: '1' }),
  ]);
  const libraries = [...trace.matchAll(/^\t(?:\S+ => )?(\/.*) \(0x/gm)].flatMap(([, path]) => path ?? []);
  const prefix = dirname(dirname(program));
  const modules = globSync(['lib*/qemu', 'lib/*/qemu'], { cwd: prefix }).map((path) => join(prefix, path));
  const folders = firmware.split('\n').filter((line) => isAbsolute(line));
  const paths = [program, ...libraries, ...modules, ...folders.flatMap(listWithLinkTargets)].map((path) =>
    resolve(path),
  );
  return [...new Set(paths)];
}

/**
 * Lists everything that one QEMU may open. Missing paths are left out, so that QEMU reports them and not its wrapper.
 */
export function listAllowedPaths(
  installation: readonly string[],
  machineFiles: FileAccess,
  accelerator: Accelerator,
): AllowedPaths {
  const existing = (paths: readonly string[]): string[] => paths.filter((path) => existsSync(path));
  const wanted = existing([...new Set([...installation, ...machineFiles.read])]);
  const extra = wanted.filter(
    (path) => !isSystemPath(path) && !wanted.some((folder) => folder !== path && isWithin(path, folder)),
  );
  return {
    read: [...existing(listSystemFolders()), ...extra],
    write: existing(machineFiles.write),
    devices: existing(['/dev/null', '/dev/urandom', ...(accelerator === 'kvm' ? ['/dev/kvm'] : [])]),
  };
}
