import { join } from 'node:path';
import { cacheFolder } from '../../electron/client/places.ts';
import { hostSettings } from '../../electron/engine/network/sources.ts';
import { QemuBackend } from '../../electron/engine/sandbox/qemu/backend.ts';
import { Failure } from '../../electron/protocol/failure.ts';
import { ROOT, say } from './run.ts';
import { ensureSystemPackages, file, isRoot, type Need, program } from './system.ts';

const QEMU =
  process.arch === 'arm64'
    ? program('qemu-system-aarch64', 'qemu-system-arm', 'runs the sandbox')
    : program('qemu-system-x86_64', 'qemu-system-x86', 'runs the sandbox');

export const CHROMIUM = program('chromium', 'chromium', 'shows the app to tests and benchmarks');

const NEEDS: Need[] = [
  ...(process.env.GUESTHOUSE_QEMU ? [] : [QEMU]),
  program('rsync', 'rsync', 'makes the first copy of a folder'),
  program('git', 'git', 'tells which files a repository tracks'),
  program('mmdebstrap', 'mmdebstrap', "builds the sandbox's image"),
  program('mksquashfs', 'squashfs-tools', 'compresses that image'),
  program('gpg', 'gpg', "finds the keys for Debian's packages"),
  file('/usr/share/keyrings/debian-archive-keyring.gpg', 'debian-archive-keyring', "verifies Debian's packages"),
  ...(isRoot ? [] : [program('newuidmap', 'uidmap', 'lets the image be built without root')]),
];

export async function ensureVmPackages(extra: readonly Need[]): Promise<void> {
  if (process.platform !== 'linux') throw new Failure('usage', 'The sandbox image can only be built on Linux.');
  await ensureSystemPackages([...NEEDS, ...extra]);
}

/** Installs what the VM needs, with `extra`, builds its image and finds its accelerator. */
export async function prepareVm(extra: readonly Need[] = []): Promise<void> {
  await ensureVmPackages(extra);
  const started = Date.now();
  const backend = new QemuBackend({ sources: join(ROOT, 'vm-images'), cache: cacheFolder(), bootSeconds: 300 });
  const { detail } = await backend.prepare(
    (step) => say(`[${Math.round((Date.now() - started) / 1000)} s] ${step}`),
    hostSettings(),
  );
  say(`Sandbox: a QEMU virtual machine. ${detail}`);
}
