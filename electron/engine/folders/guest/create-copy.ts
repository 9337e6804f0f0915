import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Copy } from '../copy.ts';
import { forgetUncollectedHeads } from '../git/work/heads.ts';
import { markRepositoriesAbsent } from '../git/work/records.ts';
import { withFastWalk } from '../host/fast-walk.ts';
import { type HostFolder, toFileStamp } from '../host/folder.ts';
import { type ScanOptions, scanHost } from '../host/scan.ts';
import type { WithholdingRules } from '../host/withholding/rules.ts';
import { createProgressReporter } from '../progress.ts';
import { estimateFolderSize } from '../space/measure.ts';
import { ancestorsOf } from '../state/paths.ts';
import { isChanged, type PathState } from '../state/reconcile.ts';
import { FOLDER } from '../state/version.ts';
import { EmptyReply, type FileService } from './file-service.ts';
import { rsyncToGuest } from './rsync.ts';
import { createSendReporter, type OnProgress, sendPendingPaths } from './send.ts';

const PAGE_SIZE = 2000;
/** Scanning a file takes about as long as hashing this many more bytes. */
const SCAN_BYTES_PER_FILE = 100_000;

export interface CreateCopyOptions {
  /** Nothing but Guesthouse's own copying has ever run on this sandbox's disk, so rsync is safe to use. */
  untouched: boolean;
  /** The real folder has just been scanned, so the scan can be skipped. */
  scanned?: boolean;
  signal: AbortSignal;
  onProgress(step: string): void;
}

/** Returns a callback that reports the progress of the scan before a first copy. */
export async function createScanReporter(
  { stores, host, folder }: Copy,
  onProgress: (step: string) => void,
  signal: AbortSignal,
): Promise<ScanOptions['onProgress']> {
  const { paths: files, bytes } = await estimateFolderSize(stores.db, host, { reuse: true, signal });
  const report = createProgressReporter(`Reading ${folder.name}`, { files, bytes }, SCAN_BYTES_PER_FILE, onProgress);
  return (paths, read) => report({ files: paths, bytes: read });
}

/** Records that the sandbox holds nothing of a copy that is about to be made anew. Call it in a transaction. */
export function forgetGuestCopy(copy: Copy): void {
  copy.updateFacts({ token: undefined, git: undefined, left: [], recheck: undefined });
  copy.ledger.forgetGuest();
  forgetUncollectedHeads(copy);
  markRepositoriesAbsent(copy);
}

/** `aside` is where the sandbox has put whatever stood in the copy's place. */
export function describeLostCopy(copy: Copy, aside: string | null): string {
  const kept = aside ? ` What stood in its place is in ${aside}.` : '';
  return `The sandbox had lost its copy of ${copy.folder.name}, so it was made again, with the task's collected changes.${kept}`;
}

/** Whether the sandbox holds the copy that the ledger describes. */
export async function hasGuestCopy(copy: Copy, files: FileService): Promise<boolean> {
  const { token } = await files.request(
    { operation: 'identify', folder: copy.folder.name },
    z.object({ token: z.string().nullable() }),
  );
  return token !== null && token === copy.facts.token;
}

/**
 * Yields pages of the unsent paths whose bytes are in the real folder. The task's own versions come from the blob
 * store.
 */
function* listUnsentHostPaths(copy: Copy): Generator<PathState[]> {
  const changed = new Set(copy.ledger.changed().map((state) => state.path));
  for (const page of copy.ledger.unsentPages(PAGE_SIZE)) {
    yield page.filter(
      (state) => !isChanged(state) && !state.pulled && !ancestorsOf(state.path).some((path) => changed.has(path)),
    );
  }
}

/** Whether a file kept the ledger's version for the whole time that rsync ran. */
async function isUnchanged(host: HostFolder, state: PathState): Promise<boolean> {
  if (state.host === FOLDER) return true;
  const stats = await host.stat(state.path);
  if (stats && state.stamp !== null) return toFileStamp(stats) === state.stamp;
  return (await host.observe(state.path)).version === state.host;
}

async function copyByRsync(
  copy: Copy,
  sandbox: Sandbox,
  signal: AbortSignal,
  onProgress: OnProgress,
): Promise<boolean> {
  function* paths(): Generator<string> {
    for (const page of listUnsentHostPaths(copy)) for (const state of page) yield state.path;
  }
  if (!(await rsyncToGuest(copy, sandbox, paths(), { signal, onProgress }))) return false;
  const host = await withFastWalk(copy.host);
  for (const page of listUnsentHostPaths(copy)) {
    const unchanged: boolean[] = [];
    for (const state of page) unchanged.push(await isUnchanged(host, state).catch(() => false));
    const arrived = new Set(page.filter((_, index) => unchanged[index]).map((state) => state.path));
    copy.stores.db.transaction(() => {
      for (const { path } of page)
        copy.ledger.update(path, (state) => ({
          ...state,
          guest: arrived.has(path) ? state.copy : UNKNOWN_VERSION,
          // rsync has set each file's time. A folder's time changes again as its contents arrive, so it is sent later.
          timeUnsent: state.host === FOLDER,
        }));
    });
  }
  return true;
}

/**
 * Stands for whatever rsync made of a file that changed meanwhile. It equals no real version, so the file is sent
 * again.
 */
const UNKNOWN_VERSION = 'link:';

/**
 * Creates the sandbox's copy from scratch: the real folder's files, with the task's collected changes on top. If an
 * unknown folder was in its place, this returns the path to which that folder was moved.
 */
export async function createGuestCopy(
  copy: Copy,
  sandbox: Sandbox,
  files: FileService,
  rules: WithholdingRules,
  options: CreateCopyOptions,
): Promise<string | null> {
  const { signal } = options;
  const folder = copy.folder.name;
  if (!options.scanned)
    await scanHost(copy, rules, { signal, onProgress: await createScanReporter(copy, options.onProgress, signal) });
  const create = async (keep: boolean): Promise<string | null> => {
    const { aside } = await files.request(
      { operation: 'create', folder, keep },
      z.object({ aside: z.string().max(500).nullable() }),
      signal,
    );
    copy.stores.db.transaction(() => forgetGuestCopy(copy));
    return aside;
  };
  const aside = await create(copy.facts.token !== undefined);
  const report = (): OnProgress => createSendReporter(copy, options.onProgress);
  if (options.untouched && copy.ledger.count() > 0 && !(await copyByRsync(copy, sandbox, signal, report())))
    await create(false);

  let { stale } = await sendPendingPaths(copy, files, { force: true, signal, onProgress: report() });
  for (let attempt = 0; attempt < 2 && stale.length > 0; attempt++) {
    await scanHost(copy, rules, { signal });
    ({ stale } = await sendPendingPaths(copy, files, { force: true, signal }));
  }
  const token = randomUUID();
  await files.request({ operation: 'seal', folder, token }, EmptyReply, signal);
  copy.updateFacts({ token });
  return aside;
}
