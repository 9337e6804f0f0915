import * as z from 'zod';
import { Repository } from './git.ts';
import { DocumentKind } from './review.ts';

export const ChangeKind = z.enum(['added', 'modified', 'deleted', 'renamed']);
export type ChangeKind = z.infer<typeof ChangeKind>;

export const Change = z.object({
  folder: z.string(),
  /** Relative to the folder, with `/` between its parts. */
  path: z.string(),
  /** How the other methods name this path: `path`, or `<folder>/<path>` when the task has several folders. */
  name: z.string(),
  kind: ChangeKind,
  /** For a rename: the old `path`. */
  from: z.string().optional(),
  type: z.enum(['file', 'link', 'folder']),
  /** Another whenever either side of this change is. */
  version: z.string(),
  /** The real folder changed here too. Nothing moves until one side is kept. */
  conflict: z.boolean(),
  /** A rewind made this change, and applying it takes back work that is in the real folder. */
  rewound: z.boolean(),
  /** Its path has been kept out since. The sandbox no longer has it, and it is applied only by hand. */
  withheld: z.boolean(),
  /** Changes with the same group, such as a database and its journal or the ends of a move, are only decided together. */
  group: z.string(),
  /** Why this path needs an explicit yes in every mode. */
  caution: z.string().nullable(),
  /** Why this path can never be applied: the floor or a deny rule. */
  blocked: z.string().nullable(),
});
export type Change = z.infer<typeof Change>;

/** The name that a renamed file had. Where a task has several folders, a name begins with its folder's, and `from` does not. */
export function oldNameOf({ name, path, from }: Change): string | null {
  return from === undefined ? null : name.slice(0, -path.length) + from;
}

export const Held = z.object({ path: z.string(), reason: z.string() });
export type Held = z.infer<typeof Held>;

export const Review = z.object({
  /** Covers each change's path and both its versions. */
  fingerprint: z.string(),
  changes: z.array(Change),
  /** Made in the sandbox, and not brought back: ignored paths, for instance. */
  left: z.array(Held),
  /** In the real folders, and unreadable or not downloaded, so missing from the copy. */
  unavailable: z.array(Held),
  /** Why the listing may be out of date, such as a folder that has gone away. */
  problem: z.string().nullable(),
  /** The sandbox may hold changes that are not listed. `problem` says why. */
  incomplete: z.boolean(),
  repositories: z.array(Repository),
  /** How many changes the latest remaining apply wrote; 0 when there is nothing to undo. */
  undoable: z.number(),
});
export type Review = z.infer<typeof Review>;

export const FileDiff = z.object({
  name: z.string(),
  /** That of its change. */
  version: z.string(),
  /** Unified diff hunks, from the real folder's version to the task's. Empty when there is no text to compare. */
  hunks: z.string(),
  /** What the hunks cannot show: a mode, a link, a binary or very large file. */
  notes: z.array(z.string()),
  /** What `changes/compare` would read it as. */
  document: DocumentKind.nullable(),
  /** Its hunks can be applied or discarded one by one. */
  divisible: z.boolean(),
  /** For a conflict: the hunks that a clean merge would make to the real folder's version. Null when there is none. */
  merge: z.string().nullable(),
});
export type FileDiff = z.infer<typeof FileDiff>;

export const ApplyResult = z.object({ applied: z.array(z.string()), held: z.array(Held) });
export type ApplyResult = z.infer<typeof ApplyResult>;

const AppliedFile = z.object({ name: z.string(), kind: ChangeKind, from: z.string().optional(), undone: z.boolean() });
export type AppliedFile = z.infer<typeof AppliedFile>;

/** An apply in a task's history. */
export const Apply = z.object({
  number: z.number(),
  createdAt: z.number(),
  state: z.enum(['applied', 'partly undone', 'undone']),
  files: z.array(AppliedFile),
});
export type Apply = z.infer<typeof Apply>;

/** The arguments of an action of the kind `apply`. `base` and `next` name each version by type, mode and hash. */
export const ApplyArguments = z.object({
  changes: z.array(
    z.object({ name: z.string(), kind: ChangeKind, base: z.string().nullable(), next: z.string().nullable() }),
  ),
});
export type ApplyArguments = z.infer<typeof ApplyArguments>;

/** The state of a task's copy and chat at the end of a turn. Number 0 is the start. */
export const Checkpoint = z.object({
  number: z.number(),
  /** The start of the turn's request. */
  title: z.string(),
  /** Messages and actions up to this position belong to it. */
  position: z.number(),
  createdAt: z.number(),
  /** A rewind has left it behind. Rewinding to it goes forward again. */
  rewound: z.boolean(),
});
export type Checkpoint = z.infer<typeof Checkpoint>;

/** What of a folder would go into a copy. */
export const Survey = z.object({
  /** The real path. */
  path: z.string(),
  files: z.number(),
  bytes: z.number(),
  /** A withheld folder stands for all that it holds. With `partial`, its size is only a lower bound. */
  withheld: z.array(
    z.object({
      path: z.string(),
      folder: z.boolean(),
      reason: z.string(),
      /** It is withheld as a likely secret, for its name or its contents. */
      secret: z.boolean(),
      /** Where the first secret in its contents is, counted from 1. */
      line: z.number().nullable(),
      bytes: z.number(),
      partial: z.boolean(),
      /** An override can let it in. */
      overridable: z.boolean(),
    }),
  ),
  /** How many more are withheld than are listed. */
  more: z.number(),
  /** Secrets in git's history: in earlier versions of a file, or without `path` in the message of a commit or a tag. */
  history: z.array(
    z.object({
      path: z.string().nullable(),
      commit: z.string().nullable(),
      reason: z.string(),
      line: z.number().nullable(),
    }),
  ),
  /** What is wrong with the folder's ignore files or its repository, and what follows from that. */
  warnings: z.array(z.string()),
  overrides: z.array(z.object({ path: z.string(), choice: z.enum(['include', 'exclude']) })),
});
export type Survey = z.infer<typeof Survey>;

/** Bytes in the store. The quota limits `history` (undo data, checkpoints and the trash), never changes that wait for review. */
export const Storage = z.object({ quota: z.number(), history: z.number(), pending: z.number() });
export type Storage = z.infer<typeof Storage>;
