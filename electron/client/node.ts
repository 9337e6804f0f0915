import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { Failure } from '../protocol/failure.ts';

/** The Node that came with the app. The engine runs on that, never on Electron's or the user's. */
export function ownNode(appRoot: string): string {
  try {
    const manifest = createRequire(join(appRoot, 'package.json')).resolve('node/package.json');
    const node = join(dirname(manifest), 'bin', process.platform === 'win32' ? 'node.exe' : 'node');
    if (existsSync(node)) return node;
  } catch {
    // The package is missing as a whole, which has the same remedy.
  }
  throw new Failure(
    'engine_unreachable',
    `The Node that Guesthouse runs on is missing from ${appRoot}. Install Guesthouse again. With npm, let the ` +
      'package "node" run its install script: add --ignore-scripts=false --allow-scripts=node.',
  );
}
