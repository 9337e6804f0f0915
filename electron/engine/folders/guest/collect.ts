import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { formatBytes } from '../../../protocol/format.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { inBatches } from '../../base/collections.ts';
import type { StoredBlob } from '../../store/blobs.ts';
import { markSignedIn } from '../../store/tables/tasks.ts';
import type { Copy, CopyFacts } from '../copy.ts';
import { beginsAsStoredForm, PLACEHOLDER, rememberHash } from '../git/mirror/placeholder.ts';
import { recordHead } from '../git/work/heads.ts';
import { listRepositoryStamps } from '../git/work/records.ts';
import { distrustChanges, recordCollected } from '../history/history.ts';
import { MAX_LISTED_PATHS } from '../host/scan.ts';
import { CACHE_NAMES, WITHHOLD_REASONS, type WithholdingRules } from '../host/withholding/rules.ts';
import { type ModeSupport, toLedgerVersion } from '../state/modes.ts';
import { ancestorsOf, encodePath, isValidPath, joinPath, nameOf } from '../state/paths.ts';
import type { PathState } from '../state/reconcile.ts';
import { asFile, FOLDER, linkVersion, type Version } from '../state/version.ts';
import { findDamagedChanges, isInSandbox } from '../storage/damage.ts';
import { type FrameChannel, protocolViolation } from './channel.ts';
import { getCollectableBytes, TOO_FULL_TO_COLLECT } from './disk-space.ts';
import { doneMessage, EmptyReply, type FileService } from './file-service.ts';
import { getSignInContext, HOLDS_TOKEN } from './sign-ins.ts';
import { locateStrayFiles } from './strays.ts';

const BATCH_SIZE = 500;
/** The limit on the total characters in the paths of one listing. */
const MAX_LISTING_CHARACTERS = 64 * 1024 * 1024;
const TOO_DEEP = `More than ${LIMITS.folderDepth} folders deep`;
/**
 * Linux allows 4,096 bytes in a path. The rest is reserved for the folder's location in the sandbox and for temporary
 * names.
 */
const MAX_PATH_BYTES = 4000;
const TOO_LONG = 'Its path is too long for this computer';
const SKIPPED_NAMES = ['.git', ...CACHE_NAMES];

