import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';

/** This script lists names, types, modes, link targets and contents, in the same way on the host and in a sandbox. */
export const LIST_TREE_SCRIPT = `{ find . -mindepth 1 \\( -type f -printf '%p file %m\\n' -o -printf '%p %y %l\\n' \\); find . -type f -exec sha256sum {} +; } | LC_ALL=C sort | base64`;
export const listHostTree = (cwd) =>
  execFileSync('sh', ['-c', LIST_TREE_SCRIPT], { cwd, encoding: 'utf8', env: { ...process.env, LC_ALL: 'C' } });

/** Makes a folder with awkward names, links and modes. */
export function createOddFolder(world, name) {
  const root = world.folder(name, {
    'with space.txt': 'space',
    'new\nline.txt': 'newline',
    '-dash': 'dash',
    '#hash': 'hash',
    'cafe\u0301.txt': 'decomposed',
    'na\u00efve/deep/file.bin': randomBytes(300_000),
    'empty.txt': '',
    'run.sh': '#!/bin/sh\n',
  });
  fs.writeFileSync(Buffer.from(`${root}/latin-\xe9.txt`, 'latin1'), 'not UTF-8');
  fs.chmodSync(join(root, 'run.sh'), 0o750);
  fs.mkdirSync(join(root, 'empty folder'));
  fs.symlinkSync('run.sh', join(root, 'link'));
  fs.symlinkSync('loop', join(root, 'loop'));
  fs.symlinkSync(world.folder('unconnected', { marker: 'outside' }), join(root, 'outward'));
  return root;
}
