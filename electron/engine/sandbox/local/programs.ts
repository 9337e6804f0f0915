import { execFile } from 'node:child_process';
import { realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Failure } from '../../../protocol/failure.ts';
import { findProgram } from '../lifeline.ts';
import type { Layout } from '../sandbox.ts';

const DEVELOPER = ['/Library/Developer/CommandLineTools/usr/bin', '/Applications/Xcode.app/Contents/Developer/usr/bin'];

/**
 * Lists the system's program folders in the order of PATH. On macOS the developer tools come before /usr/bin, whose
 * stubs need services that a fence lacks.
 */
export function systemPath(platform: NodeJS.Platform): string[] {
  const usual = ['/usr/local/sbin', '/usr/local/bin', '/usr/sbin', '/usr/bin', '/sbin', '/bin'];
  return platform === 'darwin' ? ['/opt/homebrew/bin', ...usual.toSpliced(2, 0, ...DEVELOPER)] : usual;
}

const VERSION = 'import sys, ctypes, termios; assert sys.version_info >= (3, 9); print(sys.version.split()[0])';
const INDEX =
  'from pip._internal.models.index import PyPI as p; print(p.simple_url, "https://" + p.file_storage_domain)';

const said = new Map<string, Promise<string | null>>();

/** Returns what a program prints, or null if it fails. The program runs again only when its file has changed. */
export function outputOf(program: string, ...args: string[]): Promise<string | null> {
  const key = JSON.stringify([program, args, statSync(program, { throwIfNoEntry: false })?.ctimeMs]);
  const asking =
    said.get(key) ??
    promisify(execFile)(program, args, { env: {}, cwd: '/', timeout: 30_000 }).then(
      ({ stdout }) => stdout.trim(),
      () => {
        said.delete(key);
        return null;
      },
    );
  said.set(key, asking);
  return asking;
}

export interface Programs {
  found: Layout['programs'] & { python3: string };
  pythonVersion: string;
  /** Sentences for the user on what does not work because a program is missing. */
  limits: string[];
}

/** Searches `folders` for the programs that a sandbox needs. A program counts only if its real path `isShown`. */
export async function findPrograms(folders: readonly string[], isShown: (path: string) => boolean): Promise<Programs> {
  const isMac = process.platform === 'darwin';
  const all = (name: string): string[] =>
    folders
      .flatMap((folder) => findProgram(join(folder, name)) ?? [])
      .filter((path) => isShown(realpathSync(path)) && !(isMac && path === '/usr/bin/python3'));
  const [rg = null, find = null] = [all('rg')[0], all(isMac ? 'gfind' : 'find')[0]];
  const limits = [
    !rg && 'ripgrep is not installed, so the agent searches with commands and not with its search tool.',
    !find &&
      'GNU find is not installed, so the agent lists folders with commands, and ignored files cannot be applied by name.',
    all('git').length === 0 && 'git is not installed, so a copy has no repository.',
  ].filter((limit) => limit !== false);
  // The system's own Python is tried first, because it has the system's packages.
  for (const python3 of all('python3').sort(
    (a, b) => Number(b === '/usr/bin/python3') - Number(a === '/usr/bin/python3'),
  )) {
    const pythonVersion = await outputOf(python3, '-ISc', VERSION);
    if (pythonVersion) return { found: { python3, rg, find }, pythonVersion, limits };
  }
  const remedy = isMac ? 'Run "xcode-select --install"' : 'Install the package python3';
  throw new Failure('isolation_unavailable', `It needs Python 3.9 or later, which was not found. ${remedy}.`);
}

/** Returns the addresses that this computer's pip fetches from by default. */
export async function usualPackageSources(python: string): Promise<string[]> {
  const key = `sources of ${python}`;
  said.set(key, said.get(key) ?? outputOf(python, '-Ic', INDEX));
  return (await said.get(key))?.split(' ') ?? [];
}
