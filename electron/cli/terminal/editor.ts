import { spawnSync } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Failure, getErrorMessage } from '../../protocol/failure.ts';
import { readTextFile } from './text-input.ts';

/** Blocks until the editor closes, so that no prompt of ours reads its keys. */
function runEditor(file: string): void {
  const isWindows = process.platform === 'win32';
  const editor = process.env.VISUAL || process.env.EDITOR || (isWindows ? 'notepad' : 'vi');
  // The variable may hold flags as well as a program, so a shell reads it. The path reaches that shell as a variable.
  const command = `${editor} ${isWindows ? '"%GUESTHOUSE_EDITED%"' : '"$GUESTHOUSE_EDITED"'}`;
  const env = { ...process.env, GUESTHOUSE_EDITED: file };
  // The editor draws on standard error, since standard output may be reserved for JSON.
  const { status } = spawnSync(command, { shell: true, stdio: [0, 2, 2], env });
  if (status !== 0) throw new Failure('stopped', `The editor (${editor}) failed, so nothing was done.`);
}

/** Opens a text in the user's editor, and passes the result to `save`. If that fails, the edited file is kept. */
export async function editText<T>(name: string, text: string, save: (edited: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'guesthouse-'));
  const file = join(folder, name);
  await writeFile(file, text && `${text}\n`);
  try {
    runEditor(file);
    const saved = await save(await readTextFile(file));
    await rm(folder, { recursive: true, maxRetries: 4 });
    return saved;
  } catch (error) {
    const code = error instanceof Failure ? error.code : 'internal';
    throw new Failure(code, `${getErrorMessage(error)} Your text is in ${file}.`);
  }
}
