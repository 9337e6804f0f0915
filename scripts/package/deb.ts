import { chmod, copyFile, link, lstat, mkdir, mkdtemp, readdir, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Failure } from '../../electron/protocol/failure.ts';
import manifest from '../../package.json' with { type: 'json' };
import { NOTICES_FILE } from '../steps/notices.ts';
import { run } from '../steps/run.ts';
import { ICON, LINUX_PROGRAM } from './config.ts';

const INSTALL_FOLDER = '/opt/Guesthouse';
const IS_ARM = process.arch === 'arm64';

const DEPENDS = [
  IS_ARM ? 'qemu-system-arm' : 'qemu-system-x86',
  'bubblewrap',
  // Newer releases renamed these two. On Ubuntu, the old name of the second can resolve to a substitute without sound.
  ...['libgtk-3-0t64 | libgtk-3-0', 'libasound2t64 | libasound2'],
  ...['libnss3', 'libgbm1', 'libnotify4', 'xdg-utils'],
];
const RECOMMENDS = ['git', 'rsync', 'python3', 'ripgrep'];

const DESKTOP_ENTRY = `[Desktop Entry]
Type=Application
Name=${manifest.productName}
Comment=${manifest.description}
Exec=${INSTALL_FOLDER}/${LINUX_PROGRAM}
Icon=guesthouse
StartupWMClass=${manifest.productName}
Categories=Development;
`;

function formatControlFile(unfit: readonly string[], bytes: number): string {
  // To dpkg, what follows "~" sorts before the release itself.
  const version = manifest.version.replace('-', '~') + (unfit.length > 0 ? '~notforrelease' : '');
  return `Package: guesthouse
Version: ${version}
Architecture: ${IS_ARM ? 'arm64' : 'amd64'}
Maintainer: The Guesthouse project
Installed-Size: ${Math.ceil(bytes / 1024)}
Depends: ${DEPENDS.join(', ')}
Recommends: ${RECOMMENDS.join(', ')}
Section: devel
Priority: optional
Description: ${manifest.description}
 The agent works on copies of your folders in a virtual machine.
${unfit.map((reason) => ` Not for release: ${reason}\n`).join('')}`;
}

/**
 * Hard-links a tree and returns its size in bytes. It sets modes that work for every user, whatever the builder's
 * umask.
 */
async function linkTree(from: string, to: string): Promise<number> {
  const stats = await lstat(from);
  if (!stats.isDirectory()) {
    await link(from, to);
    await chmod(to, stats.mode & 0o100 ? 0o755 : 0o644);
    return stats.size;
  }
  await mkdir(to);
  let bytes = 0;
  for (const name of await readdir(from)) bytes += await linkTree(join(from, name), join(to, name));
  return bytes;
}

/**
 * Wraps the unpacked app with dpkg-deb. electron-builder's own deb target downloads a Ruby program, and would make the
 * command "guesthouse" open the window. Our package runs no script when it is installed.
 */
export async function buildDeb(unpacked: string, file: string, unfit: readonly string[]): Promise<void> {
  const tree = await mkdtemp(join(dirname(file), 'deb-'));
  const at = async (path: string): Promise<string> => {
    await mkdir(dirname(join(tree, path)), { recursive: true });
    return join(tree, path);
  };
  try {
    await chmod(tree, 0o755);
    const bytes = await linkTree(unpacked, await at(INSTALL_FOLDER));
    // Chromium's sandbox needs this helper where users may not make namespaces, as on Ubuntu.
    const helper = join(tree, INSTALL_FOLDER, 'chrome-sandbox');
    await rm(helper);
    await copyFile(join(unpacked, 'chrome-sandbox'), helper);
    await chmod(helper, 0o4755);

    const engine = join(INSTALL_FOLDER, 'resources', 'guesthouse');
    await symlink(`../..${engine}/bin/guesthouse`, await at('usr/bin/guesthouse'));
    await link(join(tree, engine, NOTICES_FILE), await at('usr/share/doc/guesthouse/copyright'));
    await copyFile(ICON, await at('usr/share/icons/hicolor/512x512/apps/guesthouse.png'));
    await writeFile(await at('usr/share/applications/guesthouse.desktop'), DESKTOP_ENTRY);
    await writeFile(await at('DEBIAN/control'), formatControlFile(unfit, bytes));
    // Most of the package is the image, which is compressed already. zstd passes quickly over such data.
    const status = await run('dpkg-deb', ['--root-owner-group', '-Zzstd', '-z3', '--build', tree, file]);
    if (status !== 0)
      throw new Failure('usage', 'dpkg-deb could not build the package. It needs dpkg 1.21.18 or later.');
  } finally {
    await rm(tree, { recursive: true, force: true });
  }
}
