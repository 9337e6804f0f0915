import * as z from 'zod';
import { accepts, type Empty, OfTask } from './define-method.ts';
import { Id } from './task.ts';

/** One message of the protocol carries at most this many bytes of a file. */
export const FILE_PART_BYTES = 1024 * 1024;

export interface FilePart {
  data: string;
  size: number;
  hash: string;
}

export type ReadFilePart = (offset: number) => Promise<FilePart>;

/**
 * A task file passes between the user and the agent outside any folder. It is an attachment or a result that the agent
 * offers.
 */
export interface TaskFile {
  id: string;
  /** The owner is the user's message that the file came with, or the action that offered it. */
  owner: string;
  from: 'user' | 'agent';
  name: string;
  size: number;
}

export const taskFileMethods = {
  /**
   * Starts an attachment. Once it is complete, `task/send` can name it. An attachment that is never sent is deleted.
   */
  'file/create': accepts(OfTask.extend({ name: z.string().max(4096), size: z.int().min(0) })).returns<{ id: string }>(),
  /** Appends the next part, in base64. */
  'file/write': accepts(OfTask.extend({ id: Id, data: z.base64().max(FILE_PART_BYTES * 2) })).returns<Empty>(),
  'file/list': accepts(OfTask).returns<TaskFile[]>(),
  /** Returns one part, in base64. */
  'file/read': accepts(OfTask.extend({ id: Id, offset: z.int().min(0) })).returns<FilePart>(),
  /** Records that the user has saved the file, so that removing its task loses nothing. */
  'file/saved': accepts(OfTask.extend({ id: Id })).returns<Empty>(),
  /** Returns the pictures that the model was shown with a message or an action, as data URLs. */
  'picture/list': accepts(z.object({ owner: Id })).returns<string[]>(),
};
