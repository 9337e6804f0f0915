import * as z from 'zod';

export const Commit = z.object({
  /** This is the commit's id in the sandbox. On the user's branch it has a different id. */
  id: z.string(),
  message: z.string(),
  /** This counts the files that the commit changes. */
  files: z.number(),
  /** The task's branch in the real repository has this commit. */
  delivered: z.boolean(),
});
export type Commit = z.infer<typeof Commit>;

/** This lists the task's own commits on one branch in its sandbox. */
export const CommitList = z.object({
  /** This is the path of the submodule, or null for the folder's own repository. */
  submodule: z.string().nullable(),
  /** The branch is null when HEAD is detached. */
  branch: z.string().nullable(),
  checkedOut: z.boolean(),
  /** The newest commit comes first. */
  commits: z.array(Commit),
  /** This counts the older commits that are not listed. */
  more: z.number(),
});
export type CommitList = z.infer<typeof CommitList>;

/** This describes the task's branch in the real repository, as of its last update. */
export const TaskBranch = z.object({
  name: z.string(),
  commit: z.string(),
  /** The branch holds all of the task's work in this folder. */
  upToDate: z.boolean(),
  /** This describes the last push. `url` is the forge's page for a pull request, if one is known. */
  pushed: z.object({ remote: z.string(), upToDate: z.boolean(), url: z.string().nullable() }).nullable(),
});
export type TaskBranch = z.infer<typeof TaskBranch>;

/** This describes a folder that is in a git repository, so that the task's work there can become a branch. */
export const Repository = z.object({
  folder: z.string(),
  lists: z.array(CommitList),
  branch: TaskBranch.nullable(),
  /** A new branch gets this name unless the user gives one. A number is added if the name is taken. */
  suggestedName: z.string(),
  /** This says why commits may be missing from the lists. */
  problem: z.string().nullable(),
});
export type Repository = z.infer<typeof Repository>;

export const BranchResult = z.object({
  folder: z.string(),
  branch: z.string(),
  commit: z.string(),
  /** The branch differs from this branch or commit of the user's by exactly the task's work. */
  base: z.string(),
  /** The notes are sentences that the user should read. */
  notes: z.array(z.string()),
});
export type BranchResult = z.infer<typeof BranchResult>;

export const PushTargets = z.object({
  /** `ownCommits` counts the user's commits under the branch that the remote lacks, which a push publishes too. */
  remotes: z.array(z.object({ name: z.string(), address: z.string(), ownCommits: z.number() })),
  /** This remote is used unless another is named. */
  usual: z.string().nullable(),
  /** The branches of these submodules are pushed first, each to its default remote. */
  submodules: z.array(z.string()),
});
export type PushTargets = z.infer<typeof PushTargets>;

export const PushResult = z.object({
  folder: z.string(),
  branch: z.string(),
  commit: z.string(),
  remote: z.string(),
  url: z.string().nullable(),
});
export type PushResult = z.infer<typeof PushResult>;
