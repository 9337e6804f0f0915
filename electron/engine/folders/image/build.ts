import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { isTurnDue, yieldTurn } from '../../base/pacing.ts';
import type { Copy } from '../copy.ts';
import { forgetGuestCopy } from '../guest/create-copy.ts';
import { createProgressReporter } from '../progress.ts';
import { toDiskBytes } from '../space/disk-bytes.ts';
import { checkAdditionsFit } from '../space/fit.ts';
import type { UnchangedPath } from '../state/ledger.ts';
import { encodePath, joinPath } from '../state/paths.ts';
import { asFile, linkTarget } from '../state/version.ts';
import { BLOCK_BYTES, type TreeNode, TreeWriter } from './erofs.ts';
import { fillPack } from './fill-pack.ts';
import { type ContentKey, MAX_PACKS, Pack, sizeOf } from './pack.ts';
import { digestWithholding, isWritable, prunePack, toPackableKey } from './prune.ts';
import { type ImageReference, writeReference } from './reference.ts';
import type { FolderImageStore } from './store.ts';

/** A pack keeps the space of what was erased. It gets no new task once that is more than its contents and this much. */
const MAX_WASTED_BYTES = 16 * 1024 * 1024;
/** These are Linux's limits. Other systems count in characters, and so allow more bytes. */
const MAX_NAME_BYTES = 255;
const MAX_TARGET_BYTES = 4095;
/** Opening a file takes about as long as copying this many bytes. */
const BYTES_PER_FILE = 20_000;

export interface BuildOptions {
  signal: AbortSignal;
  onProgress(step: string): void;
}

/** How a copy's unchanged paths compare with what a pack holds. */
interface Needs {
  paths: number;
  /** What they would take as a plain copy. */
  bytes: number;
  /** The first blocks of the contents that the pack has, and the size of those contents. */
  shared: Set<number>;
  sharedBytes: number;
  /** Maps the contents that the pack lacks to a path that has them. */
  missing: Map<ContentKey, string>;
}

interface PackedCopy {
  copy: Copy;
  pack: Pack;
  paths: number;
}

interface Image {
  reference: ImageReference;
  /** For each copy that is in the image, the unchanged paths that are not. */
  leftOut: Map<Copy, string[]>;
}

/** A large ledger is read as it is needed, and other work is let in meanwhile. */
async function forEachUnchanged(copy: Copy, signal: AbortSignal, visit: (row: UnchangedPath) => void): Promise<void> {
  for (const row of copy.ledger.unchangedPaths()) {
    visit(row);
    if (!isTurnDue()) continue;
    await yieldTurn();
    signal.throwIfAborted();
  }
}

async function findNeeds(copy: Copy, pack: Pack | null, signal: AbortSignal): Promise<Needs> {
  const needs: Needs = { paths: 0, bytes: toDiskBytes(null), shared: new Set(), sharedBytes: 0, missing: new Map() };
  await forEachUnchanged(copy, signal, ({ parent, name, version }) => {
    const file = asFile(version);
    const key = toPackableKey(copy, file);
    needs.paths++;
    needs.bytes += toDiskBytes(file?.size ?? null);
    if (!key) return;
    const block = pack?.contents.get(key);
    if (block === undefined) needs.missing.set(key, joinPath(parent, name));
    else if (!needs.shared.has(block)) {
      needs.shared.add(block);
      needs.sharedBytes += sizeOf(key) + BLOCK_BYTES;
    }
  });
  return needs;
}

function* listMissingFiles({ missing }: Needs): Generator<[path: string, bytes: number]> {
  for (const [key, path] of missing) yield [path, sizeOf(key)];
}

/** Rids a pack of all that the copy does not need. Returns false if the pack cannot or should not be shared. */
async function joinPack(store: FolderImageStore, pack: Pack, needs: Needs): Promise<boolean> {
  if (pack.header.blocks * BLOCK_BYTES > 2 * needs.sharedBytes + MAX_WASTED_BYTES) return false;
  if (needs.missing.size > 0 && !(await isWritable(pack))) return false;
  return prunePack(store, pack, (_key, block) => needs.shared.has(block), false);
}

/** Puts a copy's contents in its folder's newest pack, or in a new one. Returns null if it has none. */
async function packCopy(store: FolderImageStore, copy: Copy, options: BuildOptions): Promise<PackedCopy | null> {
  const { signal } = options;
  const [newest] = await store.listPacks(copy.folder.path);
  let pack = newest ? await Pack.load(store.pathOf(newest)) : null;
  let needs = await findNeeds(copy, pack, signal);
  if (needs.shared.size + needs.missing.size === 0) return null;
  if (!pack || !(await joinPack(store, pack, needs))) {
    if (pack) needs = await findNeeds(copy, null, signal);
    pack = await Pack.create(store.pathOf(store.namePack(copy.folder.path)));
  }
  const before = JSON.stringify(pack.header);
  Object.assign(pack.header, { prunedFor: digestWithholding(copy), folderBytes: needs.bytes });
  if (needs.missing.size > 0) {
    const total = { files: needs.missing.size, bytes: 0 };
    for (const key of needs.missing.keys()) total.bytes += sizeOf(key);
    checkAdditionsFit(copy.stores.db, copy.folder.path, total.bytes, listMissingFiles(needs));
    const onProgress = createProgressReporter(`Copying ${copy.folder.name}`, total, BYTES_PER_FILE, options.onProgress);
    await fillPack(pack, copy, needs.missing, { signal, onProgress });
  } else if (JSON.stringify(pack.header) !== before) await pack.save();
  return { copy, pack, paths: needs.paths };
}

