import { expect, test } from 'vitest';
import { mountExfat, whyNoExfat } from '../electron/engine/folders/testing/exfat.ts';
import { openGitSuite } from './support/git-suite.ts';

const suite = openGitSuite();

test.skipIf(whyNoExfat())("on a disk without permissions, git's index says which files are scripts", async () => {
  // With this mask every file is 666, as on Windows.
  using disk = mountExfat('0111');
  const { user, agent, call, take, close } = await suite.open(`cd ${disk.path}; mkdir work; cd work; start
    printf '#!/bin/sh\\necho ran\\n' > run.sh; git add --chmod=+x run.sh; git commit -qm Script`);
  try {
    expect(await agent('./run.sh; test ! -x f.txt; git status --short')).toBe('ran\n');
    await agent('rm f.txt run.sh; git checkout -q .; chmod 600 g.txt');
    expect((await call('changes/list', { refresh: true })).changes).toEqual([]);

    await agent('echo "echo again" >> run.sh');
    const { branch } = await take();
    expect(user(`git ls-tree ${branch} run.sh`)).toMatch(/^100755/);
    await agent('rm run.sh');
    await call('changes/discard', { names: ['run.sh'] });
    expect(await agent('./run.sh')).toBe('ran\n');
  } finally {
    await close();
  }
});
