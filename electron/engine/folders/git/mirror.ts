import { createReadStream } from 'node:fs';
import { mkdir, readdir, readFile, realpath, rm, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { pack } from 'tar-stream';
import { scriptIn } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { makeScratch } from '../../store/scratch.ts';
import type { Copy } from '../copy.ts';
import { runProgram } from '../guest/program.ts';
import { WHY, type Withholding } from '../host/withhold.ts';
import { fromBytes, toBytes } from '../names.ts';
import { askGit, git, gitBytes, gitStream } from './host.ts';

/** A repository with more history than this, in KiB, gives the copy only its current commit. */
const LARGEST_HISTORY = 512 * 1024;

interface Head {
  /** Empty before the first commit. */
  commit: string;
  /** Empty when HEAD is detached. */
  branch: string;
}

/** Null unless the folder is the root of a repository, or of a linked worktree. */
export async function headOf(root: string): Promise<Head | null> {
  const top = await askGit(root, 'rev-parse', '--show-toplevel');
  if (top === null || (await realpath(top).catch(() => null)) !== root) return null;
  const [commit, branch] = await Promise.all([
    askGit(root, 'rev-parse', '-q', '--verify', 'HEAD^{commit}'),
    askGit(root, 'symbolic-ref', '-q', '--short', 'HEAD'),
  ]);
  return { commit: commit ?? '', branch: branch ?? '' };
}

async function* linesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const data = Buffer.concat([rest, chunk]);
    const end = data.lastIndexOf('\n') + 1;
    yield* fromBytes(data.subarray(0, end)).split('\n').slice(0, -1);
    rest = data.subarray(end);
  }
}

/** Writes what the guest's `repository` script reads into `directory`: packs, and lists of refs, objects and paths. */
async function prepare(
  copy: Copy,
  head: Head,
  rules: Withholding,
  directory: string,
  signal?: AbortSignal,
): Promise<Record<string, Buffer | string>> {
  const root = copy.folder.path;
  const known = copy.facts.git?.commit;
  const sizes = await git(root, ['count-objects', '-v']);
  const kibibytes = [...sizes.matchAll(/^size(?:-pack)?: (\d+)/gm)].reduce((sum, match) => sum + Number(match[1]), 0);
  const whole = kibibytes <= LARGEST_HISTORY;
  const refs =
    whole && !known
      ? await git(root, ['for-each-ref', '--format=update %(refname) %(objectname)', 'refs/heads', 'refs/tags'])
      : '';
  const still = known && (await askGit(root, 'cat-file', '-e', known)) !== null;
  const range = [
    head.commit,
    ...(whole ? [] : ['--max-count=1']),
    ...(refs ? ['--branches', '--tags'] : []),
    ...(still ? [`^${known}`] : []),
    '--',
  ];
  const objects = (...extra: string[]): AsyncGenerator<string> =>
    linesOf(
      gitStream(root, ['--no-replace-objects', 'rev-list', '--objects', '--missing=allow-any', ...extra, ...range], {
        signal,
      }),
    );

  // A withheld file's contents stay out of the history too, unless a file that goes in has the very same.
  const hidden = new Set<string>();
  // The usual cure for a secret that was committed is to ignore it from then on.
  const isHidden = async (path: string): Promise<boolean> =>
    rules.isPrivate(path) ||
    (rules.why(path, false) === WHY.ignored && (await copy.host.stat(path).catch(() => true)) !== null);
  for await (const line of objects('--filter=object:type=blob')) {
    const space = line.indexOf(' ');
    if (space > 0 && space < line.length - 1 && (await isHidden(line.slice(space + 1))))
      hidden.add(line.slice(0, space));
  }
  const tree = fromBytes(await gitBytes(root, ['ls-tree', '-r', '-z', head.commit]))
    .split('\0')
    .slice(0, -1);
  const entries = tree.map((entry) => ({
    type: entry.split(' ')[1],
    id: entry.split(/[ \t]/)[2] ?? '',
    path: entry.slice(entry.indexOf('\t') + 1),
  }));
  const blobs = entries.filter(({ type }) => type === 'blob');
  for (const { id, path } of blobs) if (rules.isPrivate(path)) hidden.add(id);
  for (const { id, path } of blobs) if (!rules.isPrivate(path)) hidden.delete(id);
  // The empty file's id is that of every empty file that the task may make.
  hidden.delete(await git(root, ['hash-object', '--stdin']));
  async function* wanted(): AsyncGenerator<string> {
    for await (const line of objects()) if (!hidden.has(line.split(' ', 1)[0] ?? '')) yield `${line}\n`;
  }
  // In a folder of ours, so that not even a temporary file is written to the real repository.
  const env = {
    GIT_OBJECT_DIRECTORY: directory,
    GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(
      resolve(root, await git(root, ['rev-parse', '--git-path', 'objects'])),
    ),
  };
  await git(root, ['pack-objects', '-q', '--non-empty', '--delta-base-offset', join(directory, 'pack', 'pack')], {
    input: wanted(),
    env,
    signal,
  });

  const shallow = await readFile(resolve(root, await git(root, ['rev-parse', '--git-path', 'shallow']))).catch(
    () => '',
  );
  const absent = blobs.filter(({ path }) => rules.why(path, false) !== null);
  return {
    refs: refs && `${refs}\n`,
    hidden: [...hidden].map((id) => `${id}\n`).join(''),
    shallow: whole ? shallow : `${head.commit}\n`,
    withheld: toBytes(absent.map(({ path }) => `${path}\0`).join('')),
  };
}

/**
 * Gives the copy a repository of its own with the host's history, or moves it on when the host's HEAD has. No hook,
 * remote or setting of the host's goes in, but for how line endings are converted.
 */
export async function mirrorRepository(
  copy: Copy,
  sandbox: Sandbox,
  rules: Withholding,
  signal?: AbortSignal,
): Promise<void> {
  const root = copy.folder.path;
  const head = await headOf(root);
  const known = copy.facts.git;
  if (!head || (known?.commit === head.commit && known.branch === head.branch)) return;

  const directory = makeScratch();
  try {
    await mkdir(join(directory, 'pack'));
    const lists = head.commit ? await prepare(copy, head, rules, directory, signal) : {};
    const archive = pack();
    const packing = async (): Promise<void> => {
      for (const [name, content] of Object.entries(lists)) archive.entry({ name }, content);
      for (const name of await readdir(join(directory, 'pack'))) {
        const file = join(directory, 'pack', name);
        await pipeline(
          createReadStream(file),
          archive.entry({ name: `pack/${name}`, size: (await stat(file)).size }) as never,
        );
      }
      archive.finalize();
    };
    packing().catch((error) => archive.destroy(error));
    const [format, autocrlf] = await Promise.all([
      askGit(root, 'rev-parse', '--show-object-format'),
      askGit(root, 'config', 'core.autocrlf'),
    ]);
    const fileMode = await askGit(root, 'config', '--bool', 'core.fileMode');
    const args = [
      head.commit,
      head.branch,
      known?.commit ?? '',
      format ?? 'sha1',
      autocrlf ?? 'false',
      fileMode ?? 'true',
    ];
    await runProgram(sandbox, ['sh', scriptIn(sandbox, 'repository'), ...args], {
      cwd: copy.guestPath,
      input: archive as AsyncIterable<Buffer>,
      limit: 1024 * 1024,
      failure: ['git_failed', `The copy of ${copy.folder.name} could not be given its git history`],
      signal,
    });
    copy.remember({ git: head });
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