function exceeds(text: string, bytes: number): boolean {
  return text.length * 3 > bytes && encodePath(text).length > bytes;
}

/** Returns null for a path that cannot be in the image. `place` is the pack's number among the image's packs. */
function toNode({ copy, pack }: PackedCopy, place: number, row: UnchangedPath): TreeNode | null {
  const { name, version } = row;
  const [file, target, time] = [asFile(version), linkTarget(version), row.time ?? Date.now()];
  if (exceeds(name, MAX_NAME_BYTES) || exceeds(target ?? '', MAX_TARGET_BYTES)) return null;
  if (target !== null) return { type: 'link', name, time, target };
  if (!file) return { type: 'folder', name, time };
  const block = file.size === 0 ? 0 : pack.contents.get(toPackableKey(copy, file) ?? '');
  return block === undefined
    ? null
    : { type: 'file', name, time, mode: file.mode, size: file.size, pack: place, block };
}

/** Returns the unchanged paths that it left out. They are sent over the link, like the task's own changes. */
async function addToTree(tree: TreeWriter, packed: PackedCopy, place: number, signal: AbortSignal): Promise<string[]> {
  const leftOut: string[] = [];
  let current: { parent: string; path: string; isOpen: boolean; children: TreeNode[] } | undefined;
  const close = (): void => void (current?.isOpen && tree.fill(current.path, current.children));
  await forEachUnchanged(packed.copy, signal, (row) => {
    if (row.parent !== current?.parent) {
      close();
      const path = row.parent ? `${packed.copy.folder.name}/${row.parent}` : packed.copy.folder.name;
      current = { parent: row.parent, path, isOpen: tree.isOpen(path), children: [] };
    }
    const node = current.isOpen && toNode(packed, place, row);
    if (node) current.children.push(node);
    else leftOut.push(joinPath(row.parent, row.name));
  });
  close();
  return leftOut;
}

async function writeImage(
  store: FolderImageStore,
  copies: readonly Copy[],
  options: BuildOptions,
): Promise<Image | null> {
  const { signal } = options;
  const all: PackedCopy[] = [];
  for (const copy of copies) {
    if (all.length === MAX_PACKS) break;
    const packed = await store.withPacks(copy.folder.path, signal, () => packCopy(store, copy, options));
    if (packed) all.push(packed);
  }
  if (all.length === 0) return null;

  const tree = new TreeWriter(all.reduce((sum, { paths }) => sum + paths + 1, 0));
  tree.fill(
    '',
    all.map(({ copy }) => ({ type: 'folder', name: copy.folder.name, time: 0 })),
  );
  const leftOut = new Map<Copy, string[]>();
  for (const [place, packed] of all.entries()) leftOut.set(packed.copy, await addToTree(tree, packed, place, signal));
  const packs: ImageReference['packs'] = all.map(({ copy, pack }) => ({
    root: copy.folder.path,
    name: basename(pack.path),
    revision: pack.header.revision,
    blocks: pack.header.blocks,
  }));
  return {
    reference: { format: 1, tree: await store.saveTree(tree.finish(all.length)), packs, isInUse: false },
    leftOut,
  };
}

/** Returns a text that is the same only for copies that would get the same image, or null if that cannot be told. */
function digestCopies(copies: readonly Copy[]): string | null {
  const parts = copies.map((copy) => [copy.ledger.directories.digestAll(), copy.folder.name, digestWithholding(copy)]);
  return parts.every(([digest]) => digest !== null) ? JSON.stringify(parts) : null;
}

/** Returns an image that was written for equal copies, unless a pack of it has since gained or lost anything. */
async function findImage(
  store: FolderImageStore,
  copies: readonly Copy[],
  digest: string,
  signal: AbortSignal,
): Promise<Image | null> {
  const reference = store.recentImages.get(digest);
  if (!reference || !existsSync(store.pathOf(reference.tree))) return null;
  for (const { root, name, revision, blocks } of reference.packs) {
    const isAsItWas = async (): Promise<boolean> => {
      const pack = name ? await Pack.load(store.pathOf(name)) : null;
      return pack?.header.revision === revision && pack.header.blocks === blocks && !pack.needsErasing;
    };
    if (!(await store.withPacks(root, signal, isAsItWas))) return null;
  }
  return { reference, leftOut: new Map(copies.map((copy) => [copy, []])) };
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
    const digest = digestCopies(copies);
    const found = digest === null ? null : await findImage(store, copies, digest, options.signal);
    const image = found ?? (await writeImage(store, copies, options));
    if (!image) return [];
    const { reference, leftOut } = image;
    writeReference(directory, reference);
    if (digest !== null && copies.every((copy) => leftOut.get(copy)?.length === 0))
      store.recentImages.set(digest, reference);
    for (const [copy, paths] of leftOut) {
      copy.stores.db.transaction(() => {
        forgetGuestCopy(copy);
        copy.ledger.markUnchangedSent();
        for (const path of paths) copy.ledger.update(path, (state) => ({ ...state, guest: null }));
      });
    }
    return [...leftOut.keys()];
  });
}
