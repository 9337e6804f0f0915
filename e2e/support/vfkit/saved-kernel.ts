import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { sha256 } from '../../../electron/engine/base/hash.ts';
import { shellQuote } from '../../../electron/engine/base/shell-quote.ts';

// Most of an emulated boot comes before the seed's first script. So a stand-in's first machine boots in full and is
// saved at that point, in park.sh, and the later ones wake there.

/** A saved state fits only the same devices, so a machine is given empty drives up to this number. The guest drops them. */
const DRIVES = 8;
const EMPTY_DRIVE = ['-drive', 'if=virtio,format=raw,readonly=on,file.driver=null-co'];

/** Returns what to add to QEMU's arguments after the disks, and `resume`, which takes the guest past park.sh. */
export function planSavedKernel(folder, { kernel, initrd, cmdline, memory, hasRandom, disks }) {
  const drives = Math.max(DRIVES, disks.length);
  const fit = sha256(JSON.stringify([kernel, initrd, cmdline, memory, hasRandom, disks[0].path, drives]));
  const state = join(folder, `kernel-${fit}`);
  const isSaved = existsSync(state);

  async function save(monitor, serial) {
    const part = shellQuote(`${state}.${process.pid}`);
    await once(serial, 'data');
    await monitor.execute('stop');
    await monitor.execute('migrate-set-parameters', { 'max-bandwidth': 2 ** 40 });
    await monitor.execute('migrate', { uri: `exec:cat >${part} && mv ${part} ${shellQuote(state)}` });
  }

  return {
    args: [
      ...Array(drives - disks.length)
        .fill(EMPTY_DRIVE)
        .flat(),
      ...(isSaved ? ['-S', '-incoming', `exec:cat ${shellQuote(state)}`] : []),
    ],
    async resume(monitor, serial) {
      if (!isSaved) await save(monitor, serial);
      await monitor.waitForMigration();
      await monitor.execute('cont');
      serial.write(`${Math.round(Date.now() / 1000)} ${disks.length}\n`);
    },
  };
}
