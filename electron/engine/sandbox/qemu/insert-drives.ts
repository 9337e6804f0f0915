import { open } from 'node:fs/promises';
import { settlesWithin } from '../../base/abort.ts';
import type { Sandbox } from '../sandbox.ts';
import { toDriveName } from './arguments.ts';
import type { QemuMonitor } from './monitor.ts';

/**
 * Puts files in the empty drives of a running machine, whose guest must not have read them yet. A confined QEMU cannot
 * open the files, so it is handed them open.
 */
export async function insertDrives(monitor: QemuMonitor, drives: readonly string[]): Promise<void> {
  for (const [place, path] of drives.entries()) {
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
