import { open } from 'node:fs/promises';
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
