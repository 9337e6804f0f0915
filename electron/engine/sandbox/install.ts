import { existsSync, realpathSync } from 'node:fs';
import { extname, join, resolve } from 'node:path';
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
