import { constants, existsSync } from 'node:fs';
import { cp, mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { findEngineNode } from '../../electron/client/engine.ts';
import { createImageStore } from '../../electron/engine/sandbox/image/bundled.ts';
import type { Image } from '../../electron/engine/sandbox/image/recipe.ts';
import { Failure } from '../../electron/protocol/failure.ts';
import manifest from '../../package.json' with { type: 'json' };
import { collectNotices, formatNotice, NOTICES_FILE } from '../steps/notices.ts';
import { ROOT } from '../steps/run.ts';
import { download } from './download.ts';
import { NOT_FOR_RELEASE } from './release-blockers.ts';
import { VFKIT } from './vfkit.ts';

export interface PackageContents {
  image: Image;
  /** This cache folder holds the image. */
  cache: string;
  unfit: readonly string[];
  vfkit: { program: Buffer; licence: string } | null;
}

const SHELL_FILES = ['shell.cjs', 'preload.cjs'];
/** The package leaves out koffi's manual, its build inputs, and its add-ons for musl, which our Node does not use. */
const KOFFI_EXTRAS = ['doc', 'lib', 'vendor', 'musl_x64', 'musl_arm64'];

/** The launcher is called through a symbolic link. It unsets NODE_OPTIONS, which is meant for the user's own Node. */
const LAUNCHER = `#!/bin/sh
root=$(dirname "$(dirname "$(readlink -f "$0")")")
unset NODE_OPTIONS
exec "$root/node_modules/node/bin/node" "$root/dist/cli.js" "$@"
`;
const WINDOWS_LAUNCHER = [
  '@echo off',
  'setlocal',
  'set NODE_OPTIONS=',
  String.raw`"%~dp0..\node_modules\node\bin\node.exe" "%~dp0..\dist\cli.js" %*`,
  'exit /b %errorlevel%',
  '',
].join('\r\n');

const OPENPGP_NOTICE = `Guesthouse uses OpenPGP.js, which is under the GNU Lesser General Public License, version 3 or later. The library
is the separate file dist/openpgp.js, which you may replace. Its source is at https://github.com/openpgpjs/openpgpjs. It
includes noble-ciphers, noble-curves and noble-hashes, by Paul Miller, under the MIT licence. The Lesser General Public
License is given further down, and adds to the GNU General Public License, which follows here.`;

const IMAGE_NOTICE = `The sandbox's image is Debian GNU/Linux, with Linux, Node.js and npm. Each package's terms are in the image, in
/usr/share/doc/PACKAGE/copyright. Many are under the GNU GPL. Each release of Guesthouse lists the image's source
packages and their versions in image-ARCH-packages.txt, and Debian's snapshot archive has the source of each.`;

function copy(from: string, to: string, leftOut: readonly string[] = []): Promise<void> {
  const filter = (path: string): boolean => !leftOut.includes(basename(path));
  return cp(from, to, { recursive: true, dereference: true, mode: constants.COPYFILE_FICLONE, filter });
}

async function write(path: string, data: string | Buffer, mode = 0o644): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, data, { mode });
}

function writeManifest(folder: string, more: object): Promise<void> {
  const { name, productName, version, description, type } = manifest;
  return write(
    join(folder, 'package.json'),
    JSON.stringify({ name, productName, version, description, type, ...more }),
  );
}

/** Gathers the files that Electron loads, which become app.asar. */
export async function stageShell(folder: string): Promise<void> {
  for (const name of [...SHELL_FILES, 'renderer']) await copy(join(ROOT, 'dist', name), join(folder, 'dist', name));
  await writeManifest(folder, { main: manifest.main, author: manifest.productName, desktopName: 'guesthouse.desktop' });
}

async function listInstalledPackages(scope: string, prefix: string): Promise<string[]> {
  const folder = join('node_modules', scope);
  const names = await readdir(join(ROOT, folder));
  return names.filter((name) => name.startsWith(prefix)).map((name) => join(folder, name));
}

/**
 * Lists the packages that are not bundled: those for the keychain and for system calls, with their add-ons for this
 * system.
 */
