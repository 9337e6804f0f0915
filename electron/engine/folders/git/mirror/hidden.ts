import { sha256 } from '../../../base/hash.ts';
import { readAll } from '../../../base/streams.ts';
import type { HostFolder } from '../../host/folder.ts';
import { isPrivateReason, WITHHOLD_REASONS, type WithholdingRules } from '../../host/withholding/rules.ts';
import type { SecretCache } from '../../secrets/cache.ts';
import { isSearchable, MAX_BUFFERED_BYTES, searchContents } from '../../secrets/contents.ts';
import type { SecretFinding } from '../../secrets/finding.ts';
import { searchChunks as searchStream } from '../../secrets/search.ts';
import { parentOf } from '../../state/paths.ts';
import { toFolderPath } from '../host/checkout.ts';
import type { ObjectAtPath } from '../host/objects.ts';
import { GITLINK, type GitEntry, type GitObject, listObjects, readObjects, readTreeEntries } from '../host/objects.ts';
import { git } from '../host/run.ts';
import type { MirroredHistory } from './history.ts';
import { findVersionsUnderFormerNames } from './renames.ts';
import { listPastVersions, type PastVersion } from './versions.ts';

const WITHHELD_MESSAGE = 'This message is withheld from the sandbox.\n';

/** A version of a file, or the message of a commit or a tag, that holds a secret. */
interface HistoryFinding extends ObjectAtPath, SecretFinding {
  /** For a commit or a tag, the same object without its message. */
  standIn?: { type: string; text: Buffer };
}

/** The parts of a repository's history that stay out of a copy. */
export interface HiddenObjects {
  /** The ids of the file versions that stay out, whether because of their paths or their contents. */
  blobs: Set<string>;
  findings: HistoryFinding[];
  /** The files of the current commit. */
  entries: Map<string, GitEntry>;
  versions: PastVersion[];
}

export interface HistorySearch {
  host: HostFolder;
  rules: WithholdingRules;
  scanner: SecretCache;
  history: Pick<MirroredHistory, 'place' | 'checkout' | 'commit'>;
  /** The revisions to search, as arguments for `git rev-list`. */
  range: readonly string[];
  /** More file versions to search that are in none of those commits, such as staged ones. */
  others?: readonly ObjectAtPath[];
  signal?: AbortSignal;
}

async function findSecret(scanner: SecretCache, { size, chunks }: GitObject): Promise<SecretFinding | null> {
  if (size <= MAX_BUFFERED_BYTES) {
    const bytes = await readAll(chunks);
    return scanner.getOrSearch(sha256(bytes), () => searchContents(bytes));
  }
  async function* ifSearched(): AsyncGenerator<Buffer> {
    let isWanted: boolean | undefined;
    for await (const chunk of chunks) {
      isWanted ??= isSearchable(chunk, size);
      if (!isWanted) return;
      yield chunk;
    }
  }
  return searchStream(ifSearched());
}

/** Copies a commit or a tag without its message and signature, keeping its place in the history. */
async function withoutMessage({ type, chunks }: GitObject): Promise<HistoryFinding['standIn']> {
  const [header = ''] = (await readAll(chunks)).toString('latin1').split('\n\n', 1);
  const fields = header
    .split('\n')
    .filter((line) => /^(tree|parent|author|committer|object|type|tag|tagger) /.test(line));
  return { type, text: Buffer.from(`${fields.join('\n')}\n\n${WITHHELD_MESSAGE}`, 'latin1') };
}

async function searchObjects(
  { history, scanner, signal }: HistorySearch,
  objects: readonly ObjectAtPath[],
): Promise<HistoryFinding[]> {
  const unknown = objects.flatMap(({ id }) => (scanner.lookUp(id) === undefined ? id : []));
  for await (const object of readObjects(history.place, unknown, signal))
    await scanner.getOrSearch(object.id, () => findSecret(scanner, object));
  const findings = new Map<string, HistoryFinding>();
  for (const object of objects) {
    const finding = scanner.getFinding(object.id);
    if (finding) findings.set(object.id, { ...object, ...finding });
  }
  for await (const object of readObjects(history.place, [...findings.keys()], signal)) {
    const finding = findings.get(object.id);
    if (finding && object.type !== 'blob') finding.standIn = await withoutMessage(object);
  }
  return [...findings.values()];
}

async function isHiddenPath({ host, rules }: HistorySearch, path: string): Promise<boolean> {
  const why = rules.getReason(path, false);
  if (why === null) return false;
  if (why !== WITHHOLD_REASONS.ignored) return rules.isPrivate(path);
  // The usual cure for a committed secret is to ignore it from then on, so ignored paths are hidden. The exception is a
  // file that has since gone from an ignored folder. It is assumed to be old build output, of which there can be a
  // great deal.
  const parent = parentOf(path);
  return parent === '' || rules.getReason(parent, true) === null || (await host.stat(path).catch(() => true)) !== null;
}

/**
 * Finds the objects in a range of history that must not reach the sandbox. Paths are those of the sandbox's repository.
 */
export async function findHiddenObjects(search: HistorySearch): Promise<HiddenObjects> {
  const { rules, history, range, others = [], signal } = search;
  const { place, checkout } = history;
  const entries = await readTreeEntries(place, history.commit);
  const tree = [...entries].flatMap(([path, { mode, id }]) => (mode === GITLINK ? [] : { id, path }));
  const objects = [...(await Array.fromAsync(listObjects(place, range, { onlyBlobs: true, signal }))), ...others];
  const versions = await listPastVersions(place, range, signal).catch((error: unknown) => {
    if (!checkout.isPartial || signal?.aborted) throw error;
    // A clone that lacks old trees cannot compare its commits. It has few blobs, and git has listed each with a path.
    return objects.flatMap(({ id, path }) => (path ? { id, path, commit: history.commit, isAdded: false } : []));
  });
  const files = [...versions, ...tree, ...others];

  const hiddenPaths = new Set<string>();
  const paths = [...new Set(files.map((file) => file.path))];
  await rules.prepareFor(paths.map((path) => toFolderPath(checkout, path)));
  for (const path of paths) if (await isHiddenPath(search, toFolderPath(checkout, path))) hiddenPaths.add(path);
  const isPrivateFolder = (path: string): boolean =>
    isPrivateReason(rules.getReason(toFolderPath(checkout, path), true));
  const earlier = await findVersionsUnderFormerNames({ place, isPrivateFolder, versions, tree, hiddenPaths, signal });
  const blobs = new Set([...files.filter(({ path }) => hiddenPaths.has(path)), ...earlier].map(({ id }) => id));
  // A version is not secret if a file that goes in has exactly the same contents.
  for (const { id, path } of tree) if (!hiddenPaths.has(path)) blobs.delete(id);
  // The empty blob is never hidden, since every empty file that the task creates has the same id.
  blobs.delete(await git(place, ['hash-object', '--stdin']));

  const letIn = new Set(files.flatMap(({ id, path }) => (rules.isIncluded(toFolderPath(checkout, path)) ? id : [])));
  const findings = await searchObjects(
    search,
    objects.filter(({ id }) => !blobs.has(id) && !letIn.has(id)),
  );
  for (const { id, standIn } of findings) if (!standIn) blobs.add(id);
  return { blobs, findings, entries, versions };
}
