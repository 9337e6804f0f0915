import { existsSync, realpathSync } from 'node:fs';
import { extname, join, resolve } from 'node:path';
import { findProgram } from '../base/child-process.ts';
import { hasBundledImage } from './image/bundled.ts';

const APP_ROOT = resolve(import.meta.dirname, extname(import.meta.filename) === '.ts' ? '../../..' : '..');

/** Names the set-up command of this kind of install, worded to follow "run" in a message. */
export function describeSetupCommand(root = APP_ROOT): string {
  if (existsSync(join(root, 'scripts', 'bootstrap.mjs'))) return `"npm run setup" in Guesthouse's folder`;
  // Only a packaged app has this launcher, and not every package can put it on PATH. An npm install always does.
  const launcher = join(root, 'bin', process.platform === 'win32' ? 'guesthouse.cmd' : 'guesthouse');
  const onPath = findProgram('guesthouse');
  if (!existsSync(launcher) || (onPath && realpathSync(onPath) === realpathSync(launcher))) return '"guesthouse setup"';
  return `"${launcher}" setup in a terminal`;
}

/** Returns a sentence without its full stop. The set-up can install QEMU only with apt. */
export function getQemuInstallAdvice(debianPackage: string, platform = process.platform, arch = process.arch): string {
  if (platform === 'win32')
    return 'Press "Install QEMU" in Settings → Sandbox, or run "winget install SoftwareFreedomConservancy.QEMU"';
  if (platform !== 'darwin') return `Run ${describeSetupCommand()}, or install the package ${debianPackage}`;
  // Homebrew no longer installs on an Intel Mac, and builds no packages for one.
  return arch === 'arm64'
    ? 'Install it with "brew install qemu"'
    : 'Install it from MacPorts, with "sudo port install qemu"';
}

/** Returns a sentence without its full stop. A packaged app comes with vfkit, and the set-up downloads it elsewhere. */
export function getVfkitInstallAdvice(root = APP_ROOT): string {
  if (hasBundledImage(join(root, 'vm-images'))) return 'Install Guesthouse again';
  return `Run ${describeSetupCommand(root)} to download it`;
}

/** Says what to do about an image that is missing or damaged. */
export function getMissingImageAdvice(root = APP_ROOT): string {
  if (hasBundledImage(join(root, 'vm-images'))) return 'Install Guesthouse again.';
  return `It is built when a task next needs it, or when you run ${describeSetupCommand(root)}.`;
}
