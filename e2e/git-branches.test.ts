import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { describe, expect, onTestFinished, test } from 'vitest';
import { MIGRATIONS } from '../electron/engine/store/migrations.ts';
import { openGitSuite } from './support/git-suite.ts';
import { bash, getMessageText } from './support/model.ts';
import { FENCE } from './support/suite.ts';
import { createWorld, filesIn } from './support/world.ts';

const suite = openGitSuite();
const cli = (...args) => suite.world.cli(...args);
const subjects = (range) => `git log --format=%s ${range}`;
const files = (branch) => `git diff --name-status main...${branch}`;

describe('the branch has only the work', () => {
  test('an edit that the user commits meanwhile is kept, and a conflict is named and changes nothing', async () => {
    const { folder, user, agent, take, refusal, edits, call } = await suite.open('start');
    await agent('edit f.txt 3 task');
    user('edit f.txt 25 user; save Mine');
    // The copy's HEAD has followed, so to git in the sandbox this commit takes the user's edit back.
    await agent('save Task');
    const { branch } = await take();
    expect([edits(branch), user(subjects(branch))]).toEqual([['task 3', 'user 25'], 'Task\nMine\nFirst\n']);

    user('edit f.txt 3 user; save Clash');
    const before = filesIn(folder);
    expect(await refusal({ name: 'second' })).toMatch(/conflicts with yours on main in "f.txt". Resolve the conflict/);
    expect(filesIn(folder)).toEqual(before);
    await call('changes/resolve', { name: 'f.txt', keep: 'task' });
    expect(edits((await take({ name: 'second' })).branch)).toEqual(['task 3']);
  });

  test("the user's drafts and what they discarded are in no commit, even where the task committed or moved them", async () => {
    const { user, agent, take, refusal, edits, call } = await suite.open(
      'start; lines h.txt; save; for name in f g h; do edit $name.txt 15 draft; done; lines notes.txt; lines staged.txt; git add staged.txt; rm staged.txt',
    );
    await agent(
      'edit f.txt 3 task; edit g.txt 3 task; git commit -qm Staged; git mv h.txt moved.txt; edit moved.txt 3 task; save All',
    );
    await call('changes/discard', { names: ['g.txt'] });
    const { branch } = await take();
    expect(user(files(branch))).toMatch(/^M\tf.txt\nR\d+\th.txt\tmoved.txt\n$/);
    expect([edits(branch), edits(branch, 'moved.txt')]).toEqual([['task 3'], ['task 3']]);
    expect(user(`git log -p main..${branch}`)).not.toMatch(/draft|notes|staged|g\.txt/i);

    await agent('edit notes.txt 1 task');
    expect(await refusal()).toMatch(/"notes.txt".*uncommitted work of yours/);
    await call('changes/discard', { names: ['notes.txt'] });
    await agent('mv notes.txt public.txt');
    expect(await refusal()).toContain('"public.txt"');
  });

  test('applied work is on it, in a fork too, but not what the user has added to it or taken out', async () => {
    const { task, user, agent, take, edits, call } = await suite.open('start');
    await agent('edit f.txt 3 task; edit g.txt 3 task; lines new.txt');
    await call('changes/apply');
    user('edit f.txt 15 draft; git checkout -q g.txt');
    await agent('edit f.txt 7 task');
    await call('changes/apply');
    user('edit f.txt 20 draft');
    await agent('edit f.txt 11 task');
    const { task: twin } = await cli('fork', task);
    for (const { branch } of [await take(), await cli('branch', twin)]) {
      expect([user(files(branch)), edits(branch)]).toEqual(['M\tf.txt\nA\tnew.txt\n', ['task 3', 'task 7', 'task 11']]);
    }
  });

  test("the user's later commit stays when git in the copy takes it out, and the task's own work can still go", async () => {
    const { user, agent, take, edits, call } = await suite.open('start');
    await agent('git switch -qc feat; edit f.txt 3 task; lines new.txt; save One; git switch -q main');
    user('edit f.txt 25 user; save Mine');
    await agent('git switch -q feat; edit f.txt 7 task; save Two');
    const { branch, notes } = await take();
    expect([edits(`${branch}^`), edits(branch)]).toEqual([
      ['task 3', 'user 25'],
      ['task 3', 'task 7', 'user 25'],
    ]);
    expect(notes.join()).toContain('lacks what you have committed to "f.txt"');
    await agent('git switch -q main');
    expect([(await take()).branch, edits(branch)]).toEqual([branch, ['task 3', 'task 7', 'user 25']]);

    await agent('git switch -q feat');
    await call('changes/apply', { names: ['new.txt'] });
    user('save Taken');
    await agent('git rm -q new.txt; save Three');
    expect(user(files((await take({ name: 'again' })).branch))).toBe('M\tf.txt\nD\tnew.txt\n');
  });

  test('applied work is kept when the user commits beside it, and the task or the user then edits it', async () => {
    const { user, agent, take, edits, call } = await suite.open('start');
    await agent('edit f.txt 3 task; edit f.txt 10 task; edit g.txt 3 task');
    await call('changes/apply');
    user('git stash -q; edit f.txt 25 user; edit g.txt 25 user; save Mine; git stash pop -q; edit f.txt 4 draft');
    await agent('sed -i s/^task/again/ g.txt');
    await call('changes/apply');
    const { branch } = await take();
    expect([edits(branch), edits(branch, 'g.txt')]).toEqual([
      ['task 3', 'task 10', 'user 25'],
      ['again 3', 'user 25'],
    ]);
  });

  test('drafts that the task copies or moves to other files are not published unawares', async () => {
    const { user, agent, take, refusal } = await suite.open('start; edit f.txt 15 draft');
    await agent('cp f.txt f.orig; edit f.txt 3 task; save One; git rm -q f.orig; save Tidy');
    expect(user(`git log -p main..${(await take()).branch}`)).not.toContain('draft');
    await agent('cp f.txt copy.txt');
    expect((await take({ name: 'copied' })).notes.join()).toContain('Look at "copy.txt" before you push');
    await agent('split -l 10 f.txt part-; rm f.txt copy.txt');
    expect(await refusal()).toContain('moved uncommitted lines of yours from "f.txt" to "part-ab"');
  });

  test('a discarded hunk is in no commit, and a file that the task has git forget is gone', async () => {
    const { user, agent, take, call } = await suite.open(
      'start; echo A=1 > .env; save; git rm -q --cached other/o.txt',
    );
    await agent(
      'edit f.txt 3 task; edit f.txt 25 task; git rm -q --cached --sparse g.txt .env; git commit -qm One; git commit -qm Two f.txt',
    );
    await call('changes/discard', { names: ['f.txt'], hunks: [1] });
    const { branch, notes } = await take();
    expect(user(`git log --format=%s --numstat main..${branch}`)).toBe(
      'Two\n\n1\t1\tf.txt\nOne\n\n0\t1\t.env\n0\t30\tg.txt\n',
    );
    expect(notes.join()).toContain('no longer tracks');
  });

  test('a file that was added to the changes is on it, and what stays off is named', async () => {
    const { user, agent, take, call } = await suite.open(
      "start; printf '*.log\\nlocal.cfg\\n' > .gitignore; save; lines local.cfg; git init -q nested; lines nested/n.txt",
      { letIn: ['local.cfg'] },
    );
    await agent(
      'lines kept.log; lines forced.log; git add -f forced.log; git commit -qm Forced; edit local.cfg 1 task; edit nested/n.txt 1 task',
    );
    await call('changes/pull', { name: 'kept.log' });
    const { branch, notes } = await take();
    expect(user(`git log --name-only --format= main..${branch}`)).toBe('kept.log\n');
    expect(notes.join(' ')).toMatch(
      /stay in the sandbox.*"forced.log".*another repository.*"nested\/n.txt".*ignores them: "local.cfg"/,
    );
    expect((await call('task/read')).task.delivered).toEqual([]);
  });

  test('modes, links, odd names and commits that undo each other come as they were made', async () => {
    const { user, agent, take } = await suite.open('start');
    await agent(`chmod +x f.txt; ln -s f.txt link; echo x > "$(printf 'a b\\n\\351')"; git mv g.txt first; save One
      git mv first second; rm -r other; echo file > other; git add -A; git commit -qm Two -m 'Why.' -m 'Fixes: 1'; git commit -q --allow-empty -m Three`);
    const show = (range) => `git -c core.quotepath log --raw --no-abbrev --no-renames --format='%s %ad' ${range}`;
    const { branch } = await take();
    expect(user(show(`main..${branch}`))).toBe(await agent(show('host/main..')));
    expect(user(`git log -1 --format=%b ${branch}^; git fsck --strict --no-dangling`)).toMatch(
      /^Why.\n\nFixes: 1\nCo-authored-by: .*\n\n$/,
    );
  });
});

