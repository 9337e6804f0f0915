import { sha256 } from '../../store/blobs.ts';
import type { HostFolder } from '../host/folder.ts';
import { WHY, type Withholding } from '../host/withhold.ts';
import { fromBytes, parentOf } from '../names.ts';
import { isSearched, LARGEST_HELD, searchContents } from '../secrets/contents.ts';
import type { Finding } from '../secrets/finding.ts';
import type { Scanner } from '../secrets/scanner.ts';
import { search } from '../secrets/search.ts';
import { git, gitBytes } from './host.ts';
import { type GitObject, listObjects, readObjects } from './objects.ts';
import { earlierVersions } from './renames.ts';
import { type PastVersion, versionsIn } from './versions.ts';

const MESSAGE = 'This message is withheld from the sandbox.\n';
/** A repository with more history than this, in KiB, gives the copy only its current commit. */
const LARGEST_HISTORY = 512 * 1024;

export interface TreeEntry {
  id: string;
  path: string;
}

/** A version of a file, or the message of a commit or a tag, that holds a secret. */
export interface HistoryFinding extends TreeEntry, Finding {
  /** For a commit or a tag: the object without its message. */
  standIn?: { type: string; text: Buffer };
}

/** The parts of a repository's history that stay out of a copy. */
export interface Hidden {
  /** The ids of files' versions, whether they stay out for their paths or for their contents. */
  blobs: Set<string>;
  findings: HistoryFinding[];
  /** The files of the current commit. */
  tree: TreeEntry[];
  versions: PastVersion[];
}

export interface History {
  host: HostFolder;
  rules: Withholding;
  scanner: Scanner;
  commit: string;
  /** Arguments of `git rev-list`. */
  range: readonly string[];
  signal?: AbortSignal;
}

/** Whether a copy gets all of the repository's history. */
export async function fitsWhole(root: string): Promise<boolean> {
  const sizes = await git(root, ['count-objects', '-v']);
  return (
    [...sizes.matchAll(/^size(?:-pack)?: (\d+)/gm)].reduce((sum, match) => sum + Number(match[1]), 0) <= LARGEST_HISTORY
  );
}

/** All the commits that a new copy gets. */
export function rangeOf(commit: string, whole: boolean): string[] {
  return [commit, ...(whole ? ['--branches', '--tags'] : ['--max-count=1'])];
}

async function filesOf(root: string, commit: string): Promise<TreeEntry[]> {
  const entries = fromBytes(await gitBytes(root, ['ls-tree', '-r', '-z', commit])).split('\0');
  return entries.flatMap((entry) => {
    const [, id, path = ''] = /^\d+ blob (\w+)\t(.*)$/s.exec(entry) ?? [];
    return id ? { id, path } : [];
  });
}

async function secretIn(scanner: Scanner, { size, chunks }: GitObject): Promise<Finding | null> {
  if (size <= LARGEST_HELD) {
    const bytes = Buffer.concat(await Array.fromAsync(chunks));
    return scanner.once(sha256(bytes), () => searchContents(bytes));
  }
  async function* ifSearched(): AsyncGenerator<Buffer> {
    let isWanted: boolean | undefined;
    for await (const chunk of chunks) {
      isWanted ??= isSearched(chunk, size);
      if (!isWanted) return;
      yield chunk;
    }
  }
  return search(ifSearched());
}

/** A commit or a tag with its place in the history, and without its message and signature. */
async function withoutMessage({ type, chunks }: GitObject): Promise<HistoryFinding['standIn']> {
  const [header = ''] = Buffer.concat(await Array.fromAsync(chunks))
    .toString('latin1')
    .split('\n\n', 1);
  const fields = header
    .split('\n')
    .filter((line) => /^(tree|parent|author|committer|object|type|tag|tagger) /.test(line));
  return { type, text: Buffer.from(`${fields.join('\n')}\n\n${MESSAGE}`, 'latin1') };
}

async function searchObjects(history: History, objects: readonly TreeEntry[]): Promise<HistoryFinding[]> {
  const { host, scanner, signal } = history;
  const unknown = objects.flatMap(({ id }) => (scanner.recall(id) === undefined ? id : []));
  for await (const object of readObjects(host.root, unknown, signal))
    await scanner.once(object.id, () => secretIn(scanner, object));
  const findings = new Map<string, HistoryFinding>();
  for (const object of objects) {
    const finding = scanner.secretIn(object.id);
    if (finding) findings.set(object.id, { ...object, ...finding });
  }
  for await (const object of readObjects(host.root, [...findings.keys()], signal)) {
    const finding = findings.get(object.id);
    if (finding && object.type !== 'blob') finding.standIn = await withoutMessage(object);
  }
  return [...findings.values()];
}

async function isHiddenPath({ host, rules }: History, path: string): Promise<boolean> {
  const why = rules.why(path, false);
  if (why === null) return false;
  if (why !== WHY.ignored) return rules.isPrivate(path);
  // The usual cure for a secret that was committed is to ignore it from then on. In an ignored folder, what has gone
  // since is taken for the output of old builds, of which there can be a great deal.
  const parent = parentOf(path);
  return parent === '' || rules.why(parent, true) === null || (await host.stat(path).catch(() => true)) !== null;
}

export async function findHidden(history: History): Promise<Hidden> {
  const { host, rules, commit, range, signal } = history;
  const tree = await filesOf(host.root, commit);
  const objects = await Array.fromAsync(listObjects(host.root, ['--filter=object:type=blob', ...range], signal));
  const versions = await versionsIn(host.root, range, signal);
  const files = [...versions, ...tree];

  const hiddenPaths = new Set<string>();
  for (const path of new Set(files.map((file) => file.path)))
    if (await isHiddenPath(history, path)) hiddenPaths.add(path);
  const earlier = await earlierVersions({ ...history, versions, tree, hiddenPaths });
  const blobs = new Set([...files.filter(({ path }) => hiddenPaths.has(path)), ...earlier].map(({ id }) => id));
  // A version is no secret if a file that goes in has the very same contents.
  for (const { id, path } of tree) if (!hiddenPaths.has(path)) blobs.delete(id);
  // The empty file's id is that of every empty file that the task may make.
  blobs.delete(await git(host.root, ['hash-object', '--stdin']));

  const letIn = new Set(files.flatMap(({ id, path }) => (rules.isLetIn(path) ? id : [])));
  const findings = await searchObjects(
    history,
    objects.filter(({ id }) => !blobs.has(id) && !letIn.has(id)),
  );
  for (const { id, standIn } of findings) if (!standIn) blobs.add(id);
  return { blobs, findings, tree, versions };
}
