import { z } from 'zod';

export const ChangeKind = z.enum(['added', 'modified', 'deleted']);
export type ChangeKind = z.infer<typeof ChangeKind>;

export const Change = z.object({
  folder: z.string(),
  /** Relative to the folder, with `/` between its parts. */
  path: z.string(),
  /** How the other methods name this path: `path`, or `<folder>/<path>` when the task has several folders. */
  name: z.string(),
  kind: ChangeKind,
  type: z.enum(['file', 'link', 'folder']),
  /** The real folder changed here too. Nothing moves until one side is kept. */
  conflict: z.boolean(),
  /** Why this path needs an explicit yes in every mode. */
  caution: z.string().nullable(),
  /** Why this path can never be applied: the floor or a deny rule. */
  blocked: z.string().nullable(),
});
export type Change = z.infer<typeof Change>;

export const Held = z.object({ path: z.string(), reason: z.string() });
export type Held = z.infer<typeof Held>;

export const Review = z.object({
  /** Covers each change's path and both its versions. */
  fingerprint: z.string(),
  changes: z.array(Change),
  /** Made in the sandbox, and not brought back: ignored paths, for instance. */
  left: z.array(Held),
  /** How many paths the latest remaining apply wrote; 0 when there is nothing to undo. */
  undoable: z.number(),
});
export type Review = z.infer<typeof Review>;

export const FileDiff = z.object({
  name: z.string(),
  /** Unified diff hunks, from the real folder's version to the task's. Empty when there is no text to compare. */
  hunks: z.string(),
  /** What the hunks cannot show: a mode, a link, a binary or very large file. */
  notes: z.array(z.string()),
});
export type FileDiff = z.infer<typeof FileDiff>;

export const ApplyResult = z.object({ applied: z.array(z.string()), held: z.array(Held) });
export type ApplyResult = z.infer<typeof ApplyResult>;

/** The arguments of an action of the kind `apply`. `base` and `next` name each version by type, mode and hash. */
export const ApplyArguments = z.object({
  changes: z.array(
    z.object({ name: z.string(), kind: ChangeKind, base: z.string().nullable(), next: z.string().nullable() }),
  ),
});
export type ApplyArguments = z.infer<typeof ApplyArguments>;
