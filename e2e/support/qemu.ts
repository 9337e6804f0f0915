import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { getCacheFolder } from '../../electron/client/app-folders.ts';

/** Gives a world's next engine a stand-in for QEMU. Returns the function that sets its script, which is absent until then. */
export function standInForQemu(world) {
  world.env.GUESTHOUSE_QEMU = join(world.base, 'qemu');
  // Only the stand-in is ever started, so it can be asked for any accelerator.
  world.env.GUESTHOUSE_ACCELERATOR = 'auto';
  // The images are shared, and what is learnt about the stand-in is not.
  world.env.GUESTHOUSE_CACHE = world.folder('cache');
  for (const name of ['images', 'recipes'])
    symlinkSync(join(getCacheFolder(), name), join(world.env.GUESTHOUSE_CACHE, name));
  return (script) => writeFileSync(world.env.GUESTHOUSE_QEMU, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
}
