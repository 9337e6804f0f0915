import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import type { Stored } from '../../store/blobs.ts';
import type { Copy, CopyFacts } from '../copy.ts';
import { damagedChanges, isInSandbox } from '../damage.ts';
import { recordHead } from '../git/heads.ts';
import { beginsAsStoredForm, NOTICE, rememberHash } from '../git/notice.ts';
import { stampsOf } from '../git/records.ts';
import { distrustChanges, recordWork } from '../history.ts';
import { MOST_LISTED } from '../host/scan.ts';
import { CACHE_NAMES, WHY, type Withholding } from '../host/withhold.ts';
import { ancestorsOf, isValidPath, joinPath, nameOf, toBytes } from '../names.ts';
import { asFile, FOLDER, fileVersion, linkVersion, type Version } from '../version.ts';
import { type Channel, garbled } from './channel.ts';
import { roomToCollect, TOO_FULL_TO_COLLECT } from './room.ts';
import { done, type FileService, Nothing } from './service.ts';
import { findStrays } from './strays.ts';

const BATCH = 500;
/** The limit on the total characters in the paths of one listing. */
const LONGEST_LISTING = 64 * 1024 * 1024;
const TOO_DEEP = `More than ${LIMITS.folderDepth} folders deep`;
/**
 * Linux allows 4,096 bytes in a path. The rest is reserved for the folder's location in the sandbox and for temporary
 * names.
 */
const LONGEST_PATH = 4000;
const TOO_LONG = 'Its path is too long for this computer';
const SKIPPED_NAMES = ['.git', ...CACHE_NAMES];

/** Holds a digest of the refs of each repository that was asked about, or null if the repository is gone. */
const Stamps = z.array(z.string().max(64).nullable());
const Listing = z.union([
  z.object({ paths: z.array(z.tuple([z.string(), z.boolean()])).max(1000) }),
  done(
    z.object({
      known: z.boolean(),
      busy: z.boolean().nullish(),
      unsynced: z.boolean().optional(),
      stamps: Stamps.optional(),
      head: z
        .string()
        .regex(/^[0-9a-f]{40,64}$/)
        .nullish(),
    }),
  ),
]);
const Mode = z.int().min(0).max(0o777);
/** A time in milliseconds. A date that no disk could store is dropped, and the file is kept. */
const Time = z.number().min(-2e12).max(1e13).optional().catch(undefined);
const Answer = z.discriminatedUnion('type', [
  z.object({ type: z.literal('file'), mode: Mode, time: Time }),
  z.object({
    type: z.literal('link'),
    time: Time,
    target: z
      .string()
      .min(1)
      .max(4096)
      .refine((text) => !text.includes('\0') && text.isWellFormed()),
  }),
  z.object({ type: z.enum(['same', 'folder', 'gone', 'large', 'special']), time: Time }),
  z.object({ type: z.literal('unreadable'), why: z.string().max(200) }),
]);
type Answer = z.infer<typeof Answer>;
type Left = NonNullable<CopyFacts['left']>;

export interface CollectOptions {
  /** Look only where the guest's kernel reported events. The guest still walks the whole copy if it has any doubt. */
  byEvents?: boolean;
  signal?: AbortSignal;
  /** Called if a process that a command started was still running when the guest looked. */
  onBusy?(): void;
}

/** The sandbox has no copy with the expected token, so its missing files must not be taken for deletions. */
export class UnknownCopy extends Error {}

export type RepositoryStamps = ReadonlyMap<string, string | null>;

function byPath(repositories: readonly string[], stamps: readonly (string | null)[]): RepositoryStamps {
  return new Map(stamps.slice(0, repositories.length).map((stamp, index) => [repositories[index] as string, stamp]));
}

export async function askForStamps(copy: Copy, files: FileService, signal: AbortSignal): Promise<RepositoryStamps> {
  const repositories = stampsOf(copy).map(({ path }) => path);
  const request = { operation: 'stamps', folder: copy.folder.name, repositories };
  return byPath(repositories, (await files.ask(request, z.object({ stamps: Stamps }), signal)).stamps);
}

function tooMany(copy: Copy): Failure {
  return new Failure(
    'folder_too_large',
    `The copy of ${copy.folder.name} has more than ${LIMITS.pathsPerFolder.toLocaleString('en')} files and folders, so ` +
      'its changes cannot be collected. Delete some in the sandbox, or move them out of the folder.',
  );
}

/**
 * Returns a function that counts a path and tells whether it fits the list. Caches have separate quotas, so they never
 * crowd out work.
 */