describe('filters', () => {
  const CRYPT =
    "git init -q; git-crypt init; lines private/old.txt; save Clear; git rm -q private/old.txt; lines private/stays.txt; echo 'private/** filter=git-crypt' > .gitattributes; lines private/p.txt; start";
  const isEncrypted = (user, object) => user(`git cat-file blob ${object}`).startsWith('\0GITCRYPT');

  test("encrypted files are withheld, and the task's .gitattributes neither switches a filter off nor picks one", async () => {
    const { folder, user, agent, take, edits, call } = await suite.open(
      `${CRYPT}; git config filter.mark.clean 'touch ../marker; cat'`,
    );
    expect((await cli('survey', folder)).withheld).toMatchObject(
      ['p', 'stays'].map((name) => ({
        path: `private/${name}.txt`,
        reason: 'Encrypted in the repository',
        secret: true,
      })),
    );
    user('lines private/later.txt');
    expect(await agent('ls private; git status --short')).toBe('');
    await cli('survey', folder, '--include', 'private/p.txt');
    await agent(`printf 'private/** -filter\\n*.txt filter=mark\\n' > .gitattributes
      edit private/p.txt 3 task; lines private/new.txt; edit f.txt 3 task; save`);
    for (const name of ['waiting', 'applied']) {
      const { notes } = await take({ name });
      expect(['p', 'new'].map((file) => isEncrypted(user, `${name}:private/${file}.txt`))).toEqual([true, true]);
      expect(notes.join()).toContain('your own rules');
      await call('changes/apply', { names: name === 'waiting' ? ['.gitattributes'] : ['f.txt'], yes: true });
    }
    expect(existsSync(join(folder, '../marker'))).toBe(false);
    expect(await agent('grep -r . private; git --no-replace-objects cat-file --batch-all-objects --batch')).not.toMatch(
      /of private.(stays|old)/,
    );
    user('git checkout -q .gitattributes');
    expect(edits('applied', 'private/p.txt')).toEqual(['task 3']);
  });

  test('a filter that is not known by its name is judged by what it stores', async () => {
    const { folder } = await suite.open(`git init -q; printf 'f.txt filter=a\\ng.txt filter=b\\n' > .gitattributes
      git config filter.a.clean base64; git config filter.a.smudge 'base64 -d'
      git config filter.b.clean 'sed s/of/OF/'; git config filter.b.smudge 'sed s/OF/of/'; start`);
    expect((await cli('survey', folder)).withheld.map(({ path }) => path)).toEqual(['f.txt']);
  });

  test("a filter that is missing or fails is named and nothing changes, and none runs the task's code", async () => {
    const { folder, user, agent, take, refusal, call } = await suite.open(
      "echo '. ./library.sh' > clean.sh; echo cat > library.sh; touch settings; echo 'f.txt filter=own' > .gitattributes; start",
    );
    await agent(
      `edit f.txt 3 task; echo 'touch ${folder}/../marker; cat' > library.sh; git config -f settings filter.own.clean 'sh library.sh'`,
    );
    const refused = async () => {
      const before = filesIn(folder);
      const message = await refusal();
      expect(filesIn(folder)).toEqual(before);
      return message;
    };
    expect(await refused()).toContain('"f.txt" goes through the git filter "own", which is not set up');
    user(`git config filter.own.clean 'echo No key. >&2; false'`);
    expect(await refused()).toBe('The git filter "own" failed on "f.txt". No key.');
    user("git config filter.own.clean 'sh clean.sh'");
    await call('changes/apply', { yes: true });
    await take();
    user('git config filter.own.clean "sh $PWD/library.sh"');
    expect(await refused()).toContain('A task has changed "library.sh"');
    user('git config --unset filter.own.clean; git config include.path ../settings; git branch other');
    expect(await refused()).toContain('A task has changed "settings"');
    expect(existsSync(join(folder, '../marker'))).toBe(false);
  });

  test('an LFS file can be checked out and moved in the copy, and grow from a small one', async () => {
    const { user, agent, take, call } = await suite.open(`git init -q; git lfs install --local; git lfs track '*.bin'
      echo old > a.bin; echo tiny > b.bin; start; seq 1000 > a.bin; save`);
    expect(
      await agent(
        'echo x > a.bin; git checkout -q a.bin; wc -l < a.bin; git mv a.bin c.bin; seq 99999 > b.bin; save; git status -s',
      ),
    ).toBe('1000\n');
    const { branch } = await take();
    expect(user(`git cat-file blob ${branch}:b.bin`)).toMatch(/^version https:.*size 588888\n$/s);
    expect(user(`git switch -q ${branch}; cat b.bin c.bin | wc -l; git switch -q main`)).toBe('100999\n');
    await agent('git checkout -q HEAD~2 -- a.bin');
    expect((await call('changes/list')).changes[0]).toMatchObject({
      name: 'a.bin',
      caution: expect.stringContaining('LFS pointer'),
    });
  });
});

