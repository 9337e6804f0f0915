import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { cacheFolder, dataFolder } from '../../electron/client/places.ts';
import { adoptProxySettings } from '../../electron/engine/network/environment.ts';
import { hostSettings } from '../../electron/engine/network/sources.ts';
import { acceleratorSetting } from '../../electron/engine/sandbox/acceleration.ts';
import { VmBackend } from '../../electron/engine/sandbox/hypervisors.ts';
import { GUEST_ARCH } from '../../electron/engine/sandbox/image/arch.ts';
import { carriesImage, imagesFor } from '../../electron/engine/sandbox/image/carried.ts';
import { readSetting } from '../../electron/engine/store/database.ts';
import type { AcceleratorChoice } from '../../electron/protocol/desk.ts';
import { Failure } from '../../electron/protocol/failure.ts';
import { ROOT, say } from './run.ts';
import { ensureSystemPackages, file, isRoot, type Need, program } from './system.ts';

const QEMU =
  GUEST_ARCH === 'arm64'
    ? program('qemu-system-aarch64', 'qemu-system-arm', 'runs the sandbox')
    : program('qemu-system-x86_64', 'qemu-system-x86', 'runs the sandbox');

/** Debian also packages Chromium without the browser's own window, which takes half the processor time. */
const BROWSER =
  existsSync('/etc/os-release') && /^ID=debian$/m.test(readFileSync('/etc/os-release', 'utf8'))
    ? 'chromium-headless-shell'
    : 'chromium';
export const CHROMIUM = program(BROWSER, BROWSER, 'shows the app to tests and benchmarks');

const TO_RUN: Need[] = [
  ...(process.env.GUESTHOUSE_QEMU ? [] : [QEMU]),
  program('rsync', 'rsync', 'makes the first copy of a folder'),
  program('git', 'git', 'tells which files a repository tracks'),
];

/** Without bubblewrap, Landlock confines QEMU and there is no fence. */
export const BUBBLEWRAP = program('bwrap', 'bubblewrap', 'keeps QEMU to its own files, and builds the fence');

/** Without these the image is built in a VM, which is slower. */
const TO_BUILD: Need[] = [
  program('mmdebstrap', 'mmdebstrap', "builds the sandbox's image"),
  program('mksquashfs', 'squashfs-tools', 'compresses that image'),
  program('gpg', 'gpg', "finds the keys for Debian's packages"),
  file('/usr/share/keyrings/debian-archive-keyring.gpg', 'debian-archive-keyring', "verifies Debian's packages"),
  ...(isRoot ? [] : [program('newuidmap', 'uidmap', 'lets the image be built without root')]),
];

const settings = {
  sources: join(ROOT, 'vm-images'),
  cache: cacheFolder(),
  bootSeconds: 600,
  accelerator: (): AcceleratorChoice => acceleratorSetting(readSetting(dataFolder(), 'accelerator')),
};

async function needsBuildTools(): Promise<boolean> {
  if (process.env.GUESTHOUSE_BUILD_ON === 'vm' || TO_BUILD.every((need) => need.present())) return false;
  const { sources, cache } = settings;
  return !carriesImage(sources) && typeof (await imagesFor(sources, cache).current()) === 'string';
}

/** Installs packages only on Linux. On other systems, the error for a missing hypervisor says how to get it. */
export async function ensureVmPackages(extra: readonly Need[]): Promise<void> {
  if (process.platform !== 'linux') return;
  const needs = [...TO_RUN, ...extra];
  try {
    await ensureSystemPackages([
      ...needs,
      ...(extra.includes(BUBBLEWRAP) ? [] : [BUBBLEWRAP]),
      ...((await needsBuildTools()) ? TO_BUILD : []),
    ]);
  } catch (error) {
    if (!(error instanceof Failure) || !needs.every((need) => need.present())) throw error;
    say('Going on without them. "guesthouse doctor" tells what confines QEMU, and the image may take longer to build.');
  }
}

/**
 * Runs an image build with the desktop's proxy settings, as the engine would. Ctrl-C aborts the build, which then
 * cleans up.
 */
async function building(work: (signal: AbortSignal) => Promise<unknown>): Promise<void> {
  const variables = { ...process.env };
  const cancel = new AbortController();
  const interrupt = (): void => cancel.abort(new Failure('stopped', 'The set-up was stopped.'));
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  adoptProxySettings();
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
export async function prepareVm(extra: readonly Need[] = []): Promise<void> {
  await ensureVmPackages(extra);
  const started = Date.now();
  const show = (step: string): void => say(`[${Math.round((Date.now() - started) / 1000)} s] ${step}`);
  const backend = new VmBackend(settings);
  await building((signal) => backend.prepare(show, hostSettings(), signal));
  const { isolation, checks } = await backend.diagnose(false);
  say(`Sandbox: ${isolation[0]?.mechanism}. ${checks.find(({ name }) => name === 'accelerator')?.detail ?? ''}`);
}