/** Holds a digest of the refs of each repository that was asked about, or null if the repository is gone. */
const Stamps = z.array(z.string().max(64).nullable());
const Listing = z.union([
  z.object({ paths: z.array(z.tuple([z.string(), z.boolean()])).max(1000) }),
  doneMessage(
    z.object({
      known: z.boolean(),
      busy: z.boolean().nullish(),
      unsynced: z.boolean().optional(),
      signedIn: z.boolean().optional(),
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
const PathStatus = z.discriminatedUnion('type', [
  z.object({ type: z.literal('file'), mode: Mode, previousMode: Mode.optional(), time: Time }),
  z.object({
    type: z.literal('link'),
    time: Time,
    target: z
      .string()
      .min(1)
      .max(4096)
      .refine((text) => !text.includes('\0') && text.isWellFormed()),
  }),
  z.object({ type: z.enum(['same', 'folder', 'gone', 'large', 'special', 'token']), time: Time }),
  z.object({ type: z.literal('revoked') }),
  z.object({ type: z.literal('unreadable'), why: z.string().max(200) }),
]);
type PathStatus = z.infer<typeof PathStatus>;
type UncollectedPaths = NonNullable<CopyFacts['left']>;

export interface CollectOptions {
  /** Look only where the guest's kernel reported events. The guest still walks the whole copy if it has any doubt. */
  byEvents?: boolean;
  /** Nothing has run in the sandbox since the copy was last walked, so another walk could find nothing. */
  isWalked?: boolean;
  signal?: AbortSignal;
  /** Called if a process that a command started was still running when the guest looked. */
  onBusy?(): void;
}

/** The sandbox has no copy with the expected token, so its missing files must not be taken for deletions. */
export class UnknownCopyError extends Error {}

export type RepositoryStamps = ReadonlyMap<string, string | null>;

function toRepositoryStamps(repositories: readonly string[], stamps: readonly (string | null)[]): RepositoryStamps {
  return new Map(stamps.slice(0, repositories.length).map((stamp, index) => [repositories[index] as string, stamp]));
}

export async function fetchRepositoryStamps(
  copy: Copy,
  files: FileService,
  signal: AbortSignal,
): Promise<RepositoryStamps> {
  const repositories = listRepositoryStamps(copy).map(({ path }) => path);
  const request = { operation: 'stamps', folder: copy.folder.name, repositories };
  return toRepositoryStamps(repositories, (await files.request(request, z.object({ stamps: Stamps }), signal)).stamps);
}

function tooManyPaths(copy: Copy): Failure {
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
function createListQuota(): (path: string, reason: string) => boolean {
  const counts = { compiled: 0, cache: 0, work: 0 };
  return (path, reason) =>
    counts[nameOf(path) === '__pycache__' ? 'compiled' : reason === WITHHOLD_REASONS.cache ? 'cache' : 'work']++ <
    MAX_LISTED_PATHS;
}

/** Returns the reason why a path that the task created is too deep or too long for the host, or null. */
function checkPathLimits(copy: Copy, path: string): string | null {
  if (ancestorsOf(path).length >= LIMITS.folderDepth) return TOO_DEEP;
  const root = Math.max(Buffer.byteLength(copy.folder.path), Buffer.byteLength(copy.guestPath));
  return root + encodePath(path).length > MAX_PATH_BYTES ? TOO_LONG : null;
}

/**
 * Lists the paths that differ in the sandbox, split into those to fetch (`wanted`) and those that stay there (`left`).
 */
async function listChangedPaths(
  copy: Copy,
  files: FileService,
  rules: WithholdingRules,
  { byEvents, isWalked, signal, onBusy }: CollectOptions,
): Promise<{ wanted: string[]; left: UncollectedPaths; unsynced: boolean; stamps: RepositoryStamps }> {
  const repositories = listRepositoryStamps(copy).map(({ path }) => path);
  const skipPaths = (copy.facts.left ?? [])
    .filter(({ path, folder }) => folder && (checkPathLimits(copy, path) || rules.getReason(path, true)))
    .map(({ path }) => path);
  const request = {
    operation: 'scan',
    folder: copy.folder.name,
    token: copy.facts.token,
    skipNames: SKIPPED_NAMES,
    skipPaths,
    repositories,
    thorough: !byEvents && !isWalked,
    everything: copy.facts.recheck === true,
    signIn: getSignInContext(copy.stores.db, copy.task),
  };
  const wanted = new Set(request.everything ? copy.ledger.listGuestPaths() : []);
  const left = new Map<string, UncollectedPaths[number]>();
  const fits = createListQuota();
  // The listing is sorted, so a new database comes before its side files.
  const hasFile = (path: string): boolean =>
    wanted.has(path) || left.get(path)?.folder === false || asFile(copy.ledger.get(path).guest) !== null;

  const read = async (channel: FrameChannel): Promise<Extract<z.infer<typeof Listing>, { done: unknown }>['done']> => {
    for (let count = 0, length = 0; ; ) {
      const message = await channel.readMessage(Listing);
      // A repository that is gone says nothing about where HEAD should be.
      if ('done' in message && repositories[0] === '' && message.done.stamps?.[0])
        recordHead(copy, message.done.head ?? null);
      if ('done' in message) return message.done;
      // An empty message counts too, so that the guest cannot send an endless listing.
      count += message.paths.length || 1000;
      for (const [path, folder] of message.paths) {
        length += path.length;
        if (!isValidPath(path)) throw protocolViolation('a path that leads out of the folder');
        const tracked = copy.ledger.get(path).guest !== null;
        const parents = ancestorsOf(path);
        if (!tracked && (parents.length > LIMITS.folderDepth || parents.some((parent) => left.has(parent)))) continue;
        const reason = tracked ? null : (checkPathLimits(copy, path) ?? rules.getReason(path, folder, hasFile));
        if (!reason) wanted.add(path);
        else if (reason !== WITHHOLD_REASONS.temporary && fits(path, reason)) left.set(path, { path, folder, reason });
      }
      if (count > 2 * LIMITS.pathsPerFolder || length > MAX_LISTING_CHARACTERS) throw tooManyPaths(copy);
    }
  };
  const { known, busy, signedIn, unsynced = false, stamps = [] } = await files.exchange(request, read, signal);
  if (busy) onBusy?.();
  if (signedIn) markSignedIn(copy.stores.db, copy.task);
  if (!known) throw new UnknownCopyError();
  if (wanted.size > BATCH_SIZE) {
    const added = [...wanted].filter((path) => copy.ledger.get(path).guest === null).length;
    if (copy.ledger.count() + added > LIMITS.pathsPerFolder) throw tooManyPaths(copy);
  }
  for (const path of copy.facts.git ? ['', ...repositories] : []) left.delete(joinPath(path, '.git'));
  return { wanted: [...wanted], left: [...left.values()], unsynced, stamps: toRepositoryStamps(repositories, stamps) };
}

/**
 * Stores the bytes that precede a path's status message. The host hashes them itself, since the guest is not trusted.
 */
async function receivePath(
  copy: Copy,
  channel: FrameChannel,
  space: { bytes: number },
): Promise<[PathStatus, StoredBlob | null]> {
  let frame = await channel.readFrame(PathStatus);
  if (!Buffer.isBuffer(frame) && frame.type !== 'file') return [frame, null];
  let [hasNotice, isStoredForm] = [false, false];
  async function* chunks(): AsyncGenerator<Buffer> {
    for (let size = 0; Buffer.isBuffer(frame); frame = await channel.readFrame(PathStatus)) {
      isStoredForm ||= size === 0 && copy.facts.git !== undefined && beginsAsStoredForm(frame);
      size += frame.length;
      space.bytes -= frame.length;
      if (size > LIMITS.collectedFile) throw protocolViolation('a file that never ends');
      if (space.bytes < 0) throw new Failure('disk_full', TOO_FULL_TO_COLLECT);
      hasNotice ||= copy.facts.git !== undefined && frame.includes(PLACEHOLDER);
      yield frame;
    }
  }
  const stored = await copy.stores.blobs.add(chunks());
  if (hasNotice) rememberHash(copy, 'withNotice', stored.hash);
  if (isStoredForm) rememberHash(copy, 'storedForms', stored.hash);
  return [frame as PathStatus, stored];
}

/** Converts a path's status to a version, or to the reason why the path stays in the sandbox. */
function toFetchResult(
  answer: Exclude<PathStatus, { type: 'revoked' }>,
  stored: StoredBlob | null,
  state: PathState,
  support: ModeSupport,
): { version: Version } | { reason: string } {
  switch (answer.type) {
    case 'file':
      return { version: toLedgerVersion(support, state, { ...(stored as StoredBlob), ...answer }) };
    case 'same':
      if (!asFile(state.guest)) throw protocolViolation('a file without its bytes');
      return { version: state.guest };
    case 'link':
      return { version: linkVersion(answer.target) };
    case 'folder':
      return { version: FOLDER };
    case 'gone':
      return { version: null };
    case 'large':
      return { reason: `Larger than ${formatBytes(LIMITS.collectedFile)}. Split or compress it in the sandbox` };
    case 'special':
      return { reason: 'Not an ordinary file' };
    case 'token':
      return { reason: HOLDS_TOKEN };
    case 'unreadable':
      return { reason: `Unreadable: ${answer.why}` };
  }
}

/** The guest deleted these files because they were erased from the folder image. That is no work of the task's. */
function recordRevoked({ ledger, stores }: Copy, paths: readonly string[]): void {
  if (paths.length === 0) return;
  stores.db.transaction(() => {
    for (const path of paths) ledger.update(path, (state) => ({ ...state, guest: null }));
  });
  ledger.revision++;
}

/** Fetches paths into the blob store and the ledger in batches, and returns the paths that could not be fetched. */
export async function fetchPaths(
  copy: Copy,
  files: FileService,
  paths: readonly string[],
  options: { pulled?: boolean; damaged?: ReadonlySet<string>; signal?: AbortSignal },
): Promise<UncollectedPaths> {
  const left: UncollectedPaths = [];
  const folder = copy.folder.name;
  const support = await copy.getModeSupport();
  for (const some of inBatches(paths, BATCH_SIZE)) {
    const batch = some.map((path) => copy.ledger.get(path));
    const space = { bytes: await getCollectableBytes(copy) };
    const [found, times] = [new Map<string, Version>(), new Map<string, number>()];
    const revoked: string[] = [];
    const request = {
      operation: 'fetch',
      folder,
      token: copy.facts.token,
      limit: LIMITS.collectedFile,
      paths: batch.map((state) => [state.path, options.damaged?.has(state.path) ? null : asFile(state.guest)]),
      signIn: getSignInContext(copy.stores.db, copy.task),
    };
    const read = async (channel: FrameChannel): Promise<void> => {
      for (const state of batch) {
        const { path } = state;
        const [answer, stored] = await receivePath(copy, channel, space);
        if (answer.type === 'revoked') {
          revoked.push(path);
          continue;
        }
        if (answer.type === 'token') markSignedIn(copy.stores.db, copy.task);
        const result = toFetchResult(answer, stored, state, support);
        if ('time' in answer && answer.time !== undefined) times.set(path, answer.time);
        if ('version' in result) found.set(path, result.version);
        else left.push({ path, folder: false, reason: result.reason });
      }
      await channel.readMessage(doneMessage(EmptyReply));
    };
    await files.exchange(request, read, options.signal);
    await recordCollected(copy, found, { pulled: options.pulled, times });
    recordRevoked(copy, revoked);
    files.commit(folder);
  }
  return left;
}

/**
 * Brings the files that changed in the sandbox's copy to the host's store. The returned stamps show whether commits
 * changed too.
 */
export async function collectChanges(
  copy: Copy,
  files: FileService,
  rules: WithholdingRules,
  options: CollectOptions = {},
): Promise<RepositoryStamps> {
  const { signal } = options;
  const damaged = new Set(
    options.byEvents ? [] : (await findDamagedChanges(copy)).filter(isInSandbox).map(({ path }) => path),
  );
  // The guest does not enter a new folder with a cache's name. If that folder is not withheld after all, another round
  // is needed.
  for (let round = 1; ; round++) {
    const { wanted, left, unsynced, stamps } = await listChangedPaths(copy, files, rules, options);
    // Git's own files and withheld paths are never fetched, but must still survive a crash. A fetch would sync them
    // too.
    if (unsynced && wanted.length === 0) await files.request({ operation: 'sync' }, EmptyReply, signal);
    const refused = await fetchPaths(copy, files, [...new Set([...wanted, ...damaged])], { damaged, signal });
    damaged.clear();
    const all = [...left, ...refused].sort((a, b) => (a.path < b.path ? -1 : 1));
    const fits = createListQuota();
    if (copy.facts.recheck) distrustChanges(copy);
    copy.updateFacts({ left: all.filter(({ path, reason }) => fits(path, reason)), recheck: undefined });
    if (!options.byEvents || wanted.some((path) => copy.ledger.get(path).guest === null))
      await locateStrayFiles(copy, files, signal);
    const isIncludedCache = (path: string): boolean =>
      CACHE_NAMES.includes(nameOf(path)) && copy.ledger.get(path).guest === FOLDER;
    if (round === 8 || !wanted.some(isIncludedCache)) return stamps;
  }
}
