import { createReadStream } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { scriptIn } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { makeScratch } from '../../store/scratch.ts';
import type { Copy } from '../copy.ts';
import { garbled } from '../guest/channel.ts';
import { programOutput, runProgram } from '../guest/program.ts';
import { touchedPaths } from '../history.ts';
import { ancestorsOf, fromBytes, toBytes } from '../names.ts';
import { isChanged } from '../reconcile.ts';
import { FOLDER, isLeaf } from '../version.ts';
import { owesReset } from './heads.ts';
import { askGit, git, gitBytes } from './host.ts';
import { holdsNotice, isNotice, NOTICE } from './notice.ts';

export interface BranchRequest {
  /** With `exact` unset, a number is added when the name is taken. */
  name: string;
  exact: boolean;
  /** For the commit of whatever the task has not committed itself. */
  message: string;
}

async function freeName(root: string, { name, exact }: BranchRequest): Promise<string> {
  if (
    name.startsWith('-') ||
    name === 'HEAD' ||
    (await askGit(root, 'check-ref-format', `refs/heads/${name}`)) === null
  ) {
    throw new Failure('usage', `"${name}" is not a valid branch name.`);
  }
  for (let count = 1; ; count++) {
    const branch = count === 1 ? name : `${name}-${count}`;
    if ((await askGit(root, 'show-ref', '--verify', '-q', `refs/heads/${branch}`)) === null) return branch;
    if (exact)
      throw new Failure(
        'git_failed',
        `The branch ${branch} exists already, and is never overwritten. Choose another name.`,
      );
  }
}

/** Packs the new objects, but for the stand-ins of withheld ones. The real repository has those already. */
const PACKER = `{ git replace --list --format=short; echo; git --no-replace-objects rev-list --objects --missing=allow-any --stdin; } |
  awk 'listed { if (!($1 in standIn)) print; next } $0 == "" { listed = 1; next } { standIn[$1] }' | git pack-objects -q --stdout`;

function madeFromNotice(path: string): Failure {
  return new Failure(
    'git_failed',
    `The task's version of "${path}" was made from the notice that stands in for a withheld file, so a branch would lose your lines. ` +
      'Let the file in and have the work done again, or apply the other changes.',
  );
}

/** Only what the task touched is committed: the user's own uncommitted work is in the copy too. */
async function pathsToCommit(copy: Copy, base: string): Promise<string[]> {
  const { ledger, folder } = copy;
  const tree = base ? fromBytes(await gitBytes(folder.path, ['ls-tree', '-r', '-d', '-z', base])).split('\0') : [];
  const submodules = new Set(
    tree.filter((entry) => entry.startsWith('160000')).map((entry) => entry.slice(entry.indexOf('\t') + 1)),
  );
  return touchedPaths(copy).filter((path) => {
    const state = ledger.get(path);
    if (state.withheld) {
      throw new Failure(
        'git_failed',
        `The task changed "${path}", which is kept out of the sandbox now, so a branch cannot be made. Let it in again, or apply the changes.`,
      );
    }
    if (isNotice(state.copy)) return false;
    if (holdsNotice(copy, state.copy)) throw madeFromNotice(path);
    const submodule = ancestorsOf(path).find((parent) => submodules.has(parent));
    if (submodule && isChanged(state)) {
      throw new Failure(
        'git_failed',
        `"${path}" lies in the submodule ${submodule}, which a branch cannot hold. Apply or discard that change first.`,
      );
    }
    // A file or link that took a folder's place replaces all that was below it.
    const buried = ancestorsOf(path).some((parent) => isLeaf(ledger.get(parent).copy));
    return state.copy !== FOLDER && !state.pulled && !submodule && !buried;
  });
}

/**
 * The only write into a real repository: new objects, checked apart from it first, and one new branch. No hook runs,
 * and no file, index or existing ref changes.
 */
export async function takeBranch(
  copy: Copy,
  sandbox: Sandbox,
  request: BranchRequest,
): Promise<{ branch: string; commit: string }> {
  const { path: root, name, readOnly } = copy.folder;
  if (readOnly) throw new Failure('folder_refused', `${name} is connected read-only, so no branch can be made in it.`);
  if (!copy.facts.git)
    throw new Failure('git_failed', `${name} is not the root of a git repository. Apply the changes instead.`);
  if (owesReset(copy))
    throw new Failure(
      'git_failed',
      `The commits in the copy of ${name} could not be rewound. Apply the changes instead.`,
    );
  const base = copy.facts.git.commit;
  const branch = await freeName(root, request);
  const options = {
    cwd: copy.guestPath,
    failure: ['git_failed', 'The branch could not be made in the sandbox'] as ['git_failed', string],
  };

  const paths = await pathsToCommit(copy, base);
  const input = [toBytes(paths.map((path) => `${path}\0`).join(''))];
  const commit = String(
    await runProgram(sandbox, ['sh', scriptIn(sandbox, 'commit'), request.message, base], {
      ...options,
      input,
      limit: 100,
    }),
  ).trim();
  if (commit === base) throw new Failure('git_failed', 'The task has no commits or changes to put on a branch.');
  if (!/^[0-9a-f]{40}([0-9a-f]{24})?$/.test(commit)) throw garbled('something that is not a commit');

  const directory = makeScratch();
  try {
    const file = join(directory, 'incoming');
    const range = [Buffer.from(`${commit}\n${base && `^${base}\n`}`)];
    await writeFile(
      file,
      programOutput(sandbox, ['sh', '-c', PACKER], { ...options, input: range, limit: LIMITS.collectedFile }),
    );

    await mkdir(join(directory, 'pack'));
    const objects = resolve(root, await git(root, ['rev-parse', '--git-path', 'objects']));
    const apart = { GIT_OBJECT_DIRECTORY: directory, GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(objects) };
    await git(root, ['index-pack', '--strict', '--stdin'], { input: createReadStream(file), env: apart });
    const added = await git(root, ['rev-list', '--objects', `${commit}^{commit}`, '--not', '--all'], { env: apart });
    const notice = await git(root, ['hash-object', '--stdin'], { input: [NOTICE] });
    const withNotice = new RegExp(`^${notice} (.*)`, 'm').exec(added)?.[1];
    if (withNotice !== undefined) throw madeFromNotice(withNotice);

    await git(root, ['index-pack', '--strict', '--stdin'], { input: createReadStream(file) });
    await git(root, ['update-ref', '-m', 'guesthouse: branch', `refs/heads/${branch}`, commit, '']);
    return { branch, commit };
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