async function listNativePackages(): Promise<string[]> {
  const [keyring, koffi] = await Promise.all([
    listInstalledPackages('@napi-rs', 'keyring'),
    listInstalledPackages('@koromix', 'koffi'),
  ]);
  return [...keyring, join('node_modules', 'koffi'), ...koffi];
}

async function readNodeLicence(): Promise<string> {
  const builds = join(dirname(dirname(findEngineNode(ROOT))), 'node_modules');
  const files = (await readdir(builds).catch(() => [])).map((name) => join(builds, name, 'LICENSE'));
  const file = files.find(existsSync);
  // Node's npm package for Windows has only the program.
  const upstream = `https://github.com/nodejs/node/raw/v${manifest.dependencies.node}/LICENSE`;
  return String(await (file ? readFile(file) : download(upstream)));
}

export async function collectAllNotices({ vfkit }: Pick<PackageContents, 'vfkit'>): Promise<string> {
  return [
    formatNotice(
      'Electron and Chromium',
      'See LICENSE.electron.txt and LICENSES.chromium.html, which come with the app.',
    ),
    formatNotice("The sandbox's image", IMAGE_NOTICE),
    formatNotice(`Node.js ${manifest.dependencies.node}`, await readNodeLicence()),
    vfkit ? formatNotice(`vfkit ${VFKIT.version}`, vfkit.licence) : '',
    formatNotice(
      'OpenPGP.js',
      `${OPENPGP_NOTICE}\n\n${await readFile(join(ROOT, 'scripts/package/GPL-3.0.txt'), 'utf8')}`,
    ),
    await collectNotices(await listNativePackages()),
    await readFile(join(ROOT, 'dist', NOTICES_FILE), 'utf8'),
  ].join('');
}

/** Lays `sources` out as a cache with one image, and then checks that image as the engine will. */
async function stageImage(sources: string, { image, cache }: PackageContents): Promise<void> {
  await copy(dirname(image.root), join(sources, 'images', image.digest));
  for (const name of await readdir(join(cache, 'recipes'))) {
    if ((await readFile(join(cache, 'recipes', name), 'utf8')) === image.digest)
      await write(join(sources, 'recipes', name), image.digest);
  }
  const staged = await createImageStore(sources, cache).current();
  if (typeof staged === 'string' || dirname(staged.root) !== join(sources, 'images', image.digest))
    throw new Failure('image_unavailable', 'The image did not arrive whole in the package. Check the disk.');
}

/** Gathers the files that run on the app's own Node, laid out like an installed npm package. */
export async function stageEngine(folder: string, contents: PackageContents): Promise<void> {
  await writeManifest(folder, {});
  await copy(join(ROOT, 'dist'), join(folder, 'dist'), [...SHELL_FILES, NOTICES_FILE, '.source-hash']);
  await copy(join(ROOT, 'vm-images'), join(folder, 'vm-images'), ['__pycache__']);
  await stageImage(join(folder, 'vm-images'), contents);

  const modules = join(folder, 'node_modules');
  const node = findEngineNode(ROOT);
  await copy(node, join(modules, 'node', 'bin', basename(node)));
  await write(join(modules, 'node', 'package.json'), JSON.stringify({ version: manifest.dependencies.node }));
  if (contents.vfkit) await write(join(modules, 'node', 'bin', 'vfkit'), contents.vfkit.program, 0o755);
  for (const path of await listNativePackages()) await copy(join(ROOT, path), join(folder, path), KOFFI_EXTRAS);

  if (process.platform === 'win32') await write(join(folder, 'bin', 'guesthouse.cmd'), WINDOWS_LAUNCHER);
  else await write(join(folder, 'bin', 'guesthouse'), LAUNCHER, 0o755);
  await write(join(folder, NOTICES_FILE), await collectAllNotices(contents));
  if (contents.unfit.length > 0) await write(join(folder, `${NOT_FOR_RELEASE}.txt`), `${contents.unfit.join('\n')}\n`);
}
