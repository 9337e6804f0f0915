import { existsSync, realpathSync } from 'node:fs';
import { extname, join, resolve } from 'node:path';
import { carriesImage } from './image/carried.ts';
import { findProgram } from './lifeline.ts';

const APP_ROOT = resolve(import.meta.dirname, extname(import.meta.filename) === '.ts' ? '../../..' : '..');

/** How the set-up is run in this kind of install, to follow the word "run" in a message. */
export function setupCommand(root = APP_ROOT): string {
  if (existsSync(join(root, 'scripts', 'bootstrap.mjs'))) return `"npm run setup" in Guesthouse's folder`;
  // Only a package has this launcher, and not every package can put it on PATH. npm puts the command there.
  const launcher = join(root, 'bin', process.platform === 'win32' ? 'guesthouse.cmd' : 'guesthouse');
  const onPath = findProgram('guesthouse');
  if (!existsSync(launcher) || (onPath && realpathSync(onPath) === realpathSync(launcher))) return '"guesthouse setup"';
  return `"${launcher}" setup in a terminal`;
}

/** How to get QEMU, as a sentence without its end. The set-up installs it only with apt. */
export function qemuAdvice(debianPackage: string, platform = process.platform): string {
  if (platform === 'darwin') return 'Install it with "brew install qemu"';
  if (platform === 'win32') return 'Install it with "winget install SoftwareFreedomConservancy.QEMU"';
  return `Run ${setupCommand()}, or install the package ${debianPackage}`;
}

/** What to do about an image that is missing or damaged. */
export function imageAdvice(root = APP_ROOT): string {
  if (carriesImage(join(root, 'vm-images'))) return 'Install Guesthouse again.';
  return `It is built when a task next needs it, or when you run ${setupCommand(root)}.`;
}
