import { createReadStream } from 'node:fs';
import { mkdir, readdir, readFile, realpath, rm, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { pack } from 'tar-stream';
import { scriptIn } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { sha256 } from '../../store/blobs.ts';
import { makeScratch } from '../../store/scratch.ts';
import type { Copy } from '../copy.ts';
import { runProgram } from '../guest/program.ts';
import type { Withholding } from '../host/withhold.ts';
import { toBytes } from '../names.ts';
import { Scanner } from '../secrets/scanner.ts';
import { holdsSecret } from '../withheld.ts';
import { findHidden, fitsWhole, rangeOf } from './hidden.ts';
import { askGit, git } from './host.ts';
import { NOTICE } from './notice.ts';
import { listObjects } from './objects.ts';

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

/** A digest of all that decides what the copy's repository may hold. */
function withheldNow({ facts }: Copy): string {
  return sha256(JSON.stringify([facts.rules, facts.secrets?.map(({ path }) => path)])).slice(0, 24);
}

/** Whether something has been kept out or let in since the copy's repository was last brought up to date. */
export function holdsOtherHistory(copy: Copy): boolean {
  return copy.facts.git !== undefined && copy.facts.git.withheld !== withheldNow(copy);
}

/** The objects that have stand-ins in the copy's repository, by its own account. */
async function standInsOf(copy: Copy, sandbox: Sandbox, signal?: AbortSignal): Promise<Set<string>> {
  const list = await runProgram(sandbox, ['git', 'replace', '--list', '--format=short'], {
    cwd: copy.guestPath,
    limit: 64 * 1024 * 1024,
    failure: [
      'git_failed',
      `The git history in the copy of ${copy.folder.name} could not be checked for withheld files`,
    ],
    signal,
  });
  return new Set(list.toString().split('\n'));
}

/** Writes what the guest's `repository` script reads into `directory`: packs, and lists of refs, objects and paths. */
async function prepare(
  copy: Copy,
  sandbox: Sandbox,
  head: Head,
  rules: Withholding,
  directory: string,
  signal?: AbortSignal,
): Promise<Record<string, Buffer | string>> {
  const root = copy.folder.path;
  const known = copy.facts.git?.commit;
  const whole = await fitsWhole(root);
  const refs =
    whole && !known
      ? await git(root, ['for-each-ref', '--format=update %(refname) %(objectname)', 'refs/heads', 'refs/tags'])
      : '';
  const still = known && (await askGit(root, 'cat-file', '-e', known)) !== null;
  const all = rangeOf(head.commit, whole);
  const news = known ? [head.commit, ...(whole ? [] : ['--max-count=1']), ...(still ? [`^${known}`] : [])] : all;
  const isRechecked = Boolean(known) && holdsOtherHistory(copy);
  const range = isRechecked ? [...all, ...(still ? [known] : [])] : news;

  const scanner = Scanner.of(copy.stores.db);
  const { blobs, findings, tree } = await findHidden({
    host: copy.host,
    rules,
    scanner,
    commit: head.commit,
    range,
    signal,
  });
  scanner.save();
  // The sandbox has such a file already: it is the task's own work.
  const isOwn = (path: string): boolean => !rules.why(path, false) && holdsSecret(copy, copy.ledger.get(path).guest);
  for (const { id, path } of tree) if (blobs.has(id) && isOwn(path)) blobs.delete(id);
  const messages = findings.flatMap(({ id, standIn }) => (standIn ? { id, ...standIn } : []));
  const hidden = new Set([...blobs, ...messages.map(({ id }) => id)]);

  // The sandbox's word only narrows what it gets: each object must also be one that a new copy would be given.
  const shown: string[] = [];
  const standIns = isRechecked ? await standInsOf(copy, sandbox, signal) : new Set<string>();
  if ([...standIns].some((id) => id && !hidden.has(id))) {
    for await (const { id } of listObjects(root, range, signal))
      if (standIns.has(id) && !hidden.has(id)) shown.push(id);
  }
  async function* wanted(): AsyncGenerator<string> {
    for await (const { id, path } of listObjects(root, news, signal)) if (!hidden.has(id)) yield `${id} ${path}\n`;
    for (const id of shown) yield `${id}\n`;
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
  const absent = [...tree.filter(({ path }) => rules.why(path, false) !== null), ...copy.ledger.withheld()];
  return {
    ...Object.fromEntries(messages.map(({ id, type, text }) => [`messages/${id}.${type}`, text])),
    refs: [refs, ...shown.map((id) => `delete refs/replace/${id}`)].map((line) => line && `${line}\n`).join(''),
    notice: NOTICE,
    hidden: [...blobs].join('\n'),
    shown: shown.join('\n'),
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
  if (!head || (known?.commit === head.commit && known.branch === head.branch && !holdsOtherHistory(copy))) return;
  const withheld = withheldNow(copy);

  const directory = makeScratch();
  try {
    await mkdir(join(directory, 'pack'));
    const lists = head.commit ? await prepare(copy, sandbox, head, rules, directory, signal) : {};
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
      known?.branch ?? '',
    ];
    await runProgram(sandbox, ['sh', scriptIn(sandbox, 'repository'), ...args], {
      cwd: copy.guestPath,
      input: archive as AsyncIterable<Buffer>,
      limit: 1024 * 1024,
      failure: ['git_failed', `The copy of ${copy.folder.name} could not be given its git history`],
      signal,
    });
    copy.remember({ git: { ...head, withheld } });
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
