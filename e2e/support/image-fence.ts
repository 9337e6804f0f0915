import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { getCacheFolder } from '../../electron/client/app-folders.ts';
import { ImageStore } from '../../electron/engine/sandbox/image/images.ts';
import { ROOT } from './world.ts';

const UNPACKED = join(ROOT, 'node_modules', '.cache', 'guest-image');
/** A fence shows these only if the host has them, so the wrapper adds them itself. */
const EXTRA_PATHS = ['/etc/fonts', '/etc/libreoffice', '/etc/python3', '/opt/venv', '/var/lib/libreoffice'];

/** This script stands in for bwrap. For a fence, it takes /usr and the files of /etc from the image that lies beside it. */
const WRAPPER = `#!/bin/sh
case $* in */run/warden*) ;; *) exec bwrap "$@" ;; esac
root=\${0%/*}/root previous=
for argument; do
  shift
  case $previous:$argument in
    --ro-bind:/usr | --ro-bind-try:/etc/*) set -- "$@" "$root$argument" ;;
    *:--seccomp) set -- "$@" ${EXTRA_PATHS.map((path) => `--ro-bind "$root${path}" ${path}`).join(' ')} --seccomp ;;
    *) set -- "$@" "$argument" ;;
  esac
  previous=$argument
done
exec bwrap "$@"
`;

/** Unpacks the VM's image once, in place of any older one, and gives the folder. */
async function unpackImage() {
  const digest = await new ImageStore(join(ROOT, 'vm-images/recipe'), getCacheFolder()).currentDigest();
  const folder = join(UNPACKED, digest);
  if (existsSync(folder)) return folder;
  mkdirSync(UNPACKED, { recursive: true });
  for (const name of readdirSync(UNPACKED))
    if (!name.startsWith(digest)) rmSync(join(UNPACKED, name), { recursive: true, force: true });
  const draft = mkdtempSync(`${folder}-`);
  const image = join(getCacheFolder(), 'images', digest, 'root.squashfs');
  const paths = ['usr', 'etc', 'opt', 'var/lib/libreoffice'];
  execFileSync('unsquashfs', ['-quiet', '-no-progress', '-no-xattrs', '-dest', join(draft, 'root'), image, ...paths]);
  // A fence covers these folders if the host has them, and cannot make them in a read-only /usr.
  for (const path of ['usr/etc', 'usr/local/etc', 'usr/local/var'])
    mkdirSync(join(draft, 'root', path), { recursive: true });
  writeFileSync(join(draft, 'bwrap'), WRAPPER, { mode: 0o755 });
  try {
    renameSync(draft, folder);
  } catch {
    // Another test file unpacked the image first.
    rmSync(draft, { recursive: true });
  }
  return folder;
}

/**
 * Gives the variables for an engine whose fences have the programs of the VM's image in place of the host's. LibreOffice,
 * Python and npm are then the very ones that a VM has, but run without emulation.
 */
export async function imageFenceVariables() {
  return { GUESTHOUSE_BWRAP: join(await unpackImage(), 'bwrap') };
}
