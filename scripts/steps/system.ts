import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline/promises';
import { findProgram } from '../../electron/engine/base/child-process.ts';
import { Failure } from '../../electron/protocol/failure.ts';
import { log, run } from './run.ts';

export interface SystemPackage {
  /** This is the package's name in Debian and Ubuntu. */
  package: string;
  purpose: string;
  isInstalled(): boolean;
}

export const isRoot = process.getuid?.() === 0;

export function packageForProgram(name: string, debianPackage: string, purpose: string): SystemPackage {
  return {
    package: debianPackage,
    purpose,
    isInstalled: () => (findProgram(name) ?? findProgram(`/usr/sbin/${name}`)) !== null,
  };
}

export function packageForFile(path: string, debianPackage: string, purpose: string): SystemPackage {
  return { package: debianPackage, purpose, isInstalled: () => existsSync(path) };
}

export function packageForLibrary(name: string, debianPackage: string, purpose: string): SystemPackage {
  const isInstalled = (): boolean => spawnSync('/sbin/ldconfig', ['-p'], { encoding: 'utf8' }).stdout?.includes(name);
  return { package: debianPackage, purpose, isInstalled };
}

/** Newer releases added "t64" to the names of many libraries. */
function resolvePackageName(name: string): string {
  const renamed = name.startsWith('lib') && spawnSync('apt-cache', ['show', `${name}t64`]).status === 0;
  return renamed ? `${name}t64` : name;
}

async function mayInstall(): Promise<boolean> {
  if (isRoot || process.env.CI) return true;
  if (!process.stdin.isTTY) return false;
  using prompt = createInterface({ input: process.stdin, output: process.stderr });
  return /^y(es)?$/i.test((await prompt.question('Install them with sudo? [y/N] ')).trim());
}

/** Lists the missing packages and installs them. It asks first, unless it runs as root or in CI. */
export async function ensureSystemPackages(needs: readonly SystemPackage[]): Promise<void> {
  const missing = needs.filter((need) => !need.isInstalled());
  if (missing.length === 0) return;
  log('These system packages are missing:');
  for (const need of missing) log(`  ${need.package.padEnd(24)}${need.purpose}`);
  const names = missing.map((need) => need.package);
  if (!findProgram('apt-get')) {
    throw new Failure(
      'usage',
      "Install them with your system's package manager (these are Debian's names), then try again.",
    );
  }
  const byHand = `sudo apt-get install --no-install-recommends ${names.join(' ')}`;
  if (!(await mayInstall())) throw new Failure('usage', `Nothing was installed. To do it yourself:\n  ${byHand}`);

  const apt = (...args: string[]): Promise<number> => {
    const command = [
      'env',
      'DEBIAN_FRONTEND=noninteractive',
      'apt-get',
      '-q',
      '-o',
      'DPkg::Lock::Timeout=300',
      ...args,
    ];
    const [first = '', ...rest] = isRoot ? command : ['sudo', ...command];
    return run(first, rest, { stdio: ['inherit', 2, 2] });
  };
  // One unreachable source fails the update, and the install may well work without it.
  await apt('update');
  if ((await apt('install', '-y', '--no-install-recommends', ...names.map(resolvePackageName))) !== 0) {
    throw new Failure(
      'usage',
      `The packages could not be installed. Fix what apt reports above, then run:\n  ${byHand}`,
    );
  }
}
