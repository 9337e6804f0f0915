import type { CommitList, Repository } from '../../../protocol/git.ts';
import type { Copy } from '../copy.ts';
import { suggestedName } from './branch-choice.ts';
import { keyOf, linesOf } from './lines.ts';
import { branchOf, commitsOf, countFiles, type RepositoryRecord, repositoriesOf } from './records.ts';
import { isDelivered } from './work.ts';

const MOST_LISTED = 200;

function listsOf(copy: Copy, record: RepositoryRecord): CommitList[] {
  const keys = new Set(branchOf(copy, record.path)?.keys);
  const lines = linesOf(copy, record);
  const checkedOut = new Set(lines[0].commits);
  return lines.flatMap(({ branch, isCheckedOut, commits: all }) => {
    const own = isCheckedOut ? all : all.filter((commit) => !checkedOut.has(commit));
    const commits = own
      .slice(-MOST_LISTED)
      .reverse()
      .map((commit) => ({
        id: commit.id,
        message: commit.message.trim(),
        files: countFiles(copy, record.path, commit.id),
        delivered: keys.has(keyOf(commit)),
      }));
    const list = { submodule: record.path || null, branch: branch || null, checkedOut: isCheckedOut, commits };
    return own.length > 0 ? { ...list, more: own.length - commits.length } : [];
  });
}

/** Builds what a review shows of a folder's repository, from the database alone. */
export function summaryOf(copy: Copy, title: string): Repository {
  const records = repositoriesOf(copy);
  const branch = branchOf(copy, '');
  const { pushed } = branch ?? {};
  return {
    folder: copy.folder.name,
    lists: records.flatMap((record) => listsOf(copy, record)),
    branch: branch && {
      name: branch.name,
      commit: branch.commit,
      upToDate: isDelivered(copy),
      pushed: pushed ? { remote: pushed.remote, upToDate: pushed.commit === branch.commit, url: pushed.url } : null,
    },
    suggestedName: suggestedName(copy, title, linesOf(copy, records[0] ?? { path: '', refs: null })[0]),
    problem: records.flatMap(({ problem }) => problem ?? []).join('\n') || null,
  };
}

/**
 * Whether the task has made commits or stashes that its branch lacks, including those that no sandbox branch has any
 * more.
 */
export function hasUndeliveredCommits(copy: Copy, hasBranch: boolean): boolean {
  return repositoriesOf(copy).some(({ path }) => {
    const keys = new Set(hasBranch ? branchOf(copy, path)?.keys : []);
    return [...commitsOf(copy, path).values()].some((commit) => !keys.has(keyOf(commit)));
  });
}
