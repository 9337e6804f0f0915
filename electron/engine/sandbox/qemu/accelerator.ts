import { access, constants, mkdir, rm, stat, writeFile } from 'node:fs/promises';
import { release, uptime } from 'node:os';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import type { AcceleratorChoice, SandboxSize } from '../../../protocol/settings.ts';
import { getOrCreate } from '../../base/collections.ts';
import { readTextOr } from '../../base/files.ts';
import { sha256 } from '../../base/hash.ts';
import { parseJson } from '../../base/json.ts';
import { USE_WINDOWS_FALLBACKS } from '../../base/windows.ts';
import { GUEST_ARCH, HOST_ARCH } from '../image/arch.ts';
import type { BootFault } from '../vm/test-boot.ts';
import { type Accelerator, type AcceleratorProfile, listProfiles } from './profiles.ts';

/** Each profile gets this long. On Windows, a virus scanner may first read QEMU and the image. */
const TEST_BOOT_SECONDS = USE_WINDOWS_FALLBACKS ? 45 : 30;
/** A failed test is repeated, since the computer may have been busy, or virtualisation may have been switched on. */
const RETRY_FAILURE_AFTER_MS = 24 * 60 * 60 * 1000;
const PLATFORM_ACCELERATORS: Partial<Record<NodeJS.Platform, Accelerator>> = { linux: 'kvm', darwin: 'hvf' };

export const CHOSEN_BY_USER = 'you chose it.';

export interface AcceleratorDecision {
  accelerator: Accelerator;
  profile: AcceleratorProfile;
  detail: string;
}

export interface AcceleratorRequest {
  qemu: string;
  cache: string;
  wanted: AcceleratorChoice;
  recheck: boolean;
  imageDigest: string;
  size: SandboxSize;
  /** Boots a throwaway machine with that image and size. */
  testBoot(accelerator: Accelerator, profile: AcceleratorProfile, deadlineMs: number): Promise<BootFault | null>;
}

const CachedFailure = z.object({ why: z.string(), timedOut: z.boolean() });
type CachedFailure = z.infer<typeof CachedFailure>;

interface CacheFiles {
  /** Holds the name of the profile that booted this image at this size. */
  pass: string;
  /** Holds a failure. It counts for every image and size, so that a computer where boots hang waits only once. */
  failure: string;
}

/** Tasks that start together share the tests that are under way. The key is the path of the file for a pass. */
const runningTests = new Map<string, Promise<AcceleratorDecision>>();

function chooseEmulation(why: string): AcceleratorDecision {
  const cost = "It is slower, and QEMU's makers do not vouch for its isolation.";
  const [profile] = listProfiles('tcg', GUEST_ARCH);
  return { accelerator: 'tcg', profile, detail: `Software emulation, because ${why} ${cost}` };
}

function chooseProven(accelerator: Accelerator, profile: AcceleratorProfile): AcceleratorDecision {
  const how = listProfiles(accelerator, GUEST_ARCH).length > 1 ? ` with ${profile.name}` : '';
  return { accelerator, profile, detail: `Hardware acceleration (${accelerator})${how}, proved by a test boot.` };
}

async function getCacheFiles({ qemu, cache, imageDigest, size }: AcceleratorRequest): Promise<CacheFiles> {
  const host = [qemu, (await stat(qemu)).mtimeMs, release(), process.env.GUESTHOUSE_CONFINEMENT];
  const toPath = (kind: string, key: unknown[]): string =>
    join(cache, `accelerator-${kind}-${sha256(JSON.stringify(key)).slice(0, 16)}`);
  return { pass: toPath('pass', [host, imageDigest, size.cpus, size.memoryMb]), failure: toPath('failure', host) };
}

async function readProvenProfile(accelerator: Accelerator, file: string): Promise<AcceleratorProfile | undefined> {
  const proven = await readTextOr(file, null);
  return listProfiles(accelerator, GUEST_ARCH).find(({ name }) => name === proven);
}

