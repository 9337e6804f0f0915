import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import { cpus, release } from 'node:os';
import { join } from 'node:path';
import { getErrorMessage } from '../../../protocol/failure.ts';
import { isFailure } from '../../base/errors.ts';
import { makePrivateDirectory } from '../../base/files.ts';
import { USE_WINDOWS_FALLBACKS } from '../../base/windows.ts';
import { readGuestScripts } from '../link/seed.ts';
import type { Sandbox } from '../sandbox.ts';
import { taskArguments } from './arguments.ts';
import type { BaseSnapshots } from './base-snapshots.ts';
import { type BootOptions, bootQemu } from './boot.ts';
import { QCOW2_DISK } from './disk.ts';
import { openSavedState, pruneSavedStates } from './saved-state.ts';

/** A saved state takes a few hundred megabytes. Tasks that were suspended less recently boot from their disks. */
const MAX_SAVED_STATES = 5;

/** Hashes everything that a saved state depends on. Returns null where saved states are not known to work. */
export async function computeSnapshotKey(
  options: Pick<BootOptions, 'qemu' | 'plan' | 'scripts' | 'network'>,
): Promise<string | null> {
  const { qemu, plan } = options;
  if (USE_WINDOWS_FALLBACKS || !['kvm', 'tcg'].includes(plan.accelerator)) return null;
  const hardware = taskArguments({ ...plan, image: { ...plan.image, kernel: '', initrd: '', root: '' } }, '', null);
  const host = [qemu, (await stat(qemu)).mtimeMs, plan.accelerator === 'kvm' && [release(), cpus()[0]?.model]];
  const hash = createHash('sha256');
  hash.update(JSON.stringify([host, hardware, plan.image.digest, options.network.authorities]));
  for (const [name, content] of await readGuestScripts(options.scripts)) hash.update(`${name}\0`).update(content);
  return hash.digest('hex').slice(0, 32);
}

/** Starts a task's machine in the quickest way that works: from its saved state, a base snapshot, or a full boot. */
export async function startMachine(given: BootOptions, baseSnapshots: BaseSnapshots): Promise<Sandbox> {
  const { directory, snapshotKey, signal } = given;
  const options = { ...given, onSaved: () => pruneSavedStates(directory, MAX_SAVED_STATES) };
  if (!snapshotKey) return bootQemu(options);
  await makePrivateDirectory(directory);
  const newDisk = !existsSync(join(directory, QCOW2_DISK));
  await using state = newDisk
    ? ((await baseSnapshots.ensure(given, snapshotKey)) && (await baseSnapshots.copyTo(snapshotKey, directory))) || null
    : await openSavedState(directory, snapshotKey, given.encryptionKey);
  if (!state) return bootQemu(options);
  try {
    return await bootQemu(options, { state, newDisk });
  } catch (error) {
    if (newDisk) await rm(join(directory, QCOW2_DISK), { force: true });
    signal.throwIfAborted();
    // A killed QEMU does not show that the state is bad, so a base snapshot is kept for other tasks.
    if (isFailure(error, 'sandbox_lost')) throw error;
    console.error(`A saved state did not wake, so the machine boots instead: ${getErrorMessage(error)}`);
    if (newDisk) await baseSnapshots.discard(snapshotKey);
    return bootQemu(options);
  }
}
