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

test("a branch for a Mac has each name once, in git's form, however the task spells it", async () => {
  const [composed, decomposed] = ['caf\u00e9.txt', 'cafe\u0301.txt'];
  const { user, agent, take, refusal, edits, close } = await suite.open(
    `start; git config core.precomposeUnicode true; lines ${composed}; save`,
  );
  await agent(`mv ${composed} ${decomposed}; edit ${decomposed} 3 task; echo new > n\u0303.txt`);
  const { branch } = await take();
  const names = user(`git -c core.quotePath=false ls-tree --name-only ${branch}`).trim().split('\n');
  expect(names).toEqual([composed, 'f.txt', 'g.txt', 'other', '\u00f1.txt']);
  expect(edits(branch, composed)).toEqual(['task 3']);

  await agent('echo twin > \u00f1.txt');
  expect(await refusal()).toContain('differ only in how accents are written');
  await close();
});
