import * as z from 'zod';
import type { HeldPath } from './changes.ts';
import { accepts, Flag, OfOptionalTask } from './define-method.ts';
import { Id } from './task.ts';

/** The trash keeps an entry this long, if the quota allows. */
export const TRASH_DAYS = 30;

export const TRASH_FULL_WARNING = 'The storage quota has no room for all of it, so the trash may not bring it back.';

export type TrashKind = 'rewind' | 'discard' | 'conflict' | 'folder' | 'task';

export interface TrashEntry {
  id: string;
  task: string;
  taskTitle: string;
  kind: TrashKind;
  /** The title describes, for people, what was removed. */
  title: string;
  createdAt: number;
  expiresAt: number;
}

export interface TrashRestoreResult {
  task: string;
  kind: TrashKind;
  restored: string[];
  held: HeldPath[];
}

export const trashMethods = {
  /** Lists the entries, newest first. */
  'trash/list': accepts(OfOptionalTask).returns<TrashEntry[]>(),
  /**
   * `id` is that of an entry or of a removed task. No real folder changes, and whatever the restore replaces goes to
   * the trash.
   */
  'trash/restore': accepts(z.object({ id: Id, yes: Flag })).returns<TrashRestoreResult>(),
  /**
   * Permanently deletes the given entries or tasks' entries, or without `ids` all. Fails with `changes_would_be_lost`
   * without `yes`.
   */
  'trash/empty': accepts(z.object({ ids: z.array(Id).optional(), yes: Flag })).returns<{
    deleted: string[];
  }>(),
  /** Returns what the user should know about the data folder, such as that its database was replaced. */
  'storage/warning': accepts(z.object({ dismiss: Flag })).returns<{ warning: string | null }>(),
};
