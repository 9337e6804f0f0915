import type { z } from 'zod';

/** Returns null if the text is not JSON of this shape. */
export function parseJson<T>(text: string | Buffer, shape: z.ZodType<T>): T | null {
  try {
    return shape.parse(JSON.parse(text.toString()));
  } catch {
    return null;
  }
}

/** Whether a value is what JSON calls an object, which null and arrays are not. */
export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
