import { release, type } from 'node:os';
import manifest from '../../../package.json' with { type: 'json' };
import { readTextOrEmptySync } from '../base/files.ts';

/** The only set-up on which the project has been tested. Keep the README's limits in step with it. */
const TESTED_ON = { system: 'Debian GNU/Linux 12', arch: 'x64', electron: '25.1.1' };

const ACCELERATORS: Partial<Record<NodeJS.Platform, string>> = {
  linux: 'KVM',
  darwin: "Apple's hypervisor",
  win32: 'WHPX',
};

const UNTESTED_PLATFORMS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: 'macOS, in any part: its installer, sandbox, Keychain, proxy settings and file system.',
  win32: 'Windows itself: its installer, sandbox, Credential Manager, proxy settings and file system.',
};

export interface Computer {
  platform: NodeJS.Platform;
  arch: string;
  /** The operating system's name and release, for display. */
  system: string;
}

function readDistributionName(): string | undefined {
  return /^PRETTY_NAME="?([^"\n]+)/m.exec(readTextOrEmptySync('/etc/os-release'))?.[1];
}

export function describeThisComputer(): Computer {
  return { platform: process.platform, arch: process.arch, system: readDistributionName() ?? `${type()} ${release()}` };
}

/** Lists what this computer uses or could use that the project has never tested. `accelerator` is the one in use. */
export function listUnverified({ platform, arch, system }: Computer, accelerator: string | null): string[] {
  const tried = `It has been run on ${TESTED_ON.system} (${TESTED_ON.arch}) only`;
  const isTried = `${system} `.startsWith(`${TESTED_ON.system} `);
  const inForce = accelerator !== null && accelerator !== 'tcg';
  return [
    `${UNTESTED_PLATFORMS[platform] ?? (isTried ? 'macOS and Windows.' : `${system}, macOS and Windows.`)} ${tried}.`,
    ...(arch === TESTED_ON.arch ? [] : [`A computer with an ${arch} processor.`]),
    `Hardware acceleration (${ACCELERATORS[platform] ?? 'any'})${inForce ? ', which is in force here' : ''}. Every test has run under software emulation.`,
    `Electron ${manifest.devDependencies.electron}, which this version's window uses. The window has been run in Chromium and Electron ${TESTED_ON.electron}.`,
    "The model providers' own servers. The tests use mock servers that speak their formats.",
  ];
}
