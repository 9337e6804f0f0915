import { statSync } from 'node:fs';
import { readFileStart } from '../../../base/files.ts';

/** A model's metadata comes before its vocabulary and weights, so the start of the file is enough. */
const HEAD_BYTES = 256 * 1024;
/** The end of the key `ARCHITECTURE.context_length`, followed by the type tag of a 32-bit number. */
const CONTEXT_KEY = '.context_length\x04\0\0\0';

/** Returns null unless this is a GGUF file. `context` is the context size that the model was trained for, if stated. */
export function readGguf(path: string): { context: number | null } | null {
  if (!statSync(path).isFile()) return null;
  const head = readFileStart(path, HEAD_BYTES);
  if (head.toString('latin1', 0, 4) !== 'GGUF') return null;
  const at = head.subarray(0, -4).indexOf(CONTEXT_KEY);
  return { context: (at >= 0 && head.readUInt32LE(at + CONTEXT_KEY.length)) || null };
}
