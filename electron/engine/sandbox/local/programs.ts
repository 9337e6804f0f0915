import { realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { findProgram, tryRunProgram } from '../../base/child-process.ts';
import { getOrCreate } from '../../base/collections.ts';
import type { SandboxLayout } from '../sandbox.ts';

const MAC_DEVELOPER_FOLDERS = [
  '/Library/Developer/CommandLineTools/usr/bin',
  '/Applications/Xcode.app/Contents/Developer/usr/bin',
];

/**
 * Lists the system's program folders in the order of PATH. On macOS the developer tools come before /usr/bin, whose
 * stubs need services that a fence lacks.
 */
export function getSystemPath(platform: NodeJS.Platform): string[] {
  const usual = ['/usr/local/sbin', '/usr/local/bin', '/usr/sbin', '/usr/bin', '/sbin', '/bin'];
  return platform === 'darwin' ? ['/opt/homebrew/bin', ...usual.toSpliced(2, 0, ...MAC_DEVELOPER_FOLDERS)] : usual;
}

const PYTHON_VERSION_SCRIPT =
  'import sys, ctypes, termios; assert sys.version_info >= (3, 9); print(sys.version.split()[0])';
const PIP_INDEX_SCRIPT =
  'from pip._internal.models.index import PyPI as p; print(p.simple_url, "https://" + p.file_storage_domain)';

const outputCache = new Map<string, Promise<string | null>>();

/** Returns what a program prints, or null if it fails. The program runs again only when its file has changed. */
export function readCachedOutput(program: string, ...args: string[]): Promise<string | null> {
  const key = JSON.stringify([program, args, statSync(program, { throwIfNoEntry: false })?.ctimeMs]);
  return getOrCreate(outputCache, key, async () => {
    const output = await tryRunProgram(program, args, { env: {}, cwd: '/', timeout: 30_000 });
    if (output === null) outputCache.delete(key);
    return output?.trim() ?? null;
  });
}

export interface HostPrograms {
  found: SandboxLayout['programs'] & { python3: string };

  /** Sentences for the user on what does not work because a program is missing. */
  limits: string[];
}

/** Searches `folders` for the programs that a sandbox needs. A program counts only if its real path `isShown`. */
export async function findHostPrograms(
  folders: readonly string[],
  isShown: (path: string) => boolean,
): Promise<HostPrograms> {
  const isMac = process.platform === 'darwin';
  const findAll = (name: string): string[] =>
    folders
      .flatMap((folder) => findProgram(join(folder, name)) ?? [])
      .filter((path) => isShown(realpathSync(path)) && !(isMac && path === '/usr/bin/python3'));
  const [rg = null, find = null] = [findAll('rg')[0], findAll(isMac ? 'gfind' : 'find')[0]];
  const limits = [
    !rg && 'ripgrep is not installed, so the agent searches with commands and not with its search tool.',
    !find &&
      'GNU find is not installed, so the agent lists folders with commands, and ignored files cannot be applied by name.',
    findAll('git').length === 0 && 'git is not installed, so a copy has no repository.',
  ].filter((limit) => limit !== false);
  // The system's own Python is tried first, because it has the system's packages.
  for (const python3 of findAll('python3').sort(
    (a, b) => Number(b === '/usr/bin/python3') - Number(a === '/usr/bin/python3'),
  )) {
    if (await readCachedOutput(python3, '-ISc', PYTHON_VERSION_SCRIPT)) return { found: { python3, rg, find }, limits };
  }
  const remedy = isMac ? 'Run "xcode-select --install"' : 'Install the package python3';
  throw new Failure('isolation_unavailable', `It needs Python 3.9 or later, which was not found. ${remedy}.`);
}

/** Returns the addresses that this computer's pip fetches from by default. */
export async function readDefaultPackageSources(python: string): Promise<string[]> {
  const output = getOrCreate(outputCache, `sources of ${python}`, () =>
    readCachedOutput(python, '-Ic', PIP_INDEX_SCRIPT),
  );
  return (await output)?.split(' ') ?? [];
}
