import { spawnSync } from 'node:child_process';
import { mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Failure } from '../../protocol/failure.ts';

/** Opens a text in the user's editor, and returns it as saved. As with git, the variable may hold arguments too. */
export function editText(text: string, fileName: string): string {
  const editor = process.env.VISUAL || process.env.EDITOR || (process.platform === 'win32' ? 'notepad' : 'vi');
  using folder = mkdtempDisposableSync(join(tmpdir(), 'guesthouse-'));
  const file = join(folder.path, fileName);
  writeFileSync(file, text);
  // The editor draws on standard error, since standard output may be reserved for JSON.
  const { status } = spawnSync(`${editor} "${file}"`, { shell: true, stdio: [0, 2, 2] });
  if (status !== 0) throw new Failure('stopped', `The editor (${editor}) failed, so nothing was done.`);
  return readFileSync(file, 'utf8');
}
