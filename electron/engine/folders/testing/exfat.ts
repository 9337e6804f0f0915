import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryDirectory } from './tree.ts';

const IS_ROOT = process.getuid?.() === 0;

/** Says why no exFAT disk can be mounted here, or returns null. */
export function whyNoExfat(): string | null {
  if (process.platform !== 'linux') return 'mounting an exFAT image is done on Linux only';
  if (IS_ROOT || spawnSync('sudo', ['-n', 'true']).status === 0) return null;
  return 'mounting an exFAT image needs root or passwordless sudo';
}

function asRoot(...argv: string[]): string {
  const [program = '', ...args] = IS_ROOT ? argv : ['sudo', '-n', ...argv];
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
  return execFileSync(program, args, { env, encoding: 'utf8', stdio: 'pipe', timeout: 30_000 }).trim();
}

/**
 * Mounts a real disk that ignores case and has neither links nor permissions. It needs exfatprogs and exfat-fuse. Every
 * file has the permissions that `fileMask` leaves.
 */
export function mountExfat(fileMask = '0'): Disposable & { path: string } {
  using undo = new DisposableStack();
  const home = undo.adopt(temporaryDirectory(), (made) => rmSync(made, { recursive: true }));
  const [image, path] = [join(home, 'image'), join(home, 'mount')];
  writeFileSync(image, '');
  truncateSync(image, 32 * 1024 * 1024);
  mkdirSync(path);
  asRoot('mkfs.exfat', image);
  const device = undo.adopt(asRoot('losetup', '--find', '--show', image), (loop) =>
    asRoot('losetup', '--detach', loop),
  );
  asRoot(
    'mount.exfat-fuse',
    '-o',
    `uid=${process.getuid?.()},gid=${process.getgid?.()},fmask=${fileMask}`,
    device,
    path,
  );
  undo.defer(() => asRoot('umount', '--lazy', path));
  return Object.assign(undo.move(), { path });
}
