import { expect, test } from 'vitest';
import { openGitSuite, TRAILER, USER } from './support/git-suite.ts';

// Branches are made on the host, so these tests run in a fence. git.vm.test.ts covers git in a VM.

const suite = openGitSuite();

const clone = (options = '') =>
  `start; edit other/o.txt 1 old; save Second; git clone -q ${options} "file://$PWD" ../clone; cd ../clone`;
const filter = (name, clean, smudge) =>
  `git init -q; git config filter.${name}.clean '${clean}'; git config filter.${name}.smudge '${smudge}'
  echo 'f.txt filter=${name}' > .gitattributes; start`;
const converted = (attributes, before = '') => `git init -q; ${before}
  echo '${attributes}' > .gitattributes; start; rm f.txt; git checkout -q f.txt`;
const MONOREPO = 'git init -q; lines apps/api/a.txt; lines apps/web/f.txt; lines apps/web/g.txt; save First';
const SUBMODULE = 'mkdir ../library; (cd ../library; start); start; git submodule add -q ../library sub; save Library';

/** `at` is the submodule that has the file. With `whole`, git cannot merge that file, so only the task edits it. */
const KINDS = {
  'a plain repository': { setUp: 'start' },
  'a clone that is ahead of its remote': { setUp: `${clone()}; edit other/o.txt 2 mine; save Ahead` },
  'a linked worktree': { setUp: 'start; git switch -qc first; git worktree add -q ../linked main; cd ../linked' },
  'a separate git directory': { setUp: 'start --separate-git-dir=../elsewhere' },
  'a worktree of a bare repository': {
    setUp: 'start; git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../tree main; cd ../tree',
  },
  'a repository with SHA-256 ids': { setUp: 'start --object-format=sha256' },
  'a clone that borrows its objects': { setUp: 'start; git clone -q --shared . ../clone; cd ../clone' },
  'a shallow clone': { setUp: clone('--depth 1') },
  'a clone without old blobs': { setUp: clone('--filter=blob:none') },
  'a clone without old trees': { setUp: clone('--filter=tree:0') },
  'a sparse checkout': { setUp: "start; git sparse-checkout set --no-cone '/*.txt'" },
  'a sparse index in a partial clone': {
    setUp: `${clone('--filter=blob:none --sparse')}; git sparse-checkout init --sparse-index`,
  },
  'an index with flags': {
    setUp: `start; lines a.txt; lines s.txt; save; git update-index --assume-unchanged a.txt; git update-index --skip-worktree s.txt
      git update-index --split-index --index-version 4; echo local | tee -a a.txt s.txt`,
  },
  'a package of a monorepo': { setUp: `${MONOREPO}; cd apps/web` },
  'a package of a sparse, shallow monorepo': {
    setUp: `${MONOREPO}; echo '/apps/web/*.txt eol=crlf' > .gitattributes; save
      git clone -q --sparse --depth 1 --filter=blob:none "file://$PWD" ../clone; cd ../clone; git sparse-checkout set apps/web; cd apps/web`,
  },
  'a package of a monorepo without old trees': {
    setUp: `${MONOREPO}; edit apps/web/g.txt 30 old; save; git clone -q --filter=tree:0 "file://$PWD" ../clone; cd ../clone/apps/web`,
  },
  'a submodule': { setUp: SUBMODULE, at: 'sub' },
  'a submodule by itself': { setUp: `${SUBMODULE}; cd sub` },
  'a submodule that is not checked out': { setUp: `${SUBMODULE}; git submodule deinit -q sub` },
  'core.autocrlf': { setUp: converted('', 'git config core.autocrlf true') },
  'eol=crlf and ident': { setUp: converted('* text eol=crlf ident') },
  'CRLF that was committed before text=auto': {
    setUp:
      "start; sed -i 's/$/\\r/' f.txt; save; echo '* text=auto' > .gitattributes; git add .gitattributes; git commit -qm Auto",
  },
  'a working-tree-encoding': {
    setUp:
      "start; echo 'f.txt working-tree-encoding=UTF-16LE' > .gitattributes; git add .gitattributes; git commit -qm Wide; rm f.txt; git checkout -q f.txt",
  },
  'no file modes and no links': {
    setUp:
      'start; ln -s f.txt link; save; git config core.fileMode false; git config core.symlinks false; rm link; git checkout -q link; chmod +x *.txt',
  },
  'git-crypt': {
    setUp: "git init -q; git-crypt init; echo 'f.txt filter=git-crypt' > .gitattributes; start",
    letIn: ['f.txt'],
  },
  'a filter that gives another result each time': {
    setUp: filter('salted', 'openssl enc -aes-128-cbc -pbkdf2 -k key', 'openssl enc -d -aes-128-cbc -pbkdf2 -k key'),
    letIn: ['f.txt'],
    staysClean: false,
  },
  'a filter that is a script in the repository': {
    setUp: `echo 'sed "s/ of / OF /"' > clean.sh; ${filter('shout', 'sh ./clean.sh', 'sed "s/ OF / of /"')}`,
  },
  'Git LFS': { setUp: 'git init -q; git lfs install --local; git lfs track f.txt; start', whole: true },
};

