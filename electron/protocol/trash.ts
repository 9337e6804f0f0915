import * as z from 'zod';
import { Held } from './changes.ts';
import { method } from './method.ts';
import { Id } from './task.ts';

/** The trash keeps an entry this long, if the quota allows. */
export const TRASH_DAYS = 30;

export const NO_ROOM_IN_TRASH = 'The storage quota has no room for all of it, so the trash may not bring it back.';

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

const Restored = z.object({ task: Id, kind: TrashKind, restored: z.array(z.string()), held: z.array(Held) });
export type Restored = z.infer<typeof Restored>;

export const trashMethods = {
  /** Lists the entries, newest first. */
  'trash/list': method(z.object({ task: Id.optional() }), z.array(TrashEntry)),
  /**
   * `id` is that of an entry or of a removed task. No real folder changes, and whatever the restore replaces goes to
   * the trash.
   */
  'trash/restore': method(z.object({ id: Id }), Restored),
  /**
   * Permanently deletes the given entries or tasks' entries, or without `ids` all. Fails with `changes_would_be_lost`
   * without `yes`.
   */
  'trash/empty': method(
    z.object({ ids: z.array(Id).optional(), yes: z.boolean().optional() }),
    z.object({ deleted: z.array(Id) }),
  ),
  /** Returns what the user should know about the data folder, such as that its database was replaced. */
  'storage/warning': method(
    z.object({ dismiss: z.boolean().optional() }),
    z.object({ warning: z.string().nullable() }),
  ),
};
