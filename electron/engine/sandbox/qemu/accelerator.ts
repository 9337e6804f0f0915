import { access, constants, mkdir, stat, writeFile } from 'node:fs/promises';
import { release } from 'node:os';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import type { AcceleratorChoice } from '../../../protocol/settings.ts';
import { settlesWithin } from '../../base/abort.ts';
import { captureOutputTail, lastLines } from '../../base/child-process.ts';
import { readTextOr } from '../../base/files.ts';
import { sha256 } from '../../base/hash.ts';
import { parseJson } from '../../base/json.ts';
import { GUEST_ARCH, HOST_ARCH } from '../image/arch.ts';
import type { Image } from '../image/recipe.ts';
import { type Accelerator, probeArguments } from './arguments.ts';
import { chooseConfinement } from './confinement/choose.ts';
import { launchQemu } from './confinement/launch.ts';
import { toQemuImagePaths } from './windows.ts';

const PROBE_DEADLINE_MS = 10_000;
/** A failed probe is retried, since the computer may have been busy, or virtualisation may have been switched on. */
const RETRY_FAILED_PROBE_AFTER_MS = 24 * 60 * 60 * 1000;
const PLATFORM_ACCELERATORS: Partial<Record<NodeJS.Platform, Accelerator>> = {
  linux: 'kvm',
  darwin: 'hvf',
  win32: 'whpx',
};

export const CHOSEN_BY_USER = 'you chose it.';

const AcceleratorDecision = z.object({ accelerator: z.enum(['kvm', 'hvf', 'whpx', 'tcg']), detail: z.string() });
export type AcceleratorDecision = z.infer<typeof AcceleratorDecision>;

function chooseEmulation(why: string): AcceleratorDecision {
  const cost = "It is slower, and QEMU's makers do not vouch for its isolation.";
  return { accelerator: 'tcg', detail: `Software emulation, because ${why} ${cost}` };
}

async function probeAccelerator(qemu: string, accelerator: Accelerator, image: Image): Promise<AcceleratorDecision> {
  const cwd = dirname(image.kernel);
  const args = probeArguments({
    arch: GUEST_ARCH,
    accelerator,
    cpus: 2,
    memoryMb: 512,
    image: toQemuImagePaths(cwd, image),
  });
  const { launcher } = await chooseConfinement(qemu, accelerator, PROBE_DEADLINE_MS);
  const { child, ended, terminate } = launchQemu(
    launcher,
    args,
    { read: [image.kernel, image.initrd], write: [] },
    cwd,
  );
  const tail = captureOutputTail(child);
  const inTime = await settlesWithin(ended, PROBE_DEADLINE_MS);
  terminate();
  await ended;
  if (tail().includes('guesthouse: probe passed')) {
    return { accelerator, detail: `Hardware acceleration (${accelerator}), proved by a test boot.` };
  }
  return chooseEmulation(
    inTime
      ? `${accelerator} was refused: ${lastLines(tail(), 2)}`
      : `a test boot with ${accelerator} did not finish in ${PROBE_DEADLINE_MS / 1000} seconds.`,
  );
}

/**
 * The user's own choice is accepted without a test. Otherwise an accelerator is used only once it has booted the
 * guest's kernel. The result is cached for each QEMU and host kernel, and a failure is cached for a day.
 */
export async function chooseAccelerator(
  qemu: string,
  image: Image,
  cache: string,
  recheck: boolean,
  wanted: AcceleratorChoice,
): Promise<AcceleratorDecision> {
  if (GUEST_ARCH !== HOST_ARCH) return chooseEmulation(`GUESTHOUSE_GUEST_ARCH asks for ${GUEST_ARCH}.`);
  if (wanted === 'tcg') return chooseEmulation(CHOSEN_BY_USER);
  if (wanted !== 'auto' && wanted !== 'vz')
    return { accelerator: wanted, detail: `Hardware acceleration (${wanted}), as you chose. No test boot was made.` };
  const candidate = PLATFORM_ACCELERATORS[process.platform];
  if (!candidate) return chooseEmulation('QEMU has no accelerator for this system.');
  if (candidate === 'kvm') {
    const problem = await access('/dev/kvm', constants.R_OK | constants.W_OK).catch((error) => error.code as string);
    if (problem === 'ENOENT') return chooseEmulation('there is no /dev/kvm. Switch on virtualisation in the firmware.');
    if (problem) return chooseEmulation('you may not open /dev/kvm. Join the "kvm" group and log in again.');
  }
  const identity = `${qemu}\0${(await stat(qemu)).mtimeMs}\0${release()}\0${process.env.GUESTHOUSE_CONFINEMENT ?? ''}`;
  const file = join(cache, `accelerator-${sha256(identity).slice(0, 16)}.json`);
  if (!recheck) {
    const known = parseJson(await readTextOr(file, ''), AcceleratorDecision);
    if (known && (known.accelerator !== 'tcg' || Date.now() - (await stat(file)).mtimeMs < RETRY_FAILED_PROBE_AFTER_MS))
      return known;
  }
  const choice = await probeAccelerator(qemu, candidate, image);
  await mkdir(cache, { recursive: true });
  await writeFile(file, JSON.stringify(choice));
  return choice;
}
