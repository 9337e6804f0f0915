import { spawn } from 'node:child_process';
import { cpSync, mkdirSync, realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './world.ts';

/** Copies what a package would hold into a world's folder: the built code, Node and koffi, and no other module. */
export function copyApp(world) {
  const root = join(world.base, 'app');
  for (const path of ['dist', 'vm-images', 'package.json'])
    cpSync(join(ROOT, path), join(root, path), { recursive: true });
  mkdirSync(join(root, 'node_modules'));
  for (const name of ['node', 'koffi'])
    symlinkSync(realpathSync(join(ROOT, 'node_modules', name)), join(root, 'node_modules', name));
  return {
    root,
    /** Starts the world's engine from the copy, and keeps it until the world is disposed of. */
    async start() {
      const { NODE_PATH: _, ...env } = world.env;
      const serve = spawn(process.execPath, [join(root, 'dist/cli.js'), 'serve'], { env });
      await new Promise((resolve, reject) => {
        serve.stdout.once('data', resolve);
        serve.once('exit', () => reject(new Error(String(serve.stderr.read()))));
      });
    },
  };
}
