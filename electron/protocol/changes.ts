import * as z from 'zod';
import type { DocumentKind } from './document-diff.ts';
import type { Repository } from './git.ts';
import { escapeLine } from './text/hidden-characters.ts';

export const ChangeKind = z.enum(['added', 'modified', 'deleted', 'renamed']);
export type ChangeKind = z.infer<typeof ChangeKind>;

export interface Change {
  folder: string;
  /** The path is relative to the folder, and uses `/` as its separator. */
  path: string;
  /** Other methods identify the change by this name: `path`, or `<folder>/<path>` when the task has several folders. */
  name: string;
  kind: ChangeKind;
  /** A rename has its old `path` here. */
  from?: string;
  /**
   * A move that is no plain rename is two changes, as when it has a conflict, replaces a file or leaves its folder. Each
   * end has the `name` of the other in one of these.
   */
  movedFrom?: string;
  movedTo?: string;
  type: 'file' | 'link' | 'folder';
  /** The version changes whenever either side of the change does. */
  version: string;
  /** The real folder changed at this path too. Nothing is applied until the user keeps one side. */
  conflict: boolean;
  /** A rewind made this change, so applying it removes work that is in the real folder. */
  rewound: boolean;
  /**
   * The path became withheld after the change was made. The sandbox no longer has it, and only the user can apply it.
   */
  withheld: boolean;
  /** Changes in one group, such as a database and its journal or both ends of a move, are only decided together. */
  group: string;
  /** This says why the change needs an explicit yes in every mode. */
  caution: string | null;
  /** This says why the change can never be applied: the floor or a deny rule forbids it. */
  blocked: string | null;
}

/**
 * Returns the `name` that a renamed file had. Unlike `from`, a name starts with its folder's when a task has several.
 */
export function getOldName({ name, path, from }: Change): string | null {
  return from === undefined ? null : name.slice(0, -path.length) + from;
}

/** An operation left this path alone, for the reason given. */
export interface HeldPath {
  path: string;
  reason: string;
}

export interface Review {
  /** The fingerprint covers each change's path and both of its versions. */
  fingerprint: string;
  changes: Change[];
  /** These paths, such as ignored ones, were made in the sandbox and stay there. */
  left: HeldPath[];
  /** These paths of the real folders are unreadable or not downloaded, so the copy lacks them. */
  unavailable: HeldPath[];
  /** This says why the list may be out of date, for example that a folder is missing. */
  problem: string | null;
  /** The sandbox may hold changes that are not listed. `problem` says why. */
  incomplete: boolean;
  repositories: Repository[];
  /** This counts the changes that the latest remaining apply wrote. It is 0 when there is nothing to undo. */
  undoable: number;
}

export interface FileDiff {
  name: string;
  /** This is the `version` of the change. */
  version: string;
  /** The unified diff hunks lead from the real folder's version to the task's. They are empty if there is no text. */
  hunks: string;
  /** The notes describe what hunks cannot show: a mode, a link, a binary or a very large file. */
  notes: string[];
  /** `changes/compare` would read the file as this kind of document. */
  document: DocumentKind | null;
  /** The hunks can be applied or discarded one by one. */
  divisible: boolean;
  /**
   * A clean merge of a conflict would make these hunks to the real folder's version. It is null if there is no clean
   * merge.
   */
  merge: string | null;
}

export interface ApplyResult {
  applied: string[];
  held: HeldPath[];
}

export interface AppliedFile {
  name: string;
  kind: ChangeKind;
  from?: string;
  undone: boolean;
}

/** A task's history has one of these for each apply. */
export interface ApplyRecord {
  number: number;
  createdAt: number;
  state: 'applied' | 'partly undone' | 'undone';
  files: AppliedFile[];
}

/**
 * An action of the kind `apply` has these arguments, with one entry for each change. `base` and `next` identify a version
 * by type, mode and hash. A rename has its old name in `from`, and the version that was there in `base`.
 */
export const ApplyArguments = z.object({
  changes: z.array(
    z.object({
      name: z.string(),
      kind: ChangeKind,
      from: z.string().optional(),
      base: z.string().nullable(),
      next: z.string().nullable(),
    }),
  ),
});
export type ApplyArguments = z.infer<typeof ApplyArguments>;

export function getApplyChanges(action: { arguments: Record<string, unknown> }): ApplyArguments['changes'] {
  return ApplyArguments.safeParse(action.arguments).data?.changes ?? [];
}

/** Writes one change of an apply as a line of plain text, such as "renamed  a.txt -> b.txt". */
export function formatChangeLine({ kind, name, from }: ApplyArguments['changes'][number]): string {
  return `${kind.padEnd(9)}${escapeLine(from === undefined ? name : `${from} -> ${name}`)}`;
}

/** A checkpoint is the state of a task's copy and chat at the end of a turn. Number 0 is the start. */
export interface Checkpoint {
  number: number;
  /** The title is the start of the turn's request. */
  title: string;
  /** Messages and actions up to this position belong to the checkpoint. */
  position: number;
  createdAt: number;
  /** The task was rewound to before this checkpoint, so rewinding to it goes forward again. */
  rewound: boolean;
}

/** A survey says which parts of a folder would go into a copy. */
export interface SurveyResult {
  /** This is the real path, with links resolved. */
  path: string;
  files: number;
  bytes: number;
  /** A withheld folder is listed in place of its contents. With `partial`, `bytes` is only a lower bound. */
  withheld: {
    path: string;
    folder: boolean;
    reason: string;
    /** The path is withheld as a likely secret, because of its name or its contents. */
    secret: boolean;
    /** The first secret in the contents is on this line, counted from 1. */
    line: number | null;
    bytes: number;
    partial: boolean;
    /** An override can let the path in. */
    overridable: boolean;
  }[];
  /** This counts the withheld paths that are not listed. */
  more: number;
  /**
   * These secrets are in git's history: in an earlier version of a file or, without `path`, in a commit or tag message.
   */
  history: {
    path: string | null;
    commit: string | null;
    reason: string;
    line: number | null;
  }[];
  /** The warnings describe problems with the folder's ignore files or repository, and their consequences. */
  warnings: string[];
  overrides: { path: string; choice: 'include' | 'exclude' }[];
}

/**
 * All sizes are in bytes. The quota limits `history` (undo data, checkpoints and the trash), and never `pending`
 * changes.
 */
export interface StorageUsage {
  quota: number;
  history: number;
  pending: number;
}
