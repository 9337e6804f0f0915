import * as z from 'zod';

export const Commit = z.object({
  /** In the sandbox. On the branch it has another. */
  id: z.string(),
  message: z.string(),
  /** How many files it changes. */
  files: z.number(),
  /** The task's branch has it. */
  delivered: z.boolean(),
});
export type Commit = z.infer<typeof Commit>;

/** The task's own commits on one branch in its sandbox. */
export const CommitList = z.object({
  /** The path of the submodule, or null for the folder's own repository. */
  submodule: z.string().nullable(),
  /** Null when HEAD is detached. */
  branch: z.string().nullable(),
  checkedOut: z.boolean(),
  /** Newest first. */
  commits: z.array(Commit),
  /** How many older ones are not listed. */
  more: z.number(),
});
export type CommitList = z.infer<typeof CommitList>;

/** The task's branch in the real repository, as it was last taken. */
export const TaskBranch = z.object({
  name: z.string(),
  commit: z.string(),
  /** It holds all the task's work in this folder. */
  upToDate: z.boolean(),
  /** The last push. `url` is the forge's page for a pull request, where one is known. */
  pushed: z.object({ remote: z.string(), upToDate: z.boolean(), url: z.string().nullable() }).nullable(),
});
export type TaskBranch = z.infer<typeof TaskBranch>;

/** A folder that is in a git repository, and whose work can be taken as a branch. */
export const Repository = z.object({
  folder: z.string(),
  lists: z.array(CommitList),
  branch: TaskBranch.nullable(),
  /** What a new branch is called unless the user names it. A number is added if that is taken. */
  suggestedName: z.string(),
  /** Why commits may be missing from the lists. */
  problem: z.string().nullable(),
});
export type Repository = z.infer<typeof Repository>;

export const Taken = z.object({
  folder: z.string(),
  branch: z.string(),
  commit: z.string(),
  /** The user's branch or commit that it differs from by the task's work. */
  base: z.string(),
  /** What the user should know of it, in sentences. */
  notes: z.array(z.string()),
});
export type Taken = z.infer<typeof Taken>;

export const PushTargets = z.object({
  /** `ownCommits` counts the user's commits under the branch that the remote lacks, and that a push publishes too. */
  remotes: z.array(z.object({ name: z.string(), address: z.string(), ownCommits: z.number() })),
  /** The one that is used unless another is named. */
  usual: z.string().nullable(),
  /** Those whose branches are pushed first, each to its usual remote. */
  submodules: z.array(z.string()),
});
export type PushTargets = z.infer<typeof PushTargets>;

export const Pushed = z.object({
  folder: z.string(),
  branch: z.string(),
  commit: z.string(),
  remote: z.string(),
  url: z.string().nullable(),
});
export type Pushed = z.infer<typeof Pushed>;
