import * as z from 'zod';
import { method, None, OfTask } from './method.ts';
import { Id } from './task.ts';

/** One message of the protocol carries at most this many bytes of a file. */
export const PART = 1024 * 1024;

export type ReadPart = (offset: number) => Promise<{ data: string; size: number; hash: string }>;

/**
 * A task file passes between the user and the agent outside any folder. It is an attachment or a result that the agent
 * offers.
 */
export const Handover = z.object({
  id: Id,
  /** The owner is the user's message that the file came with, or the action that offered it. */
  owner: Id,
  from: z.enum(['user', 'agent']),
  name: z.string(),
  size: z.number(),
});
export type Handover = z.infer<typeof Handover>;

export const handoverMethods = {
  /**
   * Starts an attachment. Once it is complete, `task/send` can name it. An attachment that is never sent is deleted.
   */
  'file/create': method(OfTask.extend({ name: z.string().max(4096), size: z.int().min(0) }), z.object({ id: Id })),
  /** Appends the next part, in base64. */
  'file/write': method(OfTask.extend({ id: Id, data: z.base64().max(PART * 2) }), None),
  'file/list': method(OfTask, z.array(Handover)),
  /** Returns one part, in base64. */
  'file/read': method(
    OfTask.extend({ id: Id, offset: z.int().min(0) }),
    z.object({ data: z.string(), size: z.number(), hash: z.string() }),
  ),
  /** Records that the user has saved the file, so that removing its task loses nothing. */
  'file/saved': method(OfTask.extend({ id: Id }), None),
  /** Returns the pictures that the model was shown with a message or an action, as data URLs. */
  'picture/list': method(z.object({ owner: Id }), z.array(z.string())),
};
