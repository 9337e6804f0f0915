import { existsSync, lstatSync, mkdirSync, readdirSync, realpathSync, renameSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

/**
 * Works around a fault in npm. To install a git URL globally, npm runs a second install in a temporary clone, and that
 * install is global too. It moves the half-made package aside and links to the clone, which is deleted a moment later.
 * This function runs within the second install, and puts the package back.
 *
 * @param {string} clone
 * @param {string} name This is the name of the package.
 */
export function undoLinkToClone(clone, name) {
  const { npm_config_global_prefix: prefix, _PACOTE_NO_PREPARE_: isSecondInstall } = process.env;
  if (!prefix || !isSecondInstall) return;
  const modules = join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules');
  const place = join(modules, name);
  if (!existsSync(place) || !lstatSync(place).isSymbolicLink() || realpathSync(place) !== realpathSync(clone)) return;
  const aside = readdirSync(modules).find((each) => new RegExp(`^\\.${name}-\\w{8}$`).test(each));
  unlinkSync(place);
  if (aside) renameSync(join(modules, aside), place);
  else mkdirSync(place);
}
