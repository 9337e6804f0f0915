import * as z from 'zod';
import { Id } from './task.ts';

export const Empty = z.object({});
export const OfTask = z.object({ task: Id });
export const Text = z.string().max(8192);

export function defineMethod<P extends z.ZodType, R extends z.ZodType>(params: P, result: R): { params: P; result: R } {
  return { params, result };
}
