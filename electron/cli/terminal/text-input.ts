import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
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

/** Opens a text in the user's editor, and passes the result to `save`. If that fails, the edited file is kept. */
export async function editText<T>(name: string, text: string, save: (edited: string) => Promise<T>): Promise<T> {
  const isWindows = process.platform === 'win32';
  const editor = process.env.VISUAL || process.env.EDITOR || (isWindows ? 'notepad' : 'vi');
  const folder = await mkdtemp(join(tmpdir(), 'guesthouse-'));
  const file = join(folder, name);
  await writeFile(file, text && `${text}\n`);
  try {
    // The variable may hold flags as well as a program, so a shell reads it. The path reaches that shell as a variable.
    const command = `${editor} ${isWindows ? '"%GUESTHOUSE_EDITED%"' : '"$GUESTHOUSE_EDITED"'}`;
    const env = { ...process.env, GUESTHOUSE_EDITED: file };
    const [status] = await once(spawn(command, { shell: true, stdio: 'inherit', env }), 'exit');
    if (status !== 0) throw new Failure('stopped', `The editor (${editor}) failed, so nothing was saved.`);
    const saved = await save(await readTextFile(file));
    await rm(folder, { recursive: true });
    return saved;
  } catch (error) {
    const code = error instanceof Failure ? error.code : 'internal';
    throw new Failure(code, `${getErrorMessage(error)} Your text is in ${file}.`);
  }
}
