import { open } from 'node:fs/promises';
import { getErrorMessage } from '../../../protocol/failure.ts';
import { settlesWithin } from '../../base/abort.ts';
import type { Sandbox } from '../sandbox.ts';
import { toGuestDevice } from '../vm/drives.ts';
import { SPARE_PLACE, toDriveName } from './arguments.ts';
import type { QemuMonitor } from './monitor.ts';

/**
 * Puts a file in an empty drive of a running machine, whose guest must not have read it yet. A confined QEMU cannot
 * open the file, so it is handed it open.
 */
async function insertDrive(monitor: QemuMonitor, place: number, path: string): Promise<void> {
  const [drive, file] = [toDriveName(place), `${toDriveName(place)}-file`];
  {
    await using opened = await open(path, 'r');
    await monitor.passFile(opened.fd, place);
  }
  const readOnly = { 'read-only': true };
  const filename = `/dev/fdset/${place}`;
  await monitor.execute('blockdev-add', { driver: 'file', 'node-name': file, filename, ...readOnly });
  await monitor.execute('blockdev-reopen', { options: [{ driver: 'raw', 'node-name': drive, file, ...readOnly }] });
}

export async function insertDrives(monitor: QemuMonitor, drives: readonly string[]): Promise<void> {
  for (const [place, path] of drives.entries()) await insertDrive(monitor, place, path);
}

/** Returns the `attachDrive` of a machine with a monitor. The spare drive takes the first file that is asked for. */
export function createDriveAttacher(monitor: QemuMonitor): Sandbox['attachDrive'] {
  let spare: { file: string; inserted: Promise<boolean> } | undefined;
  const reportFailure = (error: unknown): boolean => {
    console.error(`A running machine could not be given a drive: ${getErrorMessage(error)}`);
    return false;
  };
  return async (file) => {
    spare ??= { file, inserted: insertDrive(monitor, SPARE_PLACE, file).then(() => true, reportFailure) };
    return spare.file === file && (await spare.inserted) ? toGuestDevice(SPARE_PLACE) : null;
  };
}

/** Whatever an emulated guest does for the first time is slow, so one that has to wait runs an empty command meanwhile. */
export async function warmUpUntil<T>(sandbox: Sandbox, work: Promise<T>): Promise<T> {
  if (await settlesWithin(work, 0)) return work;
  const warming = sandbox.spawn(['bash', '-c', ':'], '/').then(({ stdin, stdout, stderr, exit }) => {
    stdin.end();
    for (const output of [stdout, stderr]) output.resume();
    return exit;
  });
  // A command that still ran would be taken for the task's own.
  const [result] = await Promise.all([work, warming.catch(() => {})]);
  return result;
}
