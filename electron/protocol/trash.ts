import * as z from 'zod';
import { HeldPath } from './changes.ts';
import { defineMethod } from './define-method.ts';
import { Id } from './task.ts';

/** The trash keeps an entry this long, if the quota allows. */
export const TRASH_DAYS = 30;

export const TRASH_FULL_WARNING = 'The storage quota has no room for all of it, so the trash may not bring it back.';

export const TrashKind = z.enum(['rewind', 'discard', 'conflict', 'folder', 'task']);
export type TrashKind = z.infer<typeof TrashKind>;

export const TrashEntry = z.object({
  id: Id,
  task: Id,
  taskTitle: z.string(),
  kind: TrashKind,
  /** The title describes, for people, what was removed. */
  title: z.string(),
  createdAt: z.number(),
  expiresAt: z.number(),
});
export type TrashEntry = z.infer<typeof TrashEntry>;

const TrashRestoreResult = z.object({
  task: Id,
  kind: TrashKind,
  restored: z.array(z.string()),
  held: z.array(HeldPath),
});
export type TrashRestoreResult = z.infer<typeof TrashRestoreResult>;

export const trashMethods = {
  /** Lists the entries, newest first. */
  'trash/list': defineMethod(z.object({ task: Id.optional() }), z.array(TrashEntry)),
  /**
   * `id` is that of an entry or of a removed task. No real folder changes, and whatever the restore replaces goes to
   * the trash.
   */
  'trash/restore': defineMethod(z.object({ id: Id }), TrashRestoreResult),
  /**
   * Permanently deletes the given entries or tasks' entries, or without `ids` all. Fails with `changes_would_be_lost`
   * without `yes`.
   */
  'trash/empty': defineMethod(
    z.object({ ids: z.array(Id).optional(), yes: z.boolean().optional() }),
    z.object({ deleted: z.array(Id) }),
  ),
  /** Returns what the user should know about the data folder, such as that its database was replaced. */
  'storage/warning': defineMethod(
    z.object({ dismiss: z.boolean().optional() }),
    z.object({ warning: z.string().nullable() }),
  ),
};