test.for(Object.entries(KINDS))(
  'in %s, the copy has the same status, and the branch has only the work whatever the user does',
  async ([, { setUp, at = '.', letIn, whole = false, staysClean = true }]) => {
    const file = `${at}/f.txt`;
    const dirty = `edit g.txt 1 staged; git add g.txt; edit g.txt 9 unstaged; lines untracked.txt; lines intended.txt; git add -N intended.txt; ${whole ? '' : `edit ${file} 15 draft`}`;
    const { user, agent, take, edits, close } = await suite.open(`${setUp}\n${dirty}`, { letIn });
    const status = `git status --short --branch .; git diff --cached --relative; cd ${at}; git status --short .`;
    const expected = user(status).replace(/^index .*\n/gm, '');
    // Touching a file makes git read and filter it again.
    expect((await agent(`touch ${file}; ${status}`)).replace(/^index .*\n/gm, '')).toBe(expected);

    await agent(`edit ${file} 3 task; (cd ${at}; save 'By the task'); edit ${file} 7 task; lines ${at}/new.txt`);
    let count = 0;
    async function check(usersEdits) {
      const before = user('git status --short; git rev-parse HEAD');
      const { branch, base } = await take({ name: `take-${++count}` });
      expect([base, user('git status --short; git rev-parse HEAD')]).toEqual(['main', before]);
      const from = at === '.' ? 'main' : user(`git rev-parse main:${at}`).trim();
      if (at !== '.')
        expect(user(`git diff --name-only main ${branch}; git rev-parse ${branch}:${at}`)).toBe(
          `${at}\n${user(`git -C ${at} rev-parse ${branch}`)}`,
        );
      const log = user(`cd ${at}; git merge-base --is-ancestor ${from} ${branch}
        git log --format='%an <%ae>, %cn <%ce>: %s, %(trailers:separator=)' --name-status --relative ${from}..${branch}
        git diff --name-only ${from} ${branch} | wc -l`);
      expect(log.replaceAll('\n\n', '\n').split('\n')).toEqual([
        ...[`${USER}, ${USER}: Work from Guesthouse, ${TRAILER}`, 'M\tf.txt', 'A\tnew.txt'],
        ...[`${USER}, ${USER}: By the task, ${TRAILER}`, 'M\tf.txt', '2', ''],
      ]);
      expect(edits(branch, 'f.txt', at)).toEqual(['task 3', 'task 7', ...usersEdits]);
      expect(edits(`${branch}^`, 'f.txt', at)).toEqual(['task 3', ...usersEdits]);
      return branch;
    }

    // Git cannot merge an encrypted file, so the user's draft is written again and not stashed.
    const aside = (script) => user(`git reset -q --hard; git -C ${at} reset -q --hard; ${script}; ${dirty}`);
    const mine = whole ? [] : ['user 25'];
    const commit = whole ? '' : `edit ${file} 25 user; (cd ${at}; git commit -qm Mine f.txt);`;
    aside(`${commit} edit g.txt 28 user; git commit -qm Also g.txt ${at === '.' ? '' : at}`);
    user(whole ? 'edit g.txt 20 draft' : `edit ${file} 20 draft`);
    await check(mine);

    const rebase =
      'git switch -qc upstream HEAD^; lines up.txt; git add up.txt; git commit -qm Up; git rebase -q upstream main';
    aside(staysClean ? rebase : 'git commit -q --amend -m Reworded');
    user(
      'git switch -qc elsewhere; lines elsewhere.txt; git add elsewhere.txt; git commit -qm Elsewhere elsewhere.txt',
    );
    const branch = await check(mine);

    // Adding the branch's files again with the user's own git must change nothing.
    const again = `cd ${at}; git reset -q --hard; git switch -q ${branch}; git add --renormalize f.txt new.txt; git status --short f.txt new.txt`;
    if (staysClean && !setUp.includes('text=auto')) expect(user(again)).toBe('');
    if (setUp.includes('text=auto'))
      expect(user(`git diff --shortstat main ${branch} -- f.txt`)).toContain('2 insertions');
    await close();
  },
);
