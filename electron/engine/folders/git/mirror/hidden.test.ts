import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { HostFolder } from '../../host/folder.ts';
import { WithholdingRules } from '../../host/withholding/rules.ts';
import { SecretCache } from '../../secrets/cache.ts';
import { World } from '../../testing/world.ts';
import { findCheckouts } from '../host/checkout.ts';
import { ScratchObjects } from '../host/scratch.ts';
import { findHiddenObjects } from './hidden.ts';
import { readHistory, readRefs } from './history.ts';

// `put` writes a file that is long enough for git to recognise after an edit. Its last line says whether it must be hidden.
const HELPERS = `put() { mkdir -p "$(dirname "$1")"; { seq -f "$2 %g" 30; echo "$3"; } > "$1"; }
  save() { git add -A; git commit -qm Save; }
  git init -q -b main; git config user.name Test; git config user.email test@example.invalid; put a a shown; save`;

test.each([
  ['it is ignored, and gone', 'put local.cfg l hidden; save; git rm -q local.cfg; echo local.cfg > .gitignore; save'],
  [
    'it was renamed twice',
    'put one p hidden1; save; put one p hidden2; save; git mv one two; put two p hidden3; save; git mv two pay; put pay p hidden4; save',
  ],
  [
    'another file has taken its old name',
    'put notes p hidden1; save; put notes p hidden2; save; git mv notes pay; save; put notes n shown1; save; put notes n shown2; save',
  ],
  [
    'it was renamed in a merge',
    'put old p hidden1; save; put old p hidden2; save; git switch -qc side; put b b shown; save; git switch -q main; put c c shown; save; git merge -q --no-commit side 2>&1; git mv old pay; save',
  ],
  [
    'its folder was renamed after it had gone',
    'put hr/left l hidden; put hr/stays s hidden; save; git rm -q hr/left; save; git mv hr pay; save',
  ],
  [
    'a side branch has it under a second name',
    'git switch -qc side; put .e e hidden; put .env e hidden; save; git switch -q main',
  ],
  [
    'the clone is partial',
    'put .env e hidden; put b b shown; save; git rm -q .env; save; put .env e hidden2; git mv b c; put c b shown2; save; git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" ../clone',
  ],
])('no version of a withheld file is in the history when %s', async (_, script) => {
  using world = new World();
  execFileSync('sh', ['-ec', `${HELPERS}; ${script}`], { cwd: world.root });
  const root = script.includes('clone') ? `${world.home}/clone` : world.root;
  const git = (cwd, ...args) => execFileSync('git', args, { cwd, encoding: 'utf8' }).trim();
  const host = new HostFolder(root);
  const rules = await WithholdingRules.load(host, [{ path: 'pay', choice: 'exclude' }]);
  const [checkout] = await findCheckouts(root, rules);
  await using scratch = new ScratchObjects(checkout);
  const history = await readHistory(scratch, await readRefs(checkout));
  const { blobs, versions } = await findHiddenObjects({
    host,
    rules,
    scanner: SecretCache.forDatabase(world.stores.db),
    history,
    range: history.tips,
  });
  const wanted = versions.filter(({ id }) => /hidden\d?$/.test(git(world.root, 'cat-file', 'blob', id)));
  expect(wanted).not.toEqual([]);
  expect(blobs).toEqual(new Set(wanted.map(({ id }) => id)));
});
