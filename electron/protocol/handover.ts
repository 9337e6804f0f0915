import * as z from 'zod';
import { method, None, OfTask } from './method.ts';
import { Id } from './task.ts';

/** The most bytes of a file in one message of the protocol. */
export const PART = 1024 * 1024;

export type ReadPart = (offset: number) => Promise<{ data: string; size: number; hash: string }>;

/** A file that passes between the user and the agent outside any folder: an attachment, or one that the agent offers. */
export const Handover = z.object({
  id: Id,
  /** The user's message that it came with, or the action that offered it. */
  owner: Id,
  from: z.enum(['user', 'agent']),
  name: z.string(),
  size: z.number(),
});
export type Handover = z.infer<typeof Handover>;

export const handoverMethods = {
  /** Begins an attachment. Once it is whole, `task/send` can name it. One that is never sent is dropped. */
  'file/create': method(OfTask.extend({ name: z.string().max(4096), size: z.int().min(0) }), z.object({ id: Id })),
  /** Adds the next part, in base64. */
  'file/write': method(OfTask.extend({ id: Id, data: z.base64().max(PART * 2) }), None),
  'file/list': method(OfTask, z.array(Handover)),
  /** One part, in base64. */
  'file/read': method(
    OfTask.extend({ id: Id, offset: z.int().min(0) }),
    z.object({ data: z.string(), size: z.number(), hash: z.string() }),
  ),
  /** Says that it has been written to a disk, so that removing its task loses nothing. */
  'file/saved': method(OfTask.extend({ id: Id }), None),
  /** What the model was shown with a message or an action, as data addresses. */
  'picture/list': method(z.object({ owner: Id }), z.array(z.string())),
};
