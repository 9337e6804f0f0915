import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rm, stat } from 'node:fs/promises';
import { cpus, release } from 'node:os';
import { join } from 'node:path';
import { Failure, messageOf } from '../../../protocol/failure.ts';
import { readScripts } from '../link/seed.ts';
import type { Sandbox } from '../sandbox.ts';
import { WINDOWS_WAYS } from '../windows.ts';
import { taskArguments } from './arguments.ts';
import type { Blanks } from './blanks.ts';
import { type BootOptions, boot } from './boot.ts';
import { DISK } from './disk.ts';
import { keepLatestStates, openState } from './state.ts';

/** A saved state takes a few hundred megabytes. Tasks that were suspended less recently boot from their disks. */
const KEPT_STATES = 5;

/** Hashes everything that a saved state depends on. Returns null where saved states are not known to work. */
export async function fitOf(
  options: Pick<BootOptions, 'qemu' | 'plan' | 'scripts' | 'network'>,
): Promise<string | null> {
  const { qemu, plan } = options;
  if (WINDOWS_WAYS || !['kvm', 'tcg'].includes(plan.accelerator)) return null;
  const hardware = taskArguments({ ...plan, image: { ...plan.image, kernel: '', initrd: '', root: '' } }, '', null);
  const host = [qemu, (await stat(qemu)).mtimeMs, plan.accelerator === 'kvm' && [release(), cpus()[0]?.model]];
  const hash = createHash('sha256');
  hash.update(JSON.stringify([host, hardware, plan.image.digest, options.network.authorities]));
  for (const [name, content] of await readScripts(options.scripts)) hash.update(`${name}\0`).update(content);
  return hash.digest('hex').slice(0, 32);
}

/** Starts a task's machine in the quickest way that works: from its saved state, a base snapshot, or a full boot. */
export async function startMachine(given: BootOptions, blanks: Blanks): Promise<Sandbox> {
  const { directory, fit, signal } = given;
  const options = { ...given, onSaved: () => keepLatestStates(directory, KEPT_STATES) };
  if (!fit) return boot(options);
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const newDisk = !existsSync(join(directory, DISK));
  await using state = newDisk
    ? ((await blanks.ensure(given, fit)) && (await blanks.take(fit, directory))) || null
    : await openState(directory, fit, given.stateKey);
  if (!state) return boot(options);
  try {
    return await boot(options, { state, newDisk });
  } catch (error) {
    if (newDisk) await rm(join(directory, DISK), { force: true });
    signal.throwIfAborted();
    // A killed QEMU does not show that the state is bad, so a base snapshot is kept for other tasks.
    if (error instanceof Failure && error.code === 'sandbox_lost') throw error;
    console.error(`A saved state did not wake, so the machine boots instead: ${messageOf(error)}`);
    if (newDisk) await blanks.discard(fit);
    return boot(options);
  }
}
