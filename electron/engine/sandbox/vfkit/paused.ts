import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { VfkitGuest } from './boot.ts';
import { RAW_DISK } from './disk.ts';

const MAX_PAUSE_MS = 30 * 60 * 1000;
const CHECK_INTERVAL_MS = 2000;

/** The inode identifies the disk. A paused guest holds its disk open, so no other file can reuse the number. */
function readDiskInode(directory: string): bigint | null {
  try {
    return statSync(join(directory, RAW_DISK), { bigint: true }).ino;
  } catch {
    return null;
  }
}

/**
 * vfkit cannot save a machine, so suspending pauses it, and it stays in memory. Only the latest paused guest is kept,
 * for half an hour. Its disk was flushed before the pause, so it can be powered off at any time.
 */
export class PausedGuestCache {
  #kept: { guest: VfkitGuest; directory: string; bootKey: string; disk: bigint | null; timer: NodeJS.Timeout } | null =
    null;
  #stopping: Promise<unknown> = Promise.resolve();

  /** `bootKey` identifies the settings that the guest was booted with. */
  async keep(guest: VfkitGuest, directory: string, bootKey: string): Promise<void> {
    const dropping = this.powerOff();
    const [disk, since] = [readDiskInode(directory), Date.now()];
    const timer = setInterval(() => {
      if (Date.now() - since > MAX_PAUSE_MS || readDiskInode(directory) !== disk) void this.powerOff();
    }, CHECK_INTERVAL_MS).unref();
    this.#kept = { guest, directory, bootKey, disk, timer };
    await dropping;
  }

  /**
   * Returns the directory's paused guest if its settings and disk are unchanged, and it has these drives among its own.
   * Otherwise it powers off any guest that holds the directory's disk.
   */
  async take(directory: string, bootKey: string, drives: readonly string[]): Promise<VfkitGuest | null> {
    const kept = this.#kept;
    const isUnchanged =
      kept?.directory === directory && kept.bootKey === bootKey && kept.disk === readDiskInode(directory);
    if (!isUnchanged || !drives.every((drive) => kept.guest.drives.includes(drive))) {
      await this.powerOff(directory);
      return null;
    }
    clearInterval(kept.timer);
    this.#kept = null;
    return kept.guest;
  }

  /** With `directory`, the guest is powered off only if it came from that directory or holds its disk. */
  async powerOff(directory?: string): Promise<void> {
    const kept = this.#kept;
    if (kept && (directory === undefined || kept.directory === directory || kept.disk === readDiskInode(directory))) {
      clearInterval(kept.timer);
      this.#kept = null;
      this.#stopping = Promise.all([this.#stopping, kept.guest.vfkit.stop()]);
    }
    await this.#stopping;
  }
}
