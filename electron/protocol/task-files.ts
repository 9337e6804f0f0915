import * as z from 'zod';
import { defineMethod, Empty, OfTask } from './define-method.ts';
import { Id } from './task.ts';

/** One message of the protocol carries at most this many bytes of a file. */
export const FILE_PART_BYTES = 1024 * 1024;

export type ReadFilePart = (offset: number) => Promise<{ data: string; size: number; hash: string }>;

/**
 * A task file passes between the user and the agent outside any folder. It is an attachment or a result that the agent
 * offers.
 */
export const TaskFile = z.object({
  id: Id,
  /** The owner is the user's message that the file came with, or the action that offered it. */
  owner: Id,
  from: z.enum(['user', 'agent']),
  name: z.string(),
  size: z.number(),
});
export type TaskFile = z.infer<typeof TaskFile>;

export const taskFileMethods = {
  /**
   * Starts an attachment. Once it is complete, `task/send` can name it. An attachment that is never sent is deleted.
   */
  'file/create': defineMethod(
    OfTask.extend({ name: z.string().max(4096), size: z.int().min(0) }),
    z.object({ id: Id }),
  ),
  /** Appends the next part, in base64. */
  'file/write': defineMethod(OfTask.extend({ id: Id, data: z.base64().max(FILE_PART_BYTES * 2) }), Empty),
  'file/list': defineMethod(OfTask, z.array(TaskFile)),
  /** Returns one part, in base64. */
  'file/read': defineMethod(
    OfTask.extend({ id: Id, offset: z.int().min(0) }),
    z.object({ data: z.string(), size: z.number(), hash: z.string() }),
  ),
  /** Records that the user has saved the file, so that removing its task loses nothing. */
  'file/saved': defineMethod(OfTask.extend({ id: Id }), Empty),
  /** Returns the pictures that the model was shown with a message or an action, as data URLs. */
  'picture/list': defineMethod(z.object({ owner: Id }), z.array(z.string())),
};
