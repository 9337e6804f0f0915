// npm runs this before it packs a checkout, also to install it from a git URL.
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import manifest from '../package.json' with { type: 'json' };
import { bundle } from './steps/bundle.ts';
import { ROOT } from './steps/run.ts';

/**
 * To install a git URL globally, npm first runs an install inside a temporary clone, which is global too and so puts a
 * link to the clone where the package is to go. npm would unpack through that link, and then delete the clone.
 */
function undoLinkToClone(): void {
  const { npm_config_global_prefix: prefix, _PACOTE_NO_PREPARE_: isInnerInstall } = process.env;
  if (!prefix || isInnerInstall || !basename(ROOT).startsWith('git-clone')) return;
  const place = join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules', manifest.name);
  if (!existsSync(place) || !lstatSync(place).isSymbolicLink() || realpathSync(place) !== ROOT) return;
  unlinkSync(place);
  mkdirSync(place);
}

await bundle();
undoLinkToClone();
