export interface Commit {
  /** This is the commit's id in the sandbox. On the user's branch it has a different id. */
  id: string;
  message: string;
  /** This counts the files that the commit changes. */
  files: number;
  /** The task's branch in the real repository has this commit. */
  delivered: boolean;
}

/** This lists the task's own commits on one branch in its sandbox. */
export interface CommitList {
  /** This is the path of the submodule, or null for the folder's own repository. */
  submodule: string | null;
  /** The branch is null when HEAD is detached. */
  branch: string | null;
  checkedOut: boolean;
  /** The newest commit comes first. */
  commits: Commit[];
  /** This counts the older commits that are not listed. */
  more: number;
}

/** This describes the task's branch in the real repository, as of its last update. */
export interface TaskBranch {
  name: string;
  commit: string;
  /** The branch holds all of the task's work in this folder. */
  upToDate: boolean;
  /** This describes the last push. `url` is the forge's page for a pull request, if one is known. */
  pushed: { remote: string; upToDate: boolean; url: string | null } | null;
}

/** This describes a folder that is in a git repository, so that the task's work there can become a branch. */
export interface Repository {
  folder: string;
  lists: CommitList[];
  branch: TaskBranch | null;
  /** A new branch gets this name unless the user gives one. A number is added if the name is taken. */
  suggestedName: string;
  /** This says why commits may be missing from the lists. */
  problem: string | null;
}

export interface BranchResult {
  folder: string;
  branch: string;
  commit: string;
  /** The branch differs from this branch or commit of the user's by exactly the task's work. */
  base: string;
  /** The notes are sentences that the user should read. */
  notes: string[];
}

export interface PushTargets {
  /** `ownCommits` counts the user's commits under the branch that the remote lacks, which a push publishes too. */
  remotes: { name: string; address: string; ownCommits: number }[];
  /** This remote is used unless another is named. */
  usual: string | null;
  /** The branches of these submodules are pushed first, each to its default remote. */
  submodules: string[];
}

export interface PushResult {
  folder: string;
  branch: string;
  commit: string;
  remote: string;
  url: string | null;
}
