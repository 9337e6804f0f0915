import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { makePrivateDirectory } from '../../base/files.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { isDiskFull } from '../../store/disk-space.ts';
import type { Copy } from '../copy.ts';
import { describeLostCopy } from '../guest/create-copy.ts';
import { EmptyReply, type FileService } from '../guest/file-service.ts';
import { buildFolderImage } from './build.ts';
import { EVICTED, listDrives, mountFolderImage } from './mounted.ts';
import { readPackHeader } from './pack.ts';
import { digestWithholding, type PruneReasons, pruneFolder } from './prune.ts';
import { deleteReference, readReference, writeReference } from './reference.ts';
import type { FolderImageStore, PackReader } from './store.ts';

export interface TaskImageHooks {
  onProgress(step: string | null): void;
  onNotice(text: string): void;
  onRevoked(): void;
  abortStart(reason: string): Promise<void>;
}

/** The copies that have just been made from a folder image, and the path of its tree. */
export interface NewCopies {
  copies: readonly Copy[];
  tree: string;
}

function explain(error: unknown, what: string, signal: AbortSignal): unknown {
  if (error instanceof Failure || signal.aborted) return error;
  if (isDiskFull(error))
    return new Failure('disk_full', `${what}, because this computer's disk is full. Make room, then try again.`);
  return new Failure('sync_failed', `${what}: ${getErrorMessage(error)}`);
}

/** One task's folder image, from one start of its machine to the next. */
export class TaskImage {
  readonly #store: FolderImageStore;
  readonly #hooks: TaskImageHooks;
  /** The directory of the machine that is starting or running, if it can take drives. */
  #directory: string | null = null;
  /** The copies that were put in the image for this start, and that the guest has yet to be told of. */
  #fresh: Copy[] = [];
  #isMounted = false;
  readonly #prunedFor = new WeakMap<Copy, string>();
  readonly #reasons = new WeakMap<Copy, PruneReasons>();
  /** A machine that is starting has its packs open. It lets go of nothing, since it catches up when it mounts them. */
  readonly #startingReader: PackReader = { release: async () => true, evict: () => this.#hooks.abortStart(EVICTED) };
  readonly #startingIn: Set<PackReader>[] = [];

  constructor(store: FolderImageStore, hooks: TaskImageHooks) {
    this.#store = store;
    this.#hooks = hooks;
  }

  /** An image is made only for a disk that holds no copy, and has never lain over another image. */
  isWanted(directory: string, hasDisk: boolean, copies: readonly Copy[]): boolean {
    const isBlank = copies.every(({ facts }) => facts.token === undefined) && !readReference(directory)?.isInUse;
    return isBlank || !hasDisk;
  }

  async build(directory: string, copies: readonly Copy[], signal: AbortSignal): Promise<void> {
    const lost = copies.filter(({ facts }) => facts.token !== undefined);
    const { onProgress, onNotice } = this.#hooks;
    try {
      await makePrivateDirectory(directory);
      await deleteReference(directory);
      this.#fresh = await buildFolderImage(this.#store, copies, directory, { signal, onProgress });
    } catch (error) {
      throw explain(error, 'Your folders could not be copied for the sandbox', signal);
    } finally {
      onProgress(null);
    }
    for (const copy of lost) if (this.#fresh.includes(copy)) onNotice(describeLostCopy(copy, null));
    this.#store.sweep().catch(console.error);
  }

  /** Has the next scan look through the packs of a machine that is about to start, which may have changed meanwhile. */
  beginStart(directory: string, copies: readonly Copy[]): void {
    this.dropRemovedFolders(directory, copies);
    const packs = readReference(directory)?.packs ?? [];
    for (const copy of copies) {
      const { name, blocks } = packs.find(({ root }) => root === copy.folder.path) ?? {};
      const hasGrown = name && readPackHeader(this.#store.pathOf(name))?.blocks !== blocks;
      if (hasGrown) this.#reasons.set(copy, { ...this.#reasons.get(copy), grown: name });
      this.#prunedFor.delete(copy);
    }
  }

  /** Returns the drives for the machine that is starting in `directory`. */
  openDrives(directory: string, copies: readonly Copy[]): string[] {
    this.#directory = directory;
    this.#fresh = this.#fresh.filter((copy) => copies.includes(copy));
    const reference = readReference(directory);
    for (const { name } of reference?.packs ?? [])
      if (name) this.#startingIn.push(this.#store.readersOf(name).add(this.#startingReader));
    return listDrives(this.#store, reference);
  }

  /** Whether the machine in `directory` is given the contents of this real folder as a drive. */
  hasFolder(directory: string, root: string): boolean {
    return readReference(directory)?.packs.some((pack) => pack.root === root && pack.name) ?? false;
  }

  /** From its next start on, the machine can read nothing of the folders that its task no longer has. */
  dropRemovedFolders(directory: string, copies: readonly Copy[]): void {
    const reference = readReference(directory);
    const removed = reference?.packs.filter(
      ({ root, name }) => name && !copies.some(({ folder }) => folder.path === root),
    );
    if (!reference || !removed?.length) return;
    for (const pack of removed) pack.name = null;
    writeReference(directory, reference);
  }

  /** Mounts the image in a sandbox that has just started. Returns null if it has none. */
  async mount(sandbox: Sandbox, files: FileService, signal: AbortSignal): Promise<NewCopies | null> {
    const [directory, fresh] = [this.#directory, this.#fresh];
    [this.#directory, this.#fresh] = [null, []];
    const reference = directory === null ? null : readReference(directory);
    this.#isMounted = reference !== null;
    if (directory === null || !reference) return null;
    await mountFolderImage({ ...this.#hooks, store: this.#store, directory, sandbox, files, fresh, signal });
    this.endStart();
    const copies = fresh.filter(({ facts }) => facts.token !== undefined);
    return { copies, tree: this.#store.pathOf(reference.tree) };
  }

  /** Call it when a start is over, whether or not it succeeded. */
  endStart(): void {
    for (const readers of this.#startingIn.splice(0)) readers.delete(this.#startingReader);
  }

  /** Call it before the sandbox stops. See `keep_moved` in the guest's mounting.py. */
  async keepMovedFiles(files: FileService): Promise<void> {
    if (this.#isMounted) await files.request({ operation: 'keepMoved' }, EmptyReply);
  }

  /** Call it when a scan has found paths gone that the sandbox holds. */
  noteVanished(copy: Copy): void {
    this.#reasons.set(copy, { ...this.#reasons.get(copy), hasVanished: true });
  }

  /**
   * Erases from the folder's packs what the copy's last scan has withheld, and is quick if that is nothing new. What is
   * merely gone waits for a full scan, since looking for it takes as long.
   */
  async prune(copy: Copy, isAfterFullScan: boolean, signal: AbortSignal): Promise<void> {
    const digest = digestWithholding(copy);
    const reasons = this.#reasons.get(copy);
    const isDue = copy.facts.hasWithdrawn || this.#prunedFor.get(copy) !== digest || (reasons && isAfterFullScan);
    if (copy.facts.rules === undefined || !isDue) return;
    await pruneFolder(this.#store, copy, reasons ?? {}, signal).catch((error: unknown) => {
      throw explain(
        error,
        `What is kept out of ${copy.folder.name} could not be erased from the sandbox's drive`,
        signal,
      );
    });
    this.#reasons.delete(copy);
    this.#prunedFor.set(copy, digest);
  }
}
