import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chmodSync, createWriteStream, linkSync, mkdirSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { expect, test } from 'vitest';
import { makeTestFolder } from '../testing/local.ts';
import { createRootArchive } from './root-archive.ts';

const run = (cwd, script) => execFileSync('sh', ['-ec', script], { cwd, encoding: 'utf8' });
const DESCRIBE =
  "find . -mindepth 1 -printf '%p %y %m %n %l %Ts\\n' | sort; find . -type f -exec sha256sum {} + | sort";

test.each([['-always-use-fragments'], ['-no-fragments']])(
  'a SquashFS made with %s comes out as it went in',
  async (option) => {
    const many = Array.from({ length: 700 }, (_, index) => [
      `in/many/a name that fills the listing ${index}`,
      `${index}`,
    ]);
    const base = makeTestFolder({ ...Object.fromEntries(many), 'in/empty': '', [`in/${'long/'.repeat(30)}é`]: 'deep' });
    const at = (name) => join(base, 'in', name);
    writeFileSync(at('random'), randomBytes(300_000));
    writeFileSync(at('whole block'), 'x'.repeat(128 * 1024));
    writeFileSync(at('sparse'), 'start');
    truncateSync(at('sparse'), 500_000);
    linkSync(at('random'), at('twin'));
    symlinkSync('/nowhere', at('link'));
    chmodSync(at('empty'), 0o4750);
    mkdirSync(at('sticky'));
    chmodSync(at('sticky'), 0o1777);
    run(base, `mksquashfs in image -quiet -no-progress -comp zstd ${option}; mkdir out`);
    await pipeline(createRootArchive(join(base, 'image')), createWriteStream(join(base, 'root.tar')));
    run(base, 'tar -xpf root.tar --delay-directory-restore -C out');
    expect(run(join(base, 'out'), DESCRIBE)).toBe(run(join(base, 'in'), DESCRIBE));
  },
);

test('an image that is cut short is an error, and no shorter archive', async () => {
  const base = makeTestFolder({ 'in/file': 'text' });
  run(base, 'mksquashfs in image -quiet -no-progress -comp zstd');
  truncateSync(join(base, 'image'), 200);
  await expect(createRootArchive(join(base, 'image')).toArray()).rejects.toThrow('cut short');
});
