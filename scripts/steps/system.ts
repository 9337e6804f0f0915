import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline/promises';
import { findProgram } from '../../electron/engine/sandbox/lifeline.ts';
import { Failure } from '../../electron/protocol/failure.ts';
import { run, say } from './run.ts';

export interface Need {
  /** This is the package's name in Debian and Ubuntu. */
  package: string;
  purpose: string;
  present(): boolean;
}

export const isRoot = process.getuid?.() === 0;

export function program(name: string, debianPackage: string, purpose: string): Need {
  return {
    package: debianPackage,
    purpose,
    present: () => (findProgram(name) ?? findProgram(`/usr/sbin/${name}`)) !== null,
  };
}

export function file(path: string, debianPackage: string, purpose: string): Need {
  return { package: debianPackage, purpose, present: () => existsSync(path) };
}

export function library(name: string, debianPackage: string, purpose: string): Need {
  const present = (): boolean => spawnSync('/sbin/ldconfig', ['-p'], { encoding: 'utf8' }).stdout?.includes(name);
  return { package: debianPackage, purpose, present };
}

/** Newer releases added "t64" to the names of many libraries. */
function currentName(name: string): string {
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
export async function ensureSystemPackages(needs: readonly Need[]): Promise<void> {
  const missing = needs.filter((need) => !need.present());
  if (missing.length === 0) return;
  say('These system packages are missing:');
  for (const need of missing) say(`  ${need.package.padEnd(24)}${need.purpose}`);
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
  if ((await apt('install', '-y', '--no-install-recommends', ...names.map(currentName))) !== 0) {
    throw new Failure(
      'usage',
      `The packages could not be installed. Fix what apt reports above, then run:\n  ${byHand}`,
    );
  }
}
