import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { getCacheFolder, getDataFolder } from '../../electron/client/app-folders.ts';
import { applyProxySettings } from '../../electron/engine/network/settings/host-proxy.ts';
import { getHostPackageSettings } from '../../electron/engine/network/settings/package-sources.ts';
import { GUEST_ARCH } from '../../electron/engine/sandbox/image/arch.ts';
import { createImageStore, hasBundledImage } from '../../electron/engine/sandbox/image/bundled.ts';
import { parseStoredAccelerator } from '../../electron/engine/sandbox/vm/accelerator-setting.ts';
import { listHypervisors, VmBackend } from '../../electron/engine/sandbox/vm/backend.ts';
import { getRequestedAccelerator } from '../../electron/engine/sandbox/vm/hypervisor.ts';
import { readSetting } from '../../electron/engine/store/database.ts';
import { Failure } from '../../electron/protocol/failure.ts';
import type { AcceleratorChoice } from '../../electron/protocol/settings.ts';
import { log, ROOT } from './run.ts';
import { ensureSystemPackages, isRoot, packageForFile, packageForProgram, type SystemPackage } from './system.ts';
import { ensureVfkit } from './vfkit.ts';

const QEMU =
  GUEST_ARCH === 'arm64'
    ? packageForProgram('qemu-system-aarch64', 'qemu-system-arm', 'runs the sandbox')
    : packageForProgram('qemu-system-x86_64', 'qemu-system-x86', 'runs the sandbox');

/** Debian also packages Chromium without the browser's own window, which takes half the processor time. */
const BROWSER =
  existsSync('/etc/os-release') && /^ID=debian$/m.test(readFileSync('/etc/os-release', 'utf8'))
    ? 'chromium-headless-shell'
    : 'chromium';
export const CHROMIUM = packageForProgram(BROWSER, BROWSER, 'shows the app to tests and benchmarks');

const RUNTIME_PACKAGES: SystemPackage[] = [
  ...(process.env.GUESTHOUSE_QEMU ? [] : [QEMU]),
  packageForProgram('rsync', 'rsync', 'makes the first copy of a folder'),
  packageForProgram('git', 'git', 'tells which files a repository tracks'),
];

/** Without bubblewrap, Landlock confines QEMU and there is no fence. */
export const BUBBLEWRAP = packageForProgram('bwrap', 'bubblewrap', 'keeps QEMU to its own files, and builds the fence');

/** Without these the image is built in a VM, which is slower. */
const IMAGE_BUILD_PACKAGES: SystemPackage[] = [
  packageForProgram('mmdebstrap', 'mmdebstrap', "builds the sandbox's image"),
  packageForProgram('mksquashfs', 'squashfs-tools', 'compresses that image'),
  packageForProgram('gpg', 'gpg', "finds the keys for Debian's packages"),
  packageForFile(
    '/usr/share/keyrings/debian-archive-keyring.gpg',
    'debian-archive-keyring',
    "verifies Debian's packages",
  ),
  ...(isRoot ? [] : [packageForProgram('newuidmap', 'uidmap', 'lets the image be built without root')]),
];

const settings = {
  sources: join(ROOT, 'vm-images'),
  cache: getCacheFolder(),
  bootSeconds: 600,
  accelerator: (): AcceleratorChoice => parseStoredAccelerator(readSetting(getDataFolder(), 'accelerator')),
};

async function needsBuildTools(): Promise<boolean> {
  if (process.env.GUESTHOUSE_BUILD_ON === 'vm' || IMAGE_BUILD_PACKAGES.every((need) => need.isInstalled()))
    return false;
  const { sources, cache } = settings;
  return !hasBundledImage(sources) && typeof (await createImageStore(sources, cache).current()) === 'string';
}

/** Installs packages only on Linux. On other systems, the error for a missing hypervisor says how to get it. */
export async function ensureVmPackages(extra: readonly SystemPackage[]): Promise<void> {
  if (process.platform !== 'linux') return;
  const needs = [...RUNTIME_PACKAGES, ...extra];
  try {
    await ensureSystemPackages([
      ...needs,
      ...(extra.includes(BUBBLEWRAP) ? [] : [BUBBLEWRAP]),
      ...((await needsBuildTools()) ? IMAGE_BUILD_PACKAGES : []),
    ]);
  } catch (error) {
    if (!(error instanceof Failure) || !needs.every((need) => need.isInstalled())) throw error;
    log('Going on without them. "guesthouse doctor" tells what confines QEMU, and the image may take longer to build.');
  }
}

/**
 * Runs an image build with the desktop's proxy settings, as the engine would. Ctrl-C aborts the build, which then
 * cleans up.
 */
async function runImageBuild(work: (signal: AbortSignal) => Promise<unknown>): Promise<void> {
  const variables = { ...process.env };
  const cancel = new AbortController();
  const interrupt = (): void => cancel.abort(new Failure('stopped', 'The set-up was stopped.'));
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  applyProxySettings();
  try {
    await work(cancel.signal);
    cancel.signal.throwIfAborted();
  } finally {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
    for (const name of Object.keys(process.env)) if (!(name in variables)) delete process.env[name];
    Object.assign(process.env, variables);
  }
}

/** Installs the packages that the VM needs and those in `extra`, builds the image and finds the hypervisor. */
export async function prepareVm(extra: readonly SystemPackage[] = []): Promise<void> {
  await ensureVmPackages(extra);
  const hypervisors = listHypervisors(undefined, undefined, undefined, getRequestedAccelerator(settings));
  if (process.platform === 'darwin' && hypervisors.includes('vfkit') && !hasBundledImage(settings.sources))
    await ensureVfkit();
  const started = Date.now();
  const show = (step: string): void => log(`[${Math.round((Date.now() - started) / 1000)} s] ${step}`);
  const backend = new VmBackend(settings);
  await runImageBuild((signal) => backend.prepare(show, getHostPackageSettings(), signal));
  const { isolation, checks } = await backend.diagnose(false);
  log(`Sandbox: ${isolation[0]?.mechanism}. ${checks.find(({ name }) => name === 'accelerator')?.detail ?? ''}`);
}
