import { revList, streamLines } from '../host/objects.ts';
import { type GitLocation, gitStream } from '../host/run.ts';

/** A version of a file that a commit introduced. */
export interface PastVersion {
  id: string;
  path: string;
  commit: string;
  /** The path was new in that commit. */
  isAdded: boolean;
}

/**
 * Matches a raw diff line: a colon and a mode for each parent, the new mode, the ids in that order, and a letter for
 * each parent.
 */
const RAW_CHANGE = /^:+(?:\d+ )*(\d{6}) (?:\w{40,} )*(\w{40,}) ([A-Z]+)$/;

/**
 * Lists every version of every file in a range of commits, each commit before its parents. It reads no file's contents.
 */
export async function listPastVersions(
  place: GitLocation,
  range: readonly string[],
  signal?: AbortSignal,
): Promise<PastVersion[]> {
  const commits = await Array.fromAsync(revList(place, ['--topo-order'], range, signal));
  const input = [commits.map((id) => `${id}\n`).join('')];
  const diff = ['--no-replace-objects', 'diff-tree', '--stdin', '--root', '-r', '-c', '-z', '--raw', '--no-renames'];
  const versions: PastVersion[] = [];
  let commit = '';
  let change: RegExpExecArray | null = null;
  for await (const field of streamLines(gitStream(place, diff, { input, signal }), '\0')) {
    if (change) {
      const [, mode = '', id = '', letters = ''] = change;
      if (/^1[02]0/.test(mode)) versions.push({ id, path: field, commit, isAdded: letters.includes('A') });
      change = null;
    } else {
      change = RAW_CHANGE.exec(field);
      if (!change) commit = field.trim();
    }
  }
  return versions;
}
