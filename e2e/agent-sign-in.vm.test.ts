import { expect, test } from 'vitest';
import { makeSignIns } from '../electron/engine/folders/testing/sign-ins.ts';
import { openSuite } from './support/suite.ts';
import { git } from './support/world.ts';

const suite = openSuite();

test("a starting point lacks an agent's conversations, and a sign-in of root's is contained", async () => {
  const { world } = suite;
  const { tokens, files } = makeSignIns();
  const folder = suite.folder('notes');
  git(folder, 'init', '-q');
  const first = await suite.newTask('--folder', folder, '--agent', 'codex');
  await world.sh(first, 'mkdir -p ~/.codex/sessions; cd ~/.codex; touch sessions/chat auth.json config.toml');
  await world.call('project/keep', { task: first, yes: true });
  await world.cli('rm', first, '--yes');

  const task = await suite.newTask('--folder', folder);
  expect(await world.sh(task, 'ls ~/.codex')).toBe('config.toml\n');
  await world.sh(
    task,
    `sudo mkdir /root/.codex; echo '${files['.codex/auth.json']}' | sudo tee /root/.codex/auth.json`,
  );
  await world.sh(task, `echo ${tokens.openaiRefresh} > held; echo fine > fine; git add .; git commit -qm Add`);
  const { changes, left, repositories } = await world.call('changes/list', { task, refresh: true });
  expect([changes.map(({ name }) => name), left.map(({ path }) => path)]).toEqual([['fine'], ['held']]);
  expect(repositories[0].problem).toMatch(/"held" in commit \w{7} holds the token/);
});