describe('rounds of review', () => {
  test('one branch, named for the work, moves forward, and the task reads as delivered', async () => {
    const { task, user, take, refusal, edits, call } = await suite.open('start', { mode: 'edits' });
    await cli('rules', 'add', 'allow', 'tool', 'bash', '--task', task);
    const state = async () => [(await call('task/read')).task.delivered, (await suite.cards(task, 'apply')).length];
    await suite.turn(
      task,
      "Fix the user's third line!",
      bash('sed -i "s/line 3\\./task 3./" f.txt; mkdir new; echo new > new/n.txt'),
    );
    expect(await state()).toEqual([[], 1]);
    const { branch, commit } = await take();
    expect([branch, await state(), (await take()).commit]).toEqual([
      'guesthouse/fix-the-users-third-line',
      [[branch], 0],
      commit,
    ]);

    user(`git branch -qD ${branch}`);
    expect([await suite.changes(task), await state()]).toEqual([
      ['modified f.txt', 'added new/n.txt'],
      [[], 1],
    ]);
    expect((await take()).branch).toBe(branch);

    // The user tries the branch, and asks for more while it is checked out.
    user(`git switch -q ${branch}`);
    expect([await suite.changes(task), await state()]).toEqual([[], [[branch], 0]]);
    await suite.turn(task, 'And the seventh', bash('sed -i "s/line 7\\./task 7./" f.txt'));
    expect(await state()).toEqual([[], 1]);
    expect(await refusal()).toContain('is checked out');
    user('git switch -q main');
    expect(await suite.changes(task)).toEqual(['modified f.txt', 'added new/n.txt']);
    expect(await suite.world.sh(task, 'git branch --show-current')).toBe('main\n');
    user('edit g.txt 1 user; save Mine');
    expect((await take()).branch).toBe(branch);
    expect(user(subjects(`--first-parent ${branch}`))).toBe(
      `And the seventh\nMerge main into ${branch}\nFix the user's third line!\nFirst\n`,
    );
    expect([user(`git diff --name-only main ${branch}`), edits(branch)]).toEqual([
      'f.txt\nnew/n.txt\n',
      ['task 3', 'task 7'],
    ]);

    await call('changes/discard', { names: ['new'] });
    expect((await state())[0]).toEqual([]);
    await take();
    expect(user(files(branch))).toBe('M\tf.txt\n');

    user(`git switch -q ${branch}; edit g.txt 9 user; save Fixup; git switch -q main`);
    await suite.world.sh(task, 'echo more > more.txt');
    expect(await refusal()).toContain("never moved over someone else's commits");
    user(`git merge -q ${branch}`);
    await take();
    expect(user(`git merge-base --is-ancestor main ${branch}; ${files(branch)}`)).toBe('A\tmore.txt\n');
    await cli('rm', task);
  });

  test('applied work that the user clears away once they have the branch stays on it, and in the copy', async () => {
    const { task, user, agent, take, edits, call } = await suite.open('start');
    await agent('edit f.txt 3 task; lines new.txt; save One');
    await call('changes/apply');
    const { branch, commit } = await take();
    user('git checkout -q .; git clean -qfd');
    expect(
      await agent(
        "git status --short; edit g.txt 3 task; git commit -qam Two; edit g.txt 7 task; git commit -qa --amend -m 'Two, amended'",
      ),
    ).toBe('');
    expect(await suite.changes(task)).toEqual(['modified f.txt', 'modified g.txt', 'added new.txt']);
    await take();
    expect([user(subjects(`${commit}..${branch}`)), edits(branch)]).toEqual(['Two, amended\n', ['task 3']]);
  });

  test('a commit that the task makes while the user has its branch checked out goes on top of it', async () => {
    const { user, agent, take, edits } = await suite.open('start');
    await agent('edit f.txt 3 task; lines new.txt');
    const { branch, commit } = await take();
    user(`git switch -q ${branch}`);
    expect(await agent('git branch --show-current; edit f.txt 7 task; save Fix')).toBe(`${branch}\n`);
    user('git switch -q main; edit f.txt 25 user; save Mine');
    await take();
    expect([user(files(branch)), edits(branch)]).toEqual(['M\tf.txt\nA\tnew.txt\n', ['task 3', 'task 7', 'user 25']]);
    expect(user(subjects(`${commit}..${branch} ^main`))).toBe(`Fix\nMerge main into ${branch}\n`);
  });

  test('work that the user has stashed before, or merged and reverted after, does not come back', async () => {
    const { task, user, agent, take, call } = await suite.open('start');
    await agent('lines stashed.txt');
    await call('changes/apply');
    user('git stash -qu');
    await agent('edit f.txt 3 task; lines new.txt');
    const { branch } = await take();
    user(`git merge -q ${branch}`);
    expect(await suite.changes(task)).toEqual([]);
    user('git revert --no-edit HEAD');
    await agent('edit g.txt 3 task');
    await take();
    expect([await suite.changes(task), user(files(branch))]).toEqual([['modified g.txt'], 'M\tg.txt\n']);
  });

  test('a name that cannot be had gets a plain message', async () => {
    const { folder, user, agent, take, refusal } = await suite.open(
      'start; git tag v1; git branch fix/typo; git branch guesthouse',
    );
    expect(await refusal()).toContain('no commits or changes');
    await agent('edit f.txt 3 task');
    const before = filesIn(folder);
    for (const name of ['a..b', '-x', 'HEAD', 'with space', 'refs/heads/x', 'x.lock', 'x'.repeat(300)])
      expect(await refusal({ name })).toContain('is not a valid branch name');
    expect(await refusal({ name: 'main/x' })).toContain('cannot have a branch main/x beside the branch main');
    expect(await refusal({ name: 'fix' })).toContain('beside the branch fix/typo');
    expect(await refusal({ name: 'MAIN' })).toContain('main exists already');
    expect(await refusal({ name: 'v1' })).toContain('the name of a tag');
    expect(filesIn(folder)).toEqual(before);
    const { branch } = await take();
    user(`git worktree add -q ../second ${branch}; cd ../second; git rebase -q --root --exec false 2>/dev/null || :`);
    await agent('edit f.txt 7 task');
    expect([branch, await refusal()]).toEqual(['guesthouse-change-f-txt', expect.stringContaining('is checked out')]);
  });
});

