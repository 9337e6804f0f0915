import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { getCacheFolder } from '../electron/client/app-folders.ts';
import { createWorld, until } from './support/world.ts';

test('a task keeps its programs when the cache is deleted, and its saved memory can no longer be read', async () => {
  // A build would fail at once.
  const world = createWorld({ GUESTHOUSE_DEBIAN_MIRROR: 'no mirror', GUESTHOUSE_IDLE_SECONDS: '2' });
  onTestFinished(() => world.dispose());
  const cache = world.folder('cache');
  world.env.GUESTHOUSE_CACHE = cache;
  const [images, recipes] = ['images', 'recipes'].map((name) => join(getCacheFolder(), name));
  execFileSync('sh', ['-c', 'cp -al "$@" 2>/dev/null || cp -af "$@"', 'sh', images, recipes, cache]);
  for (const name of readdirSync(getCacheFolder()).filter((each) => /^(blanks|accelerator-)/.test(each)))
    symlinkSync(join(getCacheFolder(), name), join(cache, name));

  const { task } = await world.cli('new', '--folder', world.folder('work', { 'a.txt': 'a' }));
  await world.sh(task, 'echo "echo installed" | sudo install /dev/stdin /usr/local/bin/mine; echo memory >/dev/shm/it');
  await until(() => existsSync(join(world.home, 'tasks', task, 'state.json')));
  await world.cli('engine', 'stop');
  delete world.env.GUESTHOUSE_IDLE_SECONDS;

  // An earlier version kept no image in the data folder. Any start of the engine makes up for that.
  rmSync(join(world.home, 'images'), { recursive: true });
  await world.cli('tasks');
  await world.cli('engine', 'stop');

  rmSync(cache, { recursive: true });
  // The key of the saved state was in the cache, so this start is a boot from the disk.
  expect(await world.sh(task, 'mine; ls /dev/shm')).toBe('installed\n');
  expect([existsSync(join(cache, 'images')), (await world.cli('show', task)).messages]).toEqual([false, []]);
});
