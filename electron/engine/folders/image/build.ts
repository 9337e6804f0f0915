import { basename } from 'node:path';
import { setImmediate as yieldTurn } from 'node:timers/promises';
import { MAX_DRIVES } from '../../sandbox/sandbox.ts';
import type { Copy } from '../copy.ts';
import { forgetGuestCopy } from '../guest/create-copy.ts';
import { createProgressReporter } from '../progress.ts';
import { toDiskBytes } from '../space/disk-bytes.ts';
import type { UnchangedPath } from '../state/ledger.ts';
import { encodePath, joinPath } from '../state/paths.ts';
import { asFile, linkTarget } from '../state/version.ts';
import { BLOCK_BYTES, buildTree, type TreeFolder, type TreeNode } from './erofs.ts';
import { type ContentSource, fillPack } from './fill-pack.ts';
import { type ContentKey, Pack, sizeOf } from './pack.ts';
import { digestWithholding, isWritable, prunePack, toPackableKey } from './prune.ts';
import { type ImageReference, writeReference } from './reference.ts';
import type { FolderImageStore } from './store.ts';

/** A pack keeps the space of what was erased. It gets no new task once that is more than its contents and this much. */
const MAX_WASTED_BYTES = 16 * 1024 * 1024;
/** These are Linux's limits. Other systems count in characters, and so allow more bytes. */
const MAX_NAME_BYTES = 255;
const MAX_TARGET_BYTES = 4095;
const PATHS_PER_TURN = 5000;
/** Opening a file takes about as long as copying this many bytes. */
const BYTES_PER_FILE = 20_000;

export interface BuildOptions {
  signal: AbortSignal;
  onProgress(step: string): void;
}

/** A file of the tree, whose block is not known until its contents are in the pack. */
type PlannedFile = Extract<TreeNode, { type: 'file' }> & { key: ContentKey | null; parent: string };

/** What the image is to hold of one copy. */
interface Plan {
  copy: Copy;
  /** Its directories by path. `''` is the top. */
  folders: Map<string, TreeFolder>;
  /** For each of its contents, one file that has them. */
  contents: Map<ContentKey, PlannedFile>;
  /** The unchanged paths that the image lacks. They are sent over the link, like the task's own changes. */
  leftOut: string[];
  /** What it would take as a plain copy. */
  bytes: number;
}

function exceeds(text: string, bytes: number): boolean {
  return text.length * 3 > bytes && encodePath(text).length > bytes;
}

/** Returns null for a path that cannot be in an image. */
function toNode(copy: Copy, { parent, name, version, ...row }: UnchangedPath, pack: number): TreeNode | null {
  const [file, target, time] = [asFile(version), linkTarget(version), row.time ?? Date.now()];
  if (exceeds(name, MAX_NAME_BYTES) || exceeds(target ?? '', MAX_TARGET_BYTES)) return null;
  if (target !== null) return { type: 'link', name, time, target };
  if (!file) return { type: 'folder', name, time, children: [] };
  const key = toPackableKey(copy, file);
  const planned: PlannedFile = {
    type: 'file',
    name,
    time,
    mode: file.mode,
    size: file.size,
    pack,
    block: 0,
    key,
    parent,
  };
  return key || file.size === 0 ? planned : null;
}

async function planCopy(copy: Copy, pack: number, signal: AbortSignal): Promise<Plan> {
  const top: TreeFolder = { type: 'folder', name: copy.folder.name, time: 0, children: [] };
  const plan: Plan = {
    copy,
    folders: new Map([['', top]]),
    contents: new Map(),
    leftOut: [],
    bytes: toDiskBytes(null),
  };
  let count = 0;
  for (const row of copy.ledger.unchangedPaths()) {
    const folder = plan.folders.get(row.parent);
    const node = folder && toNode(copy, row, pack);
    if (node) folder.children.push(node);
    else plan.leftOut.push(joinPath(row.parent, row.name));
    if (node?.type === 'folder') plan.folders.set(joinPath(row.parent, row.name), node);
    if (node) plan.bytes += toDiskBytes(node.type === 'file' ? node.size : null);
    const { key } = (node ?? {}) as Partial<PlannedFile>;
    if (key) plan.contents.set(key, node as PlannedFile);
    if (++count % PATHS_PER_TURN > 0) continue;
    await yieldTurn();
    signal.throwIfAborted();
  }
  return plan;
}