describe("the task's commits", () => {
  test('are listed, outlast a Reset with their branches and stashes, and any branch can be taken', async () => {
    const { folder, task, user, agent, take, refusal, edits } = await suite.open('start; edit f.txt 15 draft');
    await agent(`git switch -qc feat; edit f.txt 3 task; lines plan.txt; git add -A; git commit -qm Feature -m 'Its reason.'
      git switch -q main; edit g.txt 1 task; git stash -q`);
    const lists = [
      {
        branch: 'feat',
        checkedOut: false,
        commits: [{ message: 'Feature\n\nIts reason.', files: 2, delivered: false }],
      },
    ];
    expect(await cli('commits', task)).toMatchObject([{ lists }]);
    expect((await suite.world.attempt('rm', task)).value.error.message).toContain('commits, branches and stashes');
    await cli('reset', task, '--yes');
    const { branch } = await take();
    expect([branch, user(subjects(branch)), edits(branch)]).toEqual([
      'guesthouse/feat',
      'Feature\nFirst\n',
      ['task 3'],
    ]);
    expect(await agent('git log --format=%s feat; git stash list --format=%gs | cut -c1-11')).toBe(
      'Feature\nFirst\nWIP on main\n',
    );

    await agent('git switch -qc other; edit g.txt 3 task; git commit -qam Other; git switch -q main');
    expect(user(subjects((await take({ from: 'other' })).branch))).toBe('Other\nFirst\n');
    expect(await refusal({ from: 'none' })).toContain('These have: "feat", "other"');

    // A file that has been withheld in the meantime does not come back with the commits.
    user('lines plan.txt');
    await cli('survey', folder, '--exclude', 'plan.txt');
    await agent('git switch -q other');
    await cli('reset', task, '--yes');
    const all = await agent(
      'git status --short --branch; git --no-replace-objects cat-file --batch-all-objects --batch',
    );
    expect(all).toMatch(/^## other\n.*task 3. of f.txt/s);
    expect(all).not.toContain('of plan.txt');
  });

  test('of a sandbox from format 3 are collected when they are first asked for', async () => {
    const other = createWorld({ GIT_CONFIG_GLOBAL: suite.world.env.GIT_CONFIG_GLOBAL });
    onTestFinished(() => other.dispose());
    const folder = other.folder('repository');
    suite.host(folder, 'start; edit f.txt 15 draft');
    const { task } = await other.cli('new', ...FENCE, '--folder', folder);
    const asThen = 'git config --unset include.path; rm -r .git/guesthouse';
    await other.sh(task, `echo task 31. >> f.txt; git commit -qam Then; ${asThen}`);
    await other.cli('engine', 'stop');
    const database = new DatabaseSync(join(other.home, 'guesthouse.db'));
    database.exec('INSERT INTO paths SELECT * FROM shared_paths');
    const later = MIGRATIONS.slice(3).join('');
    for (const [, name] of later.matchAll(/CREATE INDEX (\w+)/g)) database.exec(`DROP INDEX IF EXISTS ${name}`);
    for (const [, table, column] of later.matchAll(/ALTER TABLE (\w+) ADD COLUMN (\w+)/g))
      database.exec(`ALTER TABLE ${table} DROP COLUMN ${column}`);
    for (const [, kind, name] of [...later.matchAll(/CREATE (TABLE|VIEW) (\w+)/g)].reverse())
      database.exec(`DROP ${kind} ${name}`);
    database.exec("UPDATE copies SET facts = json_remove(facts, '$.base', '$.ownCommits'); PRAGMA user_version = 3");
    database.close();

    suite.host(folder, 'edit g.txt 1 user; git commit -qm Since g.txt');
    const { branch } = await other.cli('branch', task);
    expect(suite.host(folder, `${subjects(branch)}; git diff -U0 main ${branch} | tail -2`)).toMatch(
      /^Then\nSince\nFirst\n@@.*\n\+task 31.\n$/,
    );
    await other.cli('reset', task, '--yes');
    expect(await other.sh(task, subjects(''))).toBe('Then\nFirst\n');
  });

  test("keep the user's branch that the task merged or built on", async () => {
    const { user, agent, take, edits } = await suite.open(
      'start; git switch -qc feature; edit g.txt 1 user; save Feature; git switch -q main; edit f.txt 1 user; save Main',
    );
    await agent('git merge -q --no-edit feature; edit g.txt 9 task; save After');
    const merged = (await take({ name: 'merged' })).branch;
    expect(user(subjects(`${merged} ^main ^feature`))).toBe("After\nMerge branch 'feature'\n");
    expect([edits(merged), edits(merged, 'g.txt')]).toEqual([['user 1'], ['user 1', 'task 9']]);
    await agent('git switch -q feature; edit g.txt 20 task; save Further');
    await take({ name: 'further' });
    expect(user(`${subjects('feature..further')}; git diff --name-only feature further`)).toBe('Further\ng.txt\n');
  });

  test('cannot put files into .git, or fetch what the sandbox was not given by naming it', async () => {
    const { folder, task, user, agent, refusal } = await suite.open(
      'start; echo planted > unseen; git add unseen; git stash -q',
    );
    const unseen = user('git rev-parse stash:unseen').trim();
    await agent(
      `git update-index --add --cacheinfo 100644,${unseen},bait; git update-ref HEAD $(git commit-tree $(git write-tree --missing-ok) -p HEAD -m Bait)`,
    );
    await cli('reset', task, '--yes');
    expect(await agent('git log -1 --format=%s; git cat-file --batch-all-objects --batch')).toMatch(
      /^Bait\n(?!.*planted)/s,
    );

    await agent(`hooks=$(printf '100755 blob %s\\tpost-checkout\\n' $(echo true | git hash-object -w --stdin) | git mktree)
      tree=$(printf '040000 tree %s\\t.GIT\\n' $hooks | git mktree); edit f.txt 3 task
      git update-ref HEAD $(git commit-tree host/main^{tree} -p $(git commit-tree $tree -p host/main -m bad) -m cover)`);
    const before = filesIn(folder);
    expect(await refusal()).toContain("git's own folder .git");
    expect(filesIn(folder)).toEqual(before);
  });
});

describe('the copy', () => {
  test('of a merge with conflicts, of a detached HEAD and of a repository without commits has the same status', async () => {
    const merging =
      'start; git switch -qc side; edit f.txt 1 side; save; git switch -q main; edit f.txt 1 main; save; git merge side || :';
    for (const setUp of [merging, 'start; git switch -q --detach', 'git init -q; lines f.txt; git add f.txt']) {
      const { user, agent, take } = await suite.open(setUp);
      const status = 'git status --short --branch; git rev-parse -q --verify MERGE_HEAD || :';
      expect(await agent(`${status}; lines new.txt`)).toBe(user(status));
      const { commit } = await take();
      expect(user(`git log -1 --name-only --format=%P ${commit}`)).toBe(
        `${user('git rev-parse -q --verify HEAD || echo')}\nnew.txt\n`,
      );
    }
  });

  test("of a monorepo's package has its history, ignore rules and guides, and nothing of its siblings", async () => {
    const { task, agent } = await suite.open(`git init -q; echo 'Use tabs.' > AGENTS.md; echo 'Be brief.' > CLAUDE.md
      printf '*.log\\n/apps/*/out/\\n/apps/sibling/tmp\\n' > .gitignore; lines apps/sibling/s.txt; lines apps/web/f.txt; save First
      edit apps/sibling/s.txt 1 user; save 'Only the sibling'; edit apps/web/f.txt 1 user; save Second; git tag sibling-1; cd apps/web`);
    expect(
      await agent('touch a.log; mkdir out; touch out/o; git status --short; git log --format=%s --name-only'),
    ).toBe('Second\n\nf.txt\nFirst\n\nf.txt\n');
    expect(await agent('git cat-file --batch-all-objects --batch; grep -rI "" .git; find .git')).not.toContain(
      'sibling',
    );
    await suite.turn(task, 'Look around');
    expect(getMessageText(suite.model.requests.at(-1).messages[0])).toContain('Use tabs.');
  });

  test('has no withheld file by way of the index, a tag or an address, and git can switch past one', async () => {
    const { folder, user, agent } =
      await suite.open(`start; echo A=planted-1 > .env; git add .env; git tag tree $(git write-tree)
      echo A=planted-2 > .env; save; git switch -qc side; echo A=planted-3 > .env; save; git switch -q main
      git config remote.https://me:planted@example.invalid/r.fetch x; git config branch.main.remote https://me:planted@example.invalid/r
      echo planted-4 > notes.txt; git add notes.txt`);
    await agent('for round in 1 2 3; do git switch -q side; git switch -q main; done');
    user('echo planted-5 > notes.txt; save');
    await agent('true');
    await cli('survey', folder, '--exclude', 'notes.txt');
    expect(await agent('git config -l; git --no-replace-objects cat-file --batch-all-objects --batch')).not.toContain(
      'planted',
    );
  });

  test('loses the history of a submodule that is kept out, and gets back a .git that was deleted', async () => {
    const { folder, agent } = await suite.open(
      'mkdir ../library; (cd ../library; start); start; git submodule add -q ../library sub; save',
    );
    expect(await agent('git -C sub log --format=%s; edit f.txt 3 task; save Mine')).toBe('First\n');
    await agent('rm -rf .git');
    await cli('survey', folder, '--exclude', 'sub');
    expect(await agent('find sub -type f 2>/dev/null || :; git log -1 --format=%s; git status --short')).toBe('Mine\n');
  });

  test('has the remote-tracking refs, and the model is told how things stand and can rebase', async () => {
    const { task, user, agent, take } = await suite.open(
      'start; git clone -q . ../clone; cd ../clone; git remote set-url origin https://me:planted@example.invalid/r.git; edit g.txt 1 draft',
    );
    const told = async (prompt) => {
      await suite.turn(task, prompt);
      const { messages } = suite.model.requests.at(-1);
      return [getMessageText(messages[0]), getMessageText(messages.at(-1))];
    };
    const [instructions, first] = await told('Begin');
    expect(instructions).toContain('The remotes have no address');
    expect(first).toMatch(/on the branch "main", which tracks origin\/main.*uncommitted changes.*"M g.txt"/);
    expect(
      await agent(
        'edit f.txt 3 task; git commit -qm Task f.txt; git diff --name-only origin/main origin; git config -l',
      ),
    ).not.toContain('planted');

    user('lines mine.txt; save Mine');
    const [same, second] = await told('Go on');
    expect([same, second]).toEqual([
      instructions,
      expect.stringMatching(/tree is clean.*the user has committed \(1 commit\)/),
    ]);
    expect(
      await agent(
        `{ ${/To build on them: (.*host\/main \w+)/.exec(second)[1]}; } >&2; git status --short; git log --format=%s`,
      ),
    ).toBe('Task\nMine\nFirst\n');
    expect(user(subjects((await take()).branch))).toBe('Task\nMine\nFirst\n');
    expect((await told('Again'))[1]).not.toContain('has committed');
    user('edit mine.txt 1 user; git commit -qa --amend -m Amended');
    const advice = /rewritten.*To build on them: (.*host\/main \w+)/.exec((await told('Once more'))[1])[1];
    expect(await agent(`{ ${advice}; } >&2; git status --short; git log --format=%s`)).toBe('Task\nAmended\nFirst\n');
  });
});

describe('pushing', () => {
  const REMOTE = `start; git clone -q --bare . ../remote.git; git remote add origin git@github.com:team/shop.git
    git config "url.$PWD/../remote.git.insteadOf" git@github.com:team/shop.git; git fetch -q; git branch -q -u origin/main`;

  test("sends the branch alone with the user's git and hooks, and never over someone else's commits", async () => {
    const { task, user, agent, take, call } = await suite.open(`${REMOTE}; git config push.followTags true
      edit g.txt 1 user; save Unpushed; git tag -am Tag v1; printf '#!/bin/sh\\ntouch ../hooked\\n' > .git/hooks/pre-push; chmod +x .git/hooks/pre-push`);
    const failure = async (...args) => (await suite.world.attempt('push', task, ...args)).value.error.message;
    await agent('edit f.txt 3 task; save One');
    expect(await failure()).toContain('Take its work as a branch first');
    const { commit } = await take({ name: 'fix/#1' });
    expect(await failure('--remote', '--mirror')).toContain('no remote "--mirror". Choose one of: origin');
    expect(await call('branch/targets')).toMatchObject({
      usual: 'origin',
      remotes: [{ name: 'origin', ownCommits: 1 }],
    });
    const url = 'https://github.com/team/shop/compare/main...fix/%231?expand=1';
    expect(await cli('push', task)).toEqual({ folder: 'repository', branch: 'fix/#1', commit, remote: 'origin', url });
    const remote = () => user("git -C ../remote.git for-each-ref --format='%(refname) %(subject)'");
    expect([remote(), user('ls ../hooked')]).toEqual(['refs/heads/fix/#1 One\nrefs/heads/main First\n', '../hooked\n']);
    expect(await cli('audit', task, '--tool', 'push')).toHaveLength(1);

    // On a base that the user has rewritten, the branch is made again, and replaces its own push.
    user('git commit -q --amend -m Reworded');
    expect((await take()).notes.join()).toContain('made again');
    await cli('push', task);
    expect(user("git -C ../remote.git log --format=%s 'fix/#1'")).toBe('One\nReworded\nFirst\n');

    user(
      "git clone -q -b 'fix/#1' ../remote.git ../colleague; (cd ../colleague; edit g.txt 9 other; save Theirs; git push -q); git fetch -q; git commit -q --amend -m Again",
    );
    await take();
    expect(await failure()).toContain('nothing is pushed over them');
    expect(remote()).toContain('Theirs');
  });

  test("sends a submodule's branch first, and none for a submodule that is removed", async () => {
    const { task, user, agent, take } =
      await suite.open(`mkdir ../source; (cd ../source; start; git clone -q --bare . ../library.git)
      ${REMOTE}; git submodule add -q "$PWD/../library.git" sub; save`);
    await agent('edit sub/f.txt 3 task; (cd sub; save Inner); save Outer');
    const { branch } = await take();
    await cli('push', task);
    const log = `git log -1 --format=%s; git -C sub log -1 --format=%s`;
    expect(user(`git clone -q --recurse-submodules -b ${branch} ../remote.git ../fresh; cd ../fresh; ${log}`)).toBe(
      'Outer\nInner\n',
    );
    await agent('git rm -qf sub; save Remove');
    await take({ name: 'removed' });
    await cli('push', task);
    expect(user('git ls-tree removed sub; git -C ../library.git branch --list removed')).toBe('');
  });
});
