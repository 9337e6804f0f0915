import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Copy } from '../copy.ts';
import { forgetUncollectedHeads } from '../git/heads.ts';
import { markAbsent } from '../git/records.ts';
import { forWalking } from '../host/direct.ts';
import { type HostFolder, stampOf } from '../host/folder.ts';
import { scanHost } from '../host/scan.ts';
import type { Withholding } from '../host/withhold.ts';
import { ancestorsOf } from '../names.ts';
import { isChanged, type PathState } from '../reconcile.ts';
import { FOLDER } from '../version.ts';
import { rsyncInto } from './rsync.ts';
import { type OnProgress, sendUnsent } from './send.ts';
import { type FileService, Nothing } from './service.ts';

const PAGE = 2000;

export interface FillOptions {
  /** Nothing but Guesthouse's own copying has ever run on this sandbox's disk, so rsync is safe to use. */
  untouched: boolean;
  /** The real folder has just been scanned, so the scan can be skipped. */
  scanned?: boolean;
  signal: AbortSignal;
  onProgress(step: string): void;
}

function count(amount: number): string {
  return String(Math.floor(amount)).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** Returns a callback that reports the progress of the scan before a first copy. */
export function readingOf(copy: Copy, onProgress: (step: string) => void): (paths: number) => void {
  return (paths) => onProgress(`Reading ${copy.folder.name}: ${count(paths)} ${paths === 1 ? 'file' : 'files'}`);
}

/** Whether the sandbox holds the copy that the ledger describes. */
export async function hasCopy(copy: Copy, files: FileService): Promise<boolean> {
  const { token } = await files.ask(
    { operation: 'identify', folder: copy.folder.name },
    z.object({ token: z.string().nullable() }),
  );
  return token !== null && token === copy.facts.token;
}

/**
 * Yields pages of the unsent paths whose bytes are in the real folder. The task's own versions come from the blob
 * store.
 */
function* fromHost(copy: Copy): Generator<PathState[]> {
  const changed = new Set(copy.ledger.changed().map((state) => state.path));
  for (const page of copy.ledger.unsentPages(PAGE)) {
    yield page.filter(
      (state) => !isChanged(state) && !state.pulled && !ancestorsOf(state.path).some((path) => changed.has(path)),
    );
  }
}

/** Whether a file kept the ledger's version for the whole time that rsync ran. */
async function stayedStill(host: HostFolder, state: PathState): Promise<boolean> {
  if (state.host === FOLDER) return true;
  const stats = await host.stat(state.path);
  if (stats && state.stamp !== null) return stampOf(stats) === state.stamp;
  return (await host.observe(state.path)).version === state.host;
}

async function copyByRsync(
  copy: Copy,
  sandbox: Sandbox,
  signal: AbortSignal,
  onProgress: OnProgress,
): Promise<boolean> {
  function* paths(): Generator<string> {
    for (const page of fromHost(copy)) for (const state of page) yield state.path;
  }
  if (!(await rsyncInto(copy, sandbox, paths(), { signal, onProgress }))) return false;
  const host = await forWalking(copy.host);
  for (const page of fromHost(copy)) {
    const still: boolean[] = [];
    for (const state of page) still.push(await stayedStill(host, state).catch(() => false));
    const arrived = new Set(page.filter((_, index) => still[index]).map((state) => state.path));
    copy.stores.db.transaction(() => {
      for (const { path } of page)
        copy.ledger.update(path, (state) => ({
          ...state,
          guest: arrived.has(path) ? state.copy : UNSURE,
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
const UNSURE = 'link:';

/**
 * Creates the sandbox's copy from scratch: the real folder's files, with the task's collected changes on top. If an
 * unknown folder was in its place, this returns the path to which that folder was moved.
 */
export async function fill(
  copy: Copy,
  sandbox: Sandbox,
  files: FileService,
  rules: Withholding,
  options: FillOptions,
): Promise<string | null> {
  const { signal } = options;
  const folder = copy.folder.name;
  if (!options.scanned) await scanHost(copy, rules, { signal, onProgress: readingOf(copy, options.onProgress) });
  const total = copy.ledger.count();
  const sent = { paths: 0, bytes: 0 };
  const onProgress: OnProgress = (paths, bytes) => {
    sent.paths = Math.min(total, sent.paths + paths);
    sent.bytes += bytes;
    const megabytes = sent.bytes >= 1e6 ? `, ${count(sent.bytes / 1e6)} MB` : '';
    options.onProgress(`Copying ${folder}: ${count(sent.paths)} of ${count(total)} files${megabytes}`);
  };

  const create = async (keep: boolean): Promise<string | null> => {
    const { aside } = await files.ask(
      { operation: 'create', folder, keep },
      z.object({ aside: z.string().max(500).nullable() }),
      signal,
    );
    Object.assign(sent, { paths: 0, bytes: 0 });
    copy.stores.db.transaction(() => {
      copy.remember({ token: undefined, git: undefined, left: [], recheck: undefined });
      copy.ledger.forgetGuest();
      forgetUncollectedHeads(copy);
      markAbsent(copy);
    });
    return aside;
  };
  const aside = await create(copy.facts.token !== undefined);
  if (options.untouched && total > 0 && !(await copyByRsync(copy, sandbox, signal, onProgress))) await create(false);

  let { stale } = await sendUnsent(copy, files, { force: true, signal, onProgress });
  for (let attempt = 0; attempt < 2 && stale.length > 0; attempt++) {
    await scanHost(copy, rules, { signal });
    ({ stale } = await sendUnsent(copy, files, { force: true, signal }));
  }
  const token = randomUUID();
  await files.ask({ operation: 'seal', folder, token }, Nothing, signal);
  copy.remember({ token });
  return aside;
}
