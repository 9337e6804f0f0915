import { BufferedReader } from '../../../base/buffered-reader.ts';
import { decodePath, encodePath } from '../../state/paths.ts';
import { type GitLocation, git, gitBytes, gitFields, gitStream, tryGit } from './run.ts';

export interface GitObject {
  id: string;
  type: string;
  size: number;
  /** Any chunks that are still unread when the next object is requested are skipped. */
  chunks: AsyncIterable<Buffer>;
}

export async function* streamLines(chunks: AsyncIterable<Buffer>, terminator = '\n'): AsyncGenerator<string> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const data = Buffer.concat([rest, chunk]);
    const end = data.lastIndexOf(terminator) + 1;
    yield* decodePath(data.subarray(0, end)).split(terminator).slice(0, -1);
    rest = data.subarray(end);
  }
}

/**
 * Yields the lines of `git rev-list`. Revisions go through stdin, since there can be very many. Missing ones are
 * skipped.
 */
export function revList(
  place: GitLocation,
  options: readonly string[],
  revisions: readonly string[],
  signal?: AbortSignal,
): AsyncGenerator<string> {
  const command = ['--no-replace-objects', 'rev-list', '--ignore-missing', ...options, '--stdin'];
  const input = revisions.flatMap((revision) => (revision && revision !== '^' ? `${revision}\n` : []));
  return streamLines(gitStream(place, command, { input: [input.join('')], signal }));
}

/** Whether a commit is one of `tips`, or an ancestor of one. */
export async function isReachable(place: GitLocation, commit: string, tips: readonly string[]): Promise<boolean> {
  if (tips.includes(commit)) return true;
  if ((await findExistingObjects(place, [commit])).size === 0) return false;
  const beyond = revList(place, ['--max-count=1'], [commit, ...tips.map((tip) => `^${tip}`)]);
  return (await Array.fromAsync(beyond)).length === 0;
}

/** Whether a branch or a tag contains a commit, so that git keeps it. */
export async function isOnSomeRef(place: GitLocation, commit: string): Promise<boolean> {
  return (await tryGit(place, 'rev-list', '--max-count=1', commit, '--not', '--all')) === '';
}

/** Returns those of these objects that git has. */
export async function findExistingObjects(
  place: GitLocation,
  ids: readonly string[],
  signal?: AbortSignal,
): Promise<Set<string>> {
  if (ids.length === 0) return new Set();
  const options = { input: [`${ids.join('\n')}\n`], signal };
  const found = new Set((await git(place, ['cat-file', '--batch-check=%(objectname)'], options)).split('\n'));
  return new Set(ids.filter((id) => found.has(id)));
}

/**
 * Yields the objects of a range of commits, each with the first path that it was found at. A commit's path is empty.
 */
export async function* listObjects(
  place: GitLocation,
  range: readonly string[],
  { onlyBlobs, signal }: { onlyBlobs?: boolean; signal?: AbortSignal } = {},
): AsyncGenerator<ObjectAtPath> {
  const options = ['--objects', '--missing=allow-any', ...(onlyBlobs ? ['--filter=object:type=blob'] : [])];
  for await (const line of revList(place, options, range, signal)) {
    const [id = ''] = line.split(' ', 1);
    yield { id, path: line.slice(id.length + 1) };
  }
}

/** What a tree or an index has at a path. */
export interface GitEntry {
  mode: string;
  id: string;
}

/** The files of a tree, by path. */
export type TreeEntries = ReadonlyMap<string, GitEntry>;

/** What a commit changes, by path in the sandbox's repository. Null deletes the path. */
export type TreeChanges = ReadonlyMap<string, GitEntry | null>;

export interface ObjectAtPath {
  id: string;
  path: string;
}

export const GITLINK = '160000';
export const EXECUTABLE = '100755';

/**
 * Reads the files, links and submodules of a commit, by their paths below `prefix`, such as `apps/web/`. The commit ''
 * has none.
 */
export async function readTreeEntries(place: GitLocation, commit: string, prefix = ''): Promise<Map<string, GitEntry>> {
  const command = ['--literal-pathspecs', 'ls-tree', '-r', '-z', '--full-tree', commit, ...(prefix ? [prefix] : [])];
  return new Map(
    (commit ? await gitFields(place, command) : []).map((field) => {
      const [, mode = '', id = '', path = ''] = /^(\d+) \w+ (\w+)\t(.*)$/s.exec(field) ?? [];
      return [path.slice(prefix.length), { mode, id }];
    }),
  );
}

export function isSameEntry(a: GitEntry | null | undefined, b: GitEntry | null | undefined): boolean {
  return a?.id === b?.id && a?.mode === b?.mode;
}

/**
 * The time of the last change to a path in a commit's history, in milliseconds. It is 0 when the path never changed.
 */
export async function lastChangeTime(place: GitLocation, commit: string, path: string): Promise<number> {
  const command = ['--literal-pathspecs', 'rev-list', '--max-count=1', '--timestamp', '--stdin'];
  const found = commit && (await git(place, command, { input: [encodePath(`${commit}\n--\n${path}\n`)] }));
  return Number(found.split(' ', 1)[0]) * 1000;
}

/** Returns null when git does not have the blob. */
export async function readBlob(place: GitLocation, id: string): Promise<Buffer | null> {
  return gitBytes(place, ['cat-file', 'blob', id]).catch(() => null);
}

/** Streams the contents of many objects from one git process. */
export async function* readObjects(
  place: GitLocation,
  ids: readonly string[],
  signal?: AbortSignal,
): AsyncGenerator<GitObject> {
  if (ids.length === 0) return;
  const input = [`${ids.join('\n')}\n`];
  const output = gitStream(place, ['--no-replace-objects', 'cat-file', '--batch', '--buffer'], { input, signal });
  const reader = new BufferedReader(output);
  let unread = 0;

  async function* body(): AsyncGenerator<Buffer> {
    for await (const chunk of reader.stream(unread)) {
      unread -= chunk.length;
      yield chunk;
    }
  }

  try {
    for (;;) {
      const header = await reader.takeLine(Infinity);
      if (!header) return;
      const [id = '', type = '', size] = header.toString('latin1').trimEnd().split(' ');
      if (size === undefined) continue;
      unread = Number(size);
      yield { id, type, size: unread, chunks: body() };
      // What the caller has left unread is skipped, with the line break that follows the contents.
      for await (const _ of reader.stream(unread + 1));
    }
  } finally {
    await output.return(undefined);
  }
}
