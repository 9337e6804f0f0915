import * as z from 'zod';
import { Id } from './task.ts';

export const Empty = z.object({});
export type Empty = z.infer<typeof Empty>;
export const OfTask = z.object({ task: Id });
export const OfOptionalTask = OfTask.partial();
export const Flag = z.boolean().optional();
export const Text = z.string().max(8192);

interface Method<P, R> {
  params: P;
  /** This field only carries the type of the result, and is never set. */
  result?: R;
}

/**
 * Defines a method, as in `accepts(OfTask).returns<Task>()`. The engine checks a client's parameters against the
 * schema. Clients trust the engine, so a result needs only a type.
 */
export function accepts<P extends z.ZodType>(params: P): { returns<R>(): Method<P, R> } {
  return { returns: () => ({ params }) };
}
