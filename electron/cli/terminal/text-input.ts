import { createReadStream } from 'node:fs';
import { Failure, getErrorMessage } from '../../protocol/failure.ts';
import { formatBytes } from '../../protocol/format.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { resolveUserPath } from '../arguments.ts';

/** Reads UTF-8 text from a file or, for "-", from standard input. */
export async function readTextFile(file: string): Promise<string> {
  const parts: Buffer[] = [];
  let size = 0;
  try {
    for await (const part of file === '-' ? process.stdin : createReadStream(resolveUserPath(file))) {
      parts.push(part);
      size += part.length;
      if (size > LIMITS.prompt) throw new Error(`it is larger than ${formatBytes(LIMITS.prompt)}`);
    }
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(parts));
  } catch (error) {
    throw new Failure('usage', `The text could not be read: ${getErrorMessage(error)}.`);
  }
}

/** Returns the text that was given either as an argument or with --file. */
export function getGivenText(text: string | undefined, file: string | undefined): Promise<string> {
  if (text !== undefined && file === undefined) return Promise.resolve(text);
  if (text === undefined && file !== undefined) return readTextFile(file);
  throw new Failure('usage', 'Give either the text or --file.');
}