function roomInList(): (path: string, reason: string) => boolean {
  const counts = { compiled: 0, cache: 0, work: 0 };
  return (path, reason) =>
    counts[nameOf(path) === '__pycache__' ? 'compiled' : reason === WHY.cache ? 'cache' : 'work']++ < MOST_LISTED;
}

/** Returns the reason why a path that the task created is too deep or too long for the host, or null. */
function beyondLimits(copy: Copy, path: string): string | null {
  if (ancestorsOf(path).length >= LIMITS.folderDepth) return TOO_DEEP;
  const root = Math.max(Buffer.byteLength(copy.folder.path), Buffer.byteLength(copy.guestPath));
  return root + toBytes(path).length > LONGEST_PATH ? TOO_LONG : null;
}

/**
 * Lists the paths that differ in the sandbox, split into those to fetch (`wanted`) and those that stay there (`left`).
 */
async function list(
  copy: Copy,
  files: FileService,
  rules: Withholding,
  { byEvents, signal, onBusy }: CollectOptions,
): Promise<{ wanted: string[]; left: Left; unsynced: boolean; stamps: RepositoryStamps }> {
  const repositories = stampsOf(copy).map(({ path }) => path);
  const skipPaths = (copy.facts.left ?? [])
    .filter(({ path, folder }) => folder && (beyondLimits(copy, path) || rules.why(path, true)))
    .map(({ path }) => path);
  const request = {
    operation: 'scan',
    folder: copy.folder.name,
    token: copy.facts.token,
    skipNames: SKIPPED_NAMES,
    skipPaths,
    repositories,
    thorough: !byEvents,
    everything: copy.facts.recheck === true,
  };
  const wanted = new Set(request.everything ? copy.ledger.inGuest() : []);
  const left = new Map<string, Left[number]>();
  const fits = roomInList();
  // The listing is sorted, so a new database comes before its side files.
  const hasFile = (path: string): boolean =>
    wanted.has(path) || left.get(path)?.folder === false || asFile(copy.ledger.get(path).guest) !== null;

  const read = async (channel: Channel): Promise<Extract<z.infer<typeof Listing>, { done: unknown }>['done']> => {
    for (let count = 0, length = 0; ; ) {
      const message = await channel.message(Listing);
      // A repository that is gone says nothing about where HEAD should be.
      if ('done' in message && repositories[0] === '' && message.done.stamps?.[0])
        recordHead(copy, message.done.head ?? null);
      if ('done' in message) return message.done;
      // An empty message counts too, so that the guest cannot send an endless listing.
      count += message.paths.length || 1000;
      for (const [path, folder] of message.paths) {
        length += path.length;
        if (!isValidPath(path)) throw garbled('a path that leads out of the folder');
        const tracked = copy.ledger.get(path).guest !== null;
        const parents = ancestorsOf(path);
        if (!tracked && (parents.length > LIMITS.folderDepth || parents.some((parent) => left.has(parent)))) continue;
        const reason = tracked ? null : (beyondLimits(copy, path) ?? rules.why(path, folder, hasFile));
        if (!reason) wanted.add(path);
        else if (reason !== WHY.temporary && fits(path, reason)) left.set(path, { path, folder, reason });
      }
      if (count > 2 * LIMITS.pathsPerFolder || length > LONGEST_LISTING) throw tooMany(copy);
    }
  };
  const { known, busy, unsynced = false, stamps = [] } = await files.exchange(request, read, signal);
  if (busy) onBusy?.();
  if (!known) throw new UnknownCopy();
  if (wanted.size > BATCH) {
    const added = [...wanted].filter((path) => copy.ledger.get(path).guest === null).length;
    if (copy.ledger.count() + added > LIMITS.pathsPerFolder) throw tooMany(copy);
  }
  for (const path of copy.facts.git ? ['', ...repositories] : []) left.delete(joinPath(path, '.git'));
  return { wanted: [...wanted], left: [...left.values()], unsynced, stamps: byPath(repositories, stamps) };
}

/**
 * Stores the bytes that precede a path's status message. The host hashes them itself, since the guest is not trusted.
 */
async function receive(copy: Copy, channel: Channel, room: { bytes: number }): Promise<[Answer, Stored | null]> {
  let frame = await channel.next(Answer);
  if (!Buffer.isBuffer(frame) && frame.type !== 'file') return [frame, null];
  let [hasNotice, isStoredForm] = [false, false];
  async function* chunks(): AsyncGenerator<Buffer> {
    for (let size = 0; Buffer.isBuffer(frame); frame = await channel.next(Answer)) {
      isStoredForm ||= size === 0 && copy.facts.git !== undefined && beginsAsStoredForm(frame);
      size += frame.length;
      room.bytes -= frame.length;
      if (size > LIMITS.collectedFile) throw garbled('a file that never ends');
      if (room.bytes < 0) throw new Failure('disk_full', TOO_FULL_TO_COLLECT);
      hasNotice ||= copy.facts.git !== undefined && frame.includes(NOTICE);
      yield frame;
    }
  }
  const stored = await copy.stores.blobs.add(chunks());
  if (hasNotice) rememberHash(copy, 'withNotice', stored.hash);
  if (isStoredForm) rememberHash(copy, 'storedForms', stored.hash);
  return [frame as Answer, stored];
}

