import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { openGitSuite } from './support/git-suite.ts';

// Every edit changes a different line, so nothing conflicts, and each line shows who edited it.

const suite = openGitSuite();
const RUNS = Number(process.env.GUESTHOUSE_TEST_RUNS ?? 1);
const SEED = Number(process.env.GUESTHOUSE_TEST_SEED ?? 1);
const FILES = ['f.txt', 'g.txt'];
const STEPS = [
  ...[
    'edit',
    'edit',
    'edit',
    'commit',
    'commit',
    'take',
    'take',
    'apply',
    'merge conflicts',
    'discard',
    'rebase',
    'reset',
  ],
  ...['draft', 'user commits', 'user commits', 'user amends', 'try branch', 'merge branch'],
];
const sequences = await fc.sample(
  fc.array(fc.tuple(fc.constantFrom(...STEPS), fc.constantFrom(...FILES)), { minLength: 16, maxLength: 16 }),
  { numRuns: RUNS, seed: SEED, unbiased: true },
);

test.for(sequences.map((steps, index) => [index, steps]))(
  "sequence %i leaves a branch with the task's lines and the user's committed ones, and no others",
  async ([, steps]) => {
    const { task, user, agent, take, call } = await suite.open(
      "start; for name in f g; do seq -f 'line %g.' 80 > $name.txt; done; save Second",
    );
    const told = steps.map((step) => step.join(' ')).join('; ');
    /** This maps each file to the lines that the branch must have. */
    const wanted = new Map(FILES.map((file) => [file, new Set()]));
    const marked = (command) => user(command).match(/^(?!line)[a-z]+ \d+/gm) ?? [];
    // The user's uncommitted lines are put aside and back, as `git pull --autostash` does.
    const aside = (script) =>
      user(`git commit -qa --allow-empty -m Aside; aside=$(git rev-parse HEAD); git reset -q --hard HEAD^
      ${script}; git cherry-pick -n $aside; git reset -q`);
    let branch = null;
    let hasUsersCommit = false;

    async function check() {
      if ([...wanted.values()].every((lines) => lines.size === 0) && !branch) return;
      const taken = await take().catch((error) => error);
      if (taken instanceof Error && !taken.message.includes('no commits or changes'))
        throw new Error(`${taken.message} ${told}`);
      branch = taken.branch ?? branch;
      const tip = taken.branch ?? 'main';
      for (const [file, lines] of wanted) {
        const expected = new Set([...lines, ...marked(`git show main:${file}`)]);
        const found = new Set([
          ...marked(`git show ${tip}:${file}`),
          ...(user(`git rev-list main..${tip}`) ? [] : marked(`git show main:${file}`)),
        ]);
        expect(found, told).toEqual(expected);
      }
      expect(user(`git log -p -U0 main..${tip}`), told).not.toMatch(/^([+-]draft|-user)/m);
    }

    await agent('true');
    for (const [index, [step, file]] of steps.entries()) {
      const line = 3 + index * 4;
      const { changes } = await call('changes/list', { refresh: true });
      if (step === 'edit') {
        await agent(`edit ${file} ${line} task`);
        wanted.get(file).add(`task ${line}`);
      }
      if (step === 'commit') await agent(`git commit -qam 'Step ${index}' || :`);
      if (step === 'rebase') await agent('git add -A; git rebase -q --autostash host/main || git rebase --abort');
      if (step === 'reset') await suite.world.cli('reset', task, '--yes');
      if (step === 'take') await check();
      if (step === 'apply') await call('changes/apply');
      if (step === 'merge conflicts')
        for (const { name } of changes.filter(({ conflict }) => conflict))
          await call('changes/resolve', { name, keep: 'merge' });
      if (step === 'discard' && changes.some(({ name }) => name === file)) {
        await call('changes/discard', { names: [file] });
        wanted.set(file, wanted.get(file).intersection(new Set(marked(`cat ${file}`))));
      }
      if (step === 'draft') user(`edit ${file} ${line} draft`);
      if (step === 'user commits' || (step === 'user amends' && hasUsersCommit)) {
        aside(`edit ${file} ${line} user; git commit -qam Mine ${step === 'user amends' ? '--amend' : ''}`);
        hasUsersCommit = true;
      }
      if (step === 'try branch' && branch) {
        user(`git stash -q; git switch -q ${branch}`);
        await call('changes/list', { refresh: true });
        user('git switch -q main; git stash pop -q || git stash list');
      }
      if (step === 'merge branch' && branch) {
        await check();
        aside(`git merge -q --no-edit ${branch}`);
        hasUsersCommit = false;
      }
    }
    await check();
    await call('task/remove', { yes: true });
  },
);
