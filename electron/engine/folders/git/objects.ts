import { fromBytes } from '../names.ts';
import { gitStream } from './host.ts';

export interface GitObject {
  id: string;
  type: string;
  size: number;
  /** Whatever of it is not read before the next object is asked for is passed over. */
  chunks: AsyncIterable<Buffer>;
}

export async function* linesOf(chunks: AsyncIterable<Buffer>, terminator = '\n'): AsyncGenerator<string> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const data = Buffer.concat([rest, chunk]);
    const end = data.lastIndexOf(terminator) + 1;
    yield* fromBytes(data.subarray(0, end)).split(terminator).slice(0, -1);
    rest = data.subarray(end);
  }
}

/** The objects of a range of commits, each with the first path that it was found at. A commit has none. */
export async function* listObjects(
  root: string,
  args: readonly string[],
  signal?: AbortSignal,
): AsyncGenerator<{ id: string; path: string }> {
  const command = ['--no-replace-objects', 'rev-list', '--objects', '--missing=allow-any', ...args, '--'];
  for await (const line of linesOf(gitStream(root, command, { signal }))) {
    const [id = ''] = line.split(' ', 1);
    yield { id, path: line.slice(id.length + 1) };
  }
}

/** The contents of objects, from one git process. */
export async function* readObjects(
  root: string,
  ids: readonly string[],
  signal?: AbortSignal,
): AsyncGenerator<GitObject> {
  if (ids.length === 0) return;
  const input = [`${ids.join('\n')}\n`];
  const output = gitStream(root, ['--no-replace-objects', 'cat-file', '--batch', '--buffer'], { input, signal });
  let rest: Buffer = Buffer.alloc(0);
  let left = 0;

  async function readMore(): Promise<boolean> {
    const { done, value } = await output.next();
    if (!done) rest = rest.length > 0 ? Buffer.concat([rest, value]) : value;
    return !done;
  }

  async function* body(keep: number): AsyncGenerator<Buffer> {
    while (left > keep && (rest.length > 0 || (await readMore()))) {
      const chunk = rest.subarray(0, left - keep);
      rest = rest.subarray(chunk.length);
      left -= chunk.length;
      yield chunk;
    }
  }

  try {
    while (true) {
      while (!rest.includes('\n')) if (!(await readMore())) return;
      const end = rest.indexOf('\n');
      const [id = '', type = '', size] = rest.toString('latin1', 0, end).split(' ');
      rest = rest.subarray(end + 1);
      if (size === undefined) continue;
      // A line break follows the contents.
      left = Number(size) + 1;
      yield { id, type, size: Number(size), chunks: body(1) };
      for await (const _ of body(0));
    }
  } finally {
    await output.return(undefined);
  }
}
