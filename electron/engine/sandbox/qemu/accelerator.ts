import { access, constants, mkdir, readFile, stat, writeFile } from 'node:fs/promises';
import { release } from 'node:os';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import type { AcceleratorChoice } from '../../../protocol/desk.ts';
import { settlesWithin } from '../../base/abort.ts';
import { sha256 } from '../../base/hash.ts';
import { GUEST_ARCH, HOST_ARCH } from '../image/arch.ts';
import type { Image } from '../image/recipe.ts';
import { keepTail, lastLines } from '../lifeline.ts';
import { type Accelerator, probeArguments } from './arguments.ts';
import { confinementOf } from './confinement/choose.ts';
import { launch } from './confinement/launch.ts';
import { imageFrom } from './windows.ts';

const PROBE_DEADLINE_MS = 10_000;
/** A failed probe is retried, since the computer may have been busy, or virtualisation may have been switched on. */
const DOUBT_AFTER_MS = 24 * 60 * 60 * 1000;
const CANDIDATES: Partial<Record<NodeJS.Platform, Accelerator>> = { linux: 'kvm', darwin: 'hvf', win32: 'whpx' };

export const CHOSEN = 'you chose it.';

const Choice = z.object({ accelerator: z.enum(['kvm', 'hvf', 'whpx', 'tcg']), detail: z.string() });
export type Choice = z.infer<typeof Choice>;

function emulation(why: string): Choice {
  const cost = "It is slower, and QEMU's makers do not vouch for its isolation.";
  return { accelerator: 'tcg', detail: `Software emulation, because ${why} ${cost}` };
}

async function probe(qemu: string, accelerator: Accelerator, image: Image): Promise<Choice> {
  const cwd = dirname(image.kernel);
  const args = probeArguments({ arch: GUEST_ARCH, accelerator, cpus: 2, memoryMb: 512, image: imageFrom(cwd, image) });
  const { launcher } = await confinementOf(qemu, accelerator, PROBE_DEADLINE_MS);
  const { child, ended, cut } = launch(launcher, args, { read: [image.kernel, image.initrd], write: [] }, cwd);
  const tail = keepTail(child);
  const inTime = await settlesWithin(ended, PROBE_DEADLINE_MS);
  cut();
  await ended;
  if (tail().includes('guesthouse: probe passed')) {
    return { accelerator, detail: `Hardware acceleration (${accelerator}), proved by a test boot.` };
  }
  return emulation(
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
): Promise<Choice> {
  if (GUEST_ARCH !== HOST_ARCH) return emulation(`GUESTHOUSE_GUEST_ARCH asks for ${GUEST_ARCH}.`);
  if (wanted === 'tcg') return emulation(CHOSEN);
  if (wanted !== 'auto' && wanted !== 'vz')
    return { accelerator: wanted, detail: `Hardware acceleration (${wanted}), as you chose. No test boot was made.` };
  const candidate = CANDIDATES[process.platform];
  if (!candidate) return emulation('QEMU has no accelerator for this system.');
  if (candidate === 'kvm') {
    const problem = await access('/dev/kvm', constants.R_OK | constants.W_OK).catch((error) => error.code as string);
    if (problem === 'ENOENT') return emulation('there is no /dev/kvm. Switch on virtualisation in the firmware.');
    if (problem) return emulation('you may not open /dev/kvm. Join the "kvm" group and log in again.');
  }
  const identity = `${qemu}\0${(await stat(qemu)).mtimeMs}\0${release()}\0${process.env.GUESTHOUSE_CONFINEMENT ?? ''}`;
  const file = join(cache, `accelerator-${sha256(identity).slice(0, 16)}.json`);
  if (!recheck) {
    const known = await readFile(file, 'utf8')
      .then((text) => Choice.parse(JSON.parse(text)))
      .catch(() => null);
    if (known && (known.accelerator !== 'tcg' || Date.now() - (await stat(file)).mtimeMs < DOUBT_AFTER_MS))
      return known;
  }
  const choice = await probe(qemu, candidate, image);
  await mkdir(cache, { recursive: true });
  await writeFile(file, JSON.stringify(choice));
  return choice;
}