/** A refusal also expires when the computer restarts, which is the last step of switching virtualisation on. */
async function readRecentFailure(file: string): Promise<CachedFailure | null> {
  const failure = parseJson(await readTextOr(file, ''), CachedFailure);
  if (!failure) return null;
  const ageMs = Date.now() - ((await stat(file).catch(() => null))?.mtimeMs ?? 0);
  return ageMs < Math.min(RETRY_FAILURE_AFTER_MS, failure.timedOut ? Infinity : uptime() * 1000) ? failure : null;
}

function describeFaults(accelerator: Accelerator, faults: readonly BootFault[]): CachedFailure {
  const timedOut = faults.some((fault) => fault.timedOut);
  const others = faults.length > 1 ? `, and none of its ${faults.length} configurations booted` : '';
  const why = timedOut
    ? `a test boot with ${accelerator} did not finish in ${TEST_BOOT_SECONDS} seconds${others}.`
    : `${accelerator} was refused: ${faults[0]?.output}`;
  return { why, timedOut };
}

/** If the cache cannot be written, the next start just tests again. */
async function replaceResult(stale: string, file: string, text: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true })
    .then(() => Promise.all([rm(stale, { force: true }), writeFile(file, text)]))
    .catch(() => {});
}

async function testProfiles(
  accelerator: Accelerator,
  { testBoot }: AcceleratorRequest,
  files: CacheFiles,
): Promise<AcceleratorDecision> {
  const faults: BootFault[] = [];
  for (const profile of listProfiles(accelerator, GUEST_ARCH)) {
    const fault = await testBoot(accelerator, profile, TEST_BOOT_SECONDS * 1000);
    if (!fault) {
      await replaceResult(files.failure, files.pass, profile.name);
      return chooseProven(accelerator, profile);
    }
    faults.push(fault);
  }
  const failure = describeFaults(accelerator, faults);
  // A shortage of memory passes, and says nothing about the accelerator.
  if (!faults.some(({ output }) => output.includes('cannot set up guest memory')))
    await replaceResult(files.pass, files.failure, JSON.stringify(failure));
  return chooseEmulation(failure.why);
}

async function findKvmObstacle(): Promise<string | null> {
  const problem = await access('/dev/kvm', constants.R_OK | constants.W_OK).catch((error) => error.code as string);
  if (problem === 'ENOENT') return 'there is no /dev/kvm. Switch on virtualisation in the firmware.';
  return problem ? 'you may not open /dev/kvm. Join the "kvm" group and log in again.' : null;
}

/**
 * The user's own choice is accepted without a test, with the profile that an earlier test proved if there is one.
 * Otherwise an accelerator is used only with a profile that has booted this image at this size.
 */
export async function chooseAccelerator(request: AcceleratorRequest): Promise<AcceleratorDecision> {
  const { wanted, recheck } = request;
  if (GUEST_ARCH !== HOST_ARCH) return chooseEmulation(`GUESTHOUSE_GUEST_ARCH asks for ${GUEST_ARCH}.`);
  if (wanted === 'tcg') return chooseEmulation(CHOSEN_BY_USER);
  const files = await getCacheFiles(request);
  if (wanted !== 'auto' && wanted !== 'vz') {
    const profile = (await readProvenProfile(wanted, files.pass)) ?? listProfiles(wanted, GUEST_ARCH)[0];
    const detail = `Hardware acceleration (${wanted}), as you chose. No test boot was made.`;
    return { accelerator: wanted, profile, detail };
  }
  const candidate = USE_WINDOWS_FALLBACKS ? 'whpx' : PLATFORM_ACCELERATORS[process.platform];
  if (!candidate) return chooseEmulation('QEMU has no accelerator for this system.');
  const obstacle = candidate === 'kvm' ? await findKvmObstacle() : null;
  if (obstacle) return chooseEmulation(obstacle);
  if (!recheck) {
    const proven = await readProvenProfile(candidate, files.pass);
    if (proven) return chooseProven(candidate, proven);
    const failure = await readRecentFailure(files.failure);
    if (failure) return chooseEmulation(failure.why);
  }
  return getOrCreate(runningTests, files.pass, () =>
    testProfiles(candidate, request, files).finally(() => runningTests.delete(files.pass)),
  );
}
