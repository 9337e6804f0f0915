import type { CommitList, Repository } from '../../../protocol/git.ts';
import type { Copy } from '../copy.ts';
import { suggestBranchName } from './branch/choice.ts';
import { isWorkDelivered } from './work/earlier-work.ts';
import {
  countCommitFiles,
  getDeliveredBranch,
  listRepositories,
  listTaskCommits,
  type RepositoryRecord,
} from './work/records.ts';
import { commitKey, listSandboxBranches } from './work/sandbox-branches.ts';

const MAX_LISTED_COMMITS = 200;

function buildCommitLists(copy: Copy, record: RepositoryRecord): CommitList[] {
  const keys = new Set(getDeliveredBranch(copy, record.path)?.keys);
  const lines = listSandboxBranches(copy, record);
  const checkedOut = new Set(lines[0].commits);
  return lines.flatMap(({ branch, isCheckedOut, commits: all }) => {
    const own = isCheckedOut ? all : all.filter((commit) => !checkedOut.has(commit));
    const commits = own
      .slice(-MAX_LISTED_COMMITS)
      .reverse()
      .map((commit) => ({
        id: commit.id,
        message: commit.message.trim(),
        files: countCommitFiles(copy, record.path, commit.id),
        delivered: keys.has(commitKey(commit)),
      }));
    const list = { submodule: record.path || null, branch: branch || null, checkedOut: isCheckedOut, commits };
    return own.length > 0 ? { ...list, more: own.length - commits.length } : [];
  });
}

/** Builds what a review shows of a folder's repository, from the database alone. */
export function summarizeRepository(copy: Copy, title: string): Repository {
  const records = listRepositories(copy);
  const branch = getDeliveredBranch(copy, '');
  const { pushed } = branch ?? {};
  return {
    folder: copy.folder.name,
    lists: records.flatMap((record) => buildCommitLists(copy, record)),
    branch: branch && {
      name: branch.name,
      commit: branch.commit,
      upToDate: isWorkDelivered(copy),
      pushed: pushed ? { remote: pushed.remote, upToDate: pushed.commit === branch.commit, url: pushed.url } : null,
    },
    suggestedName: suggestBranchName(copy, title, listSandboxBranches(copy, records[0])[0]),
    problem: records.flatMap(({ problem }) => problem ?? []).join('\n') || null,
  };
}

/**
 * Whether the task has made commits or stashes that its branch lacks, including those that no sandbox branch has any
 * more.
 */
export function hasUndeliveredCommits(copy: Copy, hasBranch: boolean): boolean {
  return listRepositories(copy).some(({ path }) => {
    const keys = new Set(hasBranch ? getDeliveredBranch(copy, path)?.keys : []);
    return [...listTaskCommits(copy, path).values()].some((commit) => !keys.has(commitKey(commit)));
  });
}