/** Converts a path's status to a version, or to the reason why the path stays in the sandbox. */
function interpret(answer: Answer, stored: Stored | null, known: Version): { version: Version } | { reason: string } {
  switch (answer.type) {
    case 'file':
      return { version: fileVersion({ ...(stored as Stored), mode: answer.mode }) };
    case 'same':
      if (!asFile(known)) throw garbled('a file without its bytes');
      return { version: known };
    case 'link':
      return { version: linkVersion(answer.target) };
    case 'folder':
      return { version: FOLDER };
    case 'gone':
      return { version: null };
    case 'large':
      return { reason: `Larger than ${LIMITS.collectedFile / 1024 ** 3} GB` };
    case 'special':
      return { reason: 'Not an ordinary file' };
    case 'unreadable':
      return { reason: `Unreadable: ${answer.why}` };
  }
}

/** Fetches paths into the blob store and the ledger in batches, and returns the paths that could not be fetched. */
export async function fetchPaths(
  copy: Copy,
  files: FileService,
  paths: readonly string[],
  options: { pulled?: boolean; damaged?: ReadonlySet<string>; signal?: AbortSignal },
): Promise<Left> {
  const left: Left = [];
  const folder = copy.folder.name;
  for (let start = 0; start < paths.length; start += BATCH) {
    const batch = paths.slice(start, start + BATCH).map((path) => copy.ledger.get(path));
    const room = { bytes: await roomToCollect(copy) };
    const [found, times] = [new Map<string, Version>(), new Map<string, number>()];
    const request = {
      operation: 'fetch',
      folder,
      token: copy.facts.token,
      limit: LIMITS.collectedFile,
      paths: batch.map((state) => [state.path, options.damaged?.has(state.path) ? null : asFile(state.guest)]),
    };
    const read = async (channel: Channel): Promise<void> => {
      for (const { path, guest } of batch) {
        const [answer, stored] = await receive(copy, channel, room);
        const result = interpret(answer, stored, guest);
        if ('time' in answer && answer.time !== undefined) times.set(path, answer.time);
        if ('version' in result) found.set(path, result.version);
        else left.push({ path, folder: false, reason: result.reason });
      }
      await channel.message(done(Nothing));
    };
    await files.exchange(request, read, options.signal);
    await recordWork(copy, found, { pulled: options.pulled, times });
    files.commit(folder);
  }
  return left;
}

/**
 * Brings the files that changed in the sandbox's copy to the host's store. The returned stamps show whether commits
 * changed too.
 */
export async function collect(
  copy: Copy,
  files: FileService,
  rules: Withholding,
  options: CollectOptions = {},
): Promise<RepositoryStamps> {
  const { signal } = options;
  const damaged = new Set(
    options.byEvents ? [] : (await damagedChanges(copy)).filter(isInSandbox).map(({ path }) => path),
  );
  // The guest does not enter a new folder with a cache's name. If that folder is not withheld after all, another round
  // is needed.
  for (let round = 1; ; round++) {
    const { wanted, left, unsynced, stamps } = await list(copy, files, rules, options);
    // Git's own files and withheld paths are never fetched, but must still survive a crash. A fetch would sync them
    // too.
    if (unsynced && wanted.length === 0) await files.ask({ operation: 'sync' }, Nothing, signal);
    const refused = await fetchPaths(copy, files, [...new Set([...wanted, ...damaged])], { damaged, signal });
    damaged.clear();
    const all = [...left, ...refused].sort((a, b) => (a.path < b.path ? -1 : 1));
    const fits = roomInList();
    if (copy.facts.recheck) distrustChanges(copy);
    copy.remember({ left: all.filter(({ path, reason }) => fits(path, reason)), recheck: undefined });
    if (!options.byEvents || wanted.some((path) => copy.ledger.get(path).guest === null))
      await findStrays(copy, files, signal);
    const isLetIn = (path: string): boolean =>
      CACHE_NAMES.includes(nameOf(path)) && copy.ledger.get(path).guest === FOLDER;
    if (round === 8 || !wanted.some(isLetIn)) return stamps;
  }
}