/** Returns the folder's newest pack, rid of all that the plan lacks, or null if it cannot or should not be shared. */
async function joinPack(store: FolderImageStore, { copy, contents }: Plan): Promise<Pack | null> {
  const [name] = await store.listPacks(copy.folder.path);
  const pack = name ? await Pack.load(store.pathOf(name)) : null;
  if (!pack) return null;
  const shared = [...contents.keys()].filter((key) => pack.contents.has(key));
  const sharedBytes = shared.reduce((sum, key) => sum + sizeOf(key) + BLOCK_BYTES, 0);
  if (pack.header.blocks * BLOCK_BYTES > 2 * sharedBytes + MAX_WASTED_BYTES) return null;
  if (shared.length < contents.size && !(await isWritable(pack))) return null;
  return (await prunePack(store, pack, contents, false)) ? pack : null;
}

/** Returns whether there were any, in which case the pack has been saved. */
async function addMissingContents(pack: Pack, { copy, contents }: Plan, options: BuildOptions): Promise<boolean> {
  const missing = [...contents].filter(([key]) => !pack.contents.has(key));
  if (missing.length === 0) return false;
  const total = { files: missing.length, bytes: missing.reduce((sum, [, { size }]) => sum + size, 0) };
  const onProgress = createProgressReporter(`Copying ${copy.folder.name}`, total, BYTES_PER_FILE, options.onProgress);
  function* listSources(): Generator<ContentSource> {
    for (const [key, { parent, name }] of missing) yield { key, path: joinPath(parent, name) };
  }
  await fillPack(pack, copy, listSources(), { signal: options.signal, onProgress });
  return true;
}

/** Gives each file its block. One whose contents did not get into the pack is taken out of the tree. */
function placeFiles({ folders, leftOut }: Plan, pack: Pack): void {
  for (const [path, folder] of folders) {
    folder.children = folder.children.filter((node) => {
      const file = node as PlannedFile;
      if (node.type !== 'file' || !file.key) return true;
      file.block = pack.contents.get(file.key) ?? 0;
      if (!file.block) leftOut.push(joinPath(path, file.name));
      return file.block > 0;
    });
  }
}

async function packCopy(
  store: FolderImageStore,
  plan: Plan,
  options: BuildOptions,
): Promise<ImageReference['packs'][0]> {
  const root = plan.copy.folder.path;
  return store.withPacks(root, options.signal, async () => {
    const joined = await joinPack(store, plan);
    const pack = joined ?? (await Pack.create(store.pathOf(store.namePack(root))));
    const before = JSON.stringify(pack.header);
    Object.assign(pack.header, { prunedFor: digestWithholding(plan.copy), folderBytes: plan.bytes });
    if (!(await addMissingContents(pack, plan, options)) && JSON.stringify(pack.header) !== before) await pack.save();
    placeFiles(plan, pack);
    return { root, name: basename(pack.path), revision: pack.header.revision };
  });
}

/**
 * Writes a folder image of the copies' unchanged paths for the machine in `directory`, whose disk must hold none of the
 * copies. Returns the copies that are in it, whose ledgers now say so. The ledgers must be up to date.
 */
export function buildFolderImage(
  store: FolderImageStore,
  copies: readonly Copy[],
  directory: string,
  options: BuildOptions,
): Promise<Copy[]> {
  return store.whileBuilding(async () => {
    const plans: Plan[] = [];
    const packs: ImageReference['packs'] = [];
    for (const copy of copies) {
      // The tree takes one drive.
      const plan = plans.length < MAX_DRIVES - 1 && (await planCopy(copy, plans.length, options.signal));
      if (!plan || plan.contents.size === 0) continue;
      packs.push(await packCopy(store, plan, options));
      plans.push(plan);
    }
    if (plans.length === 0) return [];
    const tops = plans.map(({ folders }) => folders.get('') as TreeFolder);
    const tree = await store.saveTree(buildTree(tops, packs.length));
    writeReference(directory, { format: 1, tree, packs, isInUse: false });
    for (const { copy, leftOut } of plans) {
      copy.stores.db.transaction(() => {
        forgetGuestCopy(copy);
        copy.ledger.markUnchangedSent();
        for (const path of leftOut) copy.ledger.update(path, (state) => ({ ...state, guest: null }));
      });
    }
    return plans.map(({ copy }) => copy);
  });
}
