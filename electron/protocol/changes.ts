import * as z from 'zod';
import { DocumentKind } from './document-diff.ts';
import { Repository } from './git.ts';

export const ChangeKind = z.enum(['added', 'modified', 'deleted', 'renamed']);
export type ChangeKind = z.infer<typeof ChangeKind>;

export const Change = z.object({
  folder: z.string(),
  /** The path is relative to the folder, and uses `/` as its separator. */
  path: z.string(),
  /** Other methods identify the change by this name: `path`, or `<folder>/<path>` when the task has several folders. */
  name: z.string(),
  kind: ChangeKind,
  /** A rename has its old `path` here. */
  from: z.string().optional(),
  type: z.enum(['file', 'link', 'folder']),
  /** The version changes whenever either side of the change does. */
  version: z.string(),
  /** The real folder changed at this path too. Nothing is applied until the user keeps one side. */
  conflict: z.boolean(),
  /** A rewind made this change, so applying it removes work that is in the real folder. */
  rewound: z.boolean(),
  /**
   * The path became withheld after the change was made. The sandbox no longer has it, and only the user can apply it.
   */
  withheld: z.boolean(),
  /** Changes in one group, such as a database and its journal or both ends of a move, are only decided together. */
  group: z.string(),
  /** This says why the change needs an explicit yes in every mode. */
  caution: z.string().nullable(),
  /** This says why the change can never be applied: the floor or a deny rule forbids it. */
  blocked: z.string().nullable(),
});
export type Change = z.infer<typeof Change>;

/**
 * Returns the `name` that a renamed file had. Unlike `from`, a name starts with its folder's when a task has several.
 */
export function getOldName({ name, path, from }: Change): string | null {
  return from === undefined ? null : name.slice(0, -path.length) + from;
}

/** An operation left this path alone, for the reason given. */
export const HeldPath = z.object({ path: z.string(), reason: z.string() });
export type HeldPath = z.infer<typeof HeldPath>;

export const Review = z.object({
  /** The fingerprint covers each change's path and both of its versions. */
  fingerprint: z.string(),
  changes: z.array(Change),
  /** These paths, such as ignored ones, were made in the sandbox and stay there. */
  left: z.array(HeldPath),
  /** These paths of the real folders are unreadable or not downloaded, so the copy lacks them. */
  unavailable: z.array(HeldPath),
  /** This says why the list may be out of date, for example that a folder is missing. */
  problem: z.string().nullable(),
  /** The sandbox may hold changes that are not listed. `problem` says why. */
  incomplete: z.boolean(),
  repositories: z.array(Repository),
  /** This counts the changes that the latest remaining apply wrote. It is 0 when there is nothing to undo. */
  undoable: z.number(),
});
export type Review = z.infer<typeof Review>;

export const FileDiff = z.object({
  name: z.string(),
  /** This is the `version` of the change. */
  version: z.string(),
  /** The unified diff hunks lead from the real folder's version to the task's. They are empty if there is no text. */
  hunks: z.string(),
  /** The notes describe what hunks cannot show: a mode, a link, a binary or a very large file. */
  notes: z.array(z.string()),
  /** `changes/compare` would read the file as this kind of document. */
  document: DocumentKind.nullable(),
  /** The hunks can be applied or discarded one by one. */
  divisible: z.boolean(),
  /**
   * A clean merge of a conflict would make these hunks to the real folder's version. It is null if there is no clean
   * merge.
   */
  merge: z.string().nullable(),
});
export type FileDiff = z.infer<typeof FileDiff>;

export const ApplyResult = z.object({ applied: z.array(z.string()), held: z.array(HeldPath) });
export type ApplyResult = z.infer<typeof ApplyResult>;

const AppliedFile = z.object({ name: z.string(), kind: ChangeKind, from: z.string().optional(), undone: z.boolean() });
export type AppliedFile = z.infer<typeof AppliedFile>;

/** A task's history has one of these for each apply. */
export const ApplyRecord = z.object({
  number: z.number(),
  createdAt: z.number(),
  state: z.enum(['applied', 'partly undone', 'undone']),
  files: z.array(AppliedFile),
});
export type ApplyRecord = z.infer<typeof ApplyRecord>;

/** An action of the kind `apply` has these arguments. `base` and `next` identify a version by type, mode and hash. */
export const ApplyArguments = z.object({
  changes: z.array(
    z.object({ name: z.string(), kind: ChangeKind, base: z.string().nullable(), next: z.string().nullable() }),
  ),
});
export type ApplyArguments = z.infer<typeof ApplyArguments>;

/** A checkpoint is the state of a task's copy and chat at the end of a turn. Number 0 is the start. */
export const Checkpoint = z.object({
  number: z.number(),
  /** The title is the start of the turn's request. */
  title: z.string(),
  /** Messages and actions up to this position belong to the checkpoint. */
  position: z.number(),
  createdAt: z.number(),
  /** The task was rewound to before this checkpoint, so rewinding to it goes forward again. */
  rewound: z.boolean(),
});
export type Checkpoint = z.infer<typeof Checkpoint>;

/** A survey says which parts of a folder would go into a copy. */
export const SurveyResult = z.object({
  /** This is the real path, with links resolved. */
  path: z.string(),
  files: z.number(),
  bytes: z.number(),
  /** A withheld folder is listed in place of its contents. With `partial`, `bytes` is only a lower bound. */
  withheld: z.array(
    z.object({
      path: z.string(),
      folder: z.boolean(),
      reason: z.string(),
      /** The path is withheld as a likely secret, because of its name or its contents. */
      secret: z.boolean(),
      /** The first secret in the contents is on this line, counted from 1. */
      line: z.number().nullable(),
      bytes: z.number(),
      partial: z.boolean(),
      /** An override can let the path in. */
      overridable: z.boolean(),
    }),
  ),
  /** This counts the withheld paths that are not listed. */
  more: z.number(),
  /**
   * These secrets are in git's history: in an earlier version of a file or, without `path`, in a commit or tag message.
   */
  history: z.array(
    z.object({
      path: z.string().nullable(),
      commit: z.string().nullable(),
      reason: z.string(),
      line: z.number().nullable(),
    }),
  ),
  /** The warnings describe problems with the folder's ignore files or repository, and their consequences. */
  warnings: z.array(z.string()),
  overrides: z.array(z.object({ path: z.string(), choice: z.enum(['include', 'exclude']) })),
});
export type SurveyResult = z.infer<typeof SurveyResult>;

/**
 * All sizes are in bytes. The quota limits `history` (undo data, checkpoints and the trash), and never `pending`
 * changes.
 */
export const StorageUsage = z.object({ quota: z.number(), history: z.number(), pending: z.number() });
export type StorageUsage = z.infer<typeof StorageUsage>;
