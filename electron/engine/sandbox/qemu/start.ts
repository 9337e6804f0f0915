import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { cpus, release } from 'node:os';
import { join } from 'node:path';
import { getErrorMessage } from '../../../protocol/failure.ts';
import { isFailure } from '../../base/errors.ts';
import { makePrivateDirectory } from '../../base/files.ts';
import { removeWithRetry } from '../../base/held-files.ts';
import { USE_WINDOWS_FALLBACKS } from '../../base/windows.ts';
import { readGuestScripts } from '../link/seed.ts';
import { GUEST_SCRIPTS, type Sandbox } from '../sandbox.ts';
import { readRepairRequest } from '../vm/repair-request.ts';
import { taskArguments } from './arguments.ts';
import { type BootOptions, bootQemu } from './boot.ts';
import { DISK_BYTES, QCOW2_DISK } from './disk.ts';
import { saveKernelSnapshot } from './kernel-snapshot.ts';
import { openSavedState, pruneSavedStates } from './saved-state.ts';
import type { SnapshotCache } from './snapshot-cache.ts';

/** A saved state takes a few hundred megabytes. Tasks that were suspended less recently boot from their disks. */
const MAX_SAVED_STATES = 5;

/** Hashes everything that a saved state depends on. Returns null where saved states are not known to work. */
export async function computeSnapshotKey(
  options: Pick<BootOptions, 'qemu' | 'plan' | 'scripts' | 'network'>,
): Promise<string | null> {
  const { qemu, plan } = options;
  if (USE_WINDOWS_FALLBACKS || !['kvm', 'tcg'].includes(plan.accelerator)) return null;
  const hardware = taskArguments(
    { ...plan, image: { ...plan.image, kernel: '', initrd: '', root: '' } },
    { disk: '', seed: null },
  );
  const host = [qemu, (await stat(qemu)).mtimeMs, plan.accelerator === 'kvm' && [release(), cpus()[0]?.model]];
  const hash = createHash('sha256');
  hash.update(JSON.stringify([host, hardware, plan.image.digest, options.network.authorities]));
  for (const [name, content] of await readGuestScripts(options.scripts)) hash.update(`${name}\0`).update(content);
  return hash.digest('hex').slice(0, 32);
}

/** Makes the base snapshot, from which new tasks start: a machine that was booted, warmed up and suspended. */
export function ensureBaseSnapshot(
  options: Omit<BootOptions, 'directory'>,
  snapshotKey: string,
  snapshots: SnapshotCache,
): Promise<boolean> {
  const make = async (directory: string): Promise<void> => {
    const network = { ...options.network, variables: {} };
    const sandbox = await bootQemu({ ...options, network, directory, drives: undefined, encryptionKey: undefined });
    await sandbox.runScript(`. ${GUEST_SCRIPTS}/warm`, '/', () => {}).then(({ outcome }) => outcome.catch(() => {}));
    await sandbox.suspend();
  };
  return snapshots.ensure(snapshotKey, make, options.signal);
}

/** Boots a disk that has booted before, from the kernel snapshot if there can be one. */
async function bootFromDisk(options: BootOptions, snapshotKey: string, snapshots: SnapshotCache): Promise<Sandbox> {
  const { signal } = options;
  // A repair may give up data when a boot fails, so it depends on no snapshot.
  if (await readRepairRequest(options.directory)) return bootQemu(options);
  // The saved kernel knows the disk's size.
  const key = `${snapshotKey}-kernel-${DISK_BYTES}`;
  const make = (directory: string): Promise<void> =>
    saveKernelSnapshot({ ...options, directory }, key).catch((error: unknown) => {
      signal.throwIfAborted();
      console.error(`The kernel could not be saved, so machines boot in full: ${getErrorMessage(error)}`);
    });
  await using state = (await snapshots.ensure(key, make, signal)) ? await snapshots.open(key) : null;
  if (!state) return await bootQemu(options);
  try {
    return await bootQemu(options, { state, kind: 'kernel' });
  } catch (error) {
    signal.throwIfAborted();
    if (isFailure(error, 'sandbox_lost')) throw error;
    // Only a full boot can tell whether the fault is the disk's or the snapshot's.
    const sandbox = await bootQemu(options);
    console.error(`The kernel snapshot did not wake, so the machine has booted instead: ${getErrorMessage(error)}`);
    await snapshots.discard(key).catch(() => {});
    return sandbox;
  }
}

/** Starts a task's machine in the quickest way that works: from its saved state, a snapshot, or a full boot. */
export async function startMachine(given: BootOptions, snapshots: SnapshotCache): Promise<Sandbox> {
  const { directory, snapshotKey, signal } = given;
  const options = { ...given, onSaved: () => pruneSavedStates(directory, MAX_SAVED_STATES) };
  if (!snapshotKey) return bootQemu(options);
  await makePrivateDirectory(directory);
  const newDisk = !existsSync(join(directory, QCOW2_DISK));
  const boot = (): Promise<Sandbox> => (newDisk ? bootQemu(options) : bootFromDisk(options, snapshotKey, snapshots));
  const hasBase = newDisk && (await ensureBaseSnapshot(given, snapshotKey, snapshots));
  await using state = hasBase
    ? await snapshots.copyTo(snapshotKey, directory)
    : await openSavedState(directory, snapshotKey, given.encryptionKey);
  if (!state) return await boot();
  try {
    return await bootQemu(options, { state, kind: newDisk ? 'base' : 'own' });
  } catch (error) {
    if (newDisk) await removeWithRetry(join(directory, QCOW2_DISK), { force: true });
    signal.throwIfAborted();
    // If the drives could not be written, that is the failure, and the state is not at fault.
    await given.drives;
    // A killed QEMU does not show that the state is bad, so a base snapshot is kept for other tasks.
    if (isFailure(error, 'sandbox_lost')) throw error;
    console.error(`A saved state did not wake, so the machine boots instead: ${getErrorMessage(error)}`);
    if (newDisk) await snapshots.discard(snapshotKey);
    return await boot();
  }
}
