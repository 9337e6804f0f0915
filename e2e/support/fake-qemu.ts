import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { getCacheFolder } from '../../electron/client/app-folders.ts';

/**
 * Makes a world's next engine run a shell script in place of QEMU. Returns a function that writes the script, which
 * does not exist until then.
 */
export function installFakeQemu(world) {
  world.env.GUESTHOUSE_QEMU = join(world.base, 'qemu');
  // The real QEMU is never started, so the engine may ask for any accelerator.
  world.env.GUESTHOUSE_ACCELERATOR = 'auto';
  // The world shares the images but not the rest of the cache, where the engine saves what it learns about the fake
  // QEMU.
  world.env.GUESTHOUSE_CACHE = world.folder('cache');
  for (const name of ['images', 'recipes'])
    symlinkSync(join(getCacheFolder(), name), join(world.env.GUESTHOUSE_CACHE, name));
  return (script) => writeFileSync(world.env.GUESTHOUSE_QEMU, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
}
