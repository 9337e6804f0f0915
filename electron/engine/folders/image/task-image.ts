import { randomUUID } from 'node:crypto';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { makePrivateDirectory } from '../../base/files.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { isDiskFull } from '../../store/disk-space.ts';
import type { Copy } from '../copy.ts';
import { describeLostCopy } from '../guest/create-copy.ts';
import { EmptyReply, type FileService } from '../guest/file-service.ts';
import { buildFolderImage } from './build.ts';
import { listDrives, mountFolderImage } from './mounted.ts';
import { digestWithholding, pruneWithheld } from './prune.ts';
import { deleteReference, readReference, writeReference } from './reference.ts';
import type { FolderImageStore } from './store.ts';

export interface TaskImageHooks {
  onProgress(step: string | null): void;
  onNotice(text: string): void;
  onRevoked(): void;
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

/** One task's folder image, from one start of its machine to the next. `Workspace` calls it under its lock. */
export class TaskImage {
  readonly #store: FolderImageStore;
  readonly #hooks: TaskImageHooks;
  /** The directory of the machine that is starting or running, if it can take drives. */
  #directory: string | null = null;
  /** The copies that were put in the image for this start, and that the guest has yet to be told of. */
  #fresh: Copy[] = [];
  #isMounted = false;
  readonly #prunedFor = new WeakMap<Copy, string>();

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

  /** Returns the drives for the machine that is about to start in `directory`. */
  openDrives(directory: string, copies: readonly Copy[]): string[] {
    this.#directory = directory;
    this.#fresh = this.#fresh.filter((copy) => copies.includes(copy));
    for (const copy of copies) this.#prunedFor.delete(copy);
    this.dropRemovedFolders(directory, copies);
    return listDrives(this.#store, readReference(directory));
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
    const names = fresh.map(({ folder }) => folder.name);
    await mountFolderImage({ ...this.#hooks, store: this.#store, directory, sandbox, files, fresh: names, signal });
    for (const copy of fresh) {
      const token = randomUUID();
      await files.request({ operation: 'adopt', folder: copy.folder.name, token }, EmptyReply, signal);
      copy.updateFacts({ token });
    }
    if (!reference.isInUse) writeReference(directory, { ...(readReference(directory) ?? reference), isInUse: true });
    return { copies: fresh, tree: this.#store.pathOf(reference.tree) };
  }

  /** Call it before the sandbox stops. See `keep_moved` in the guest's mounting.py. */
  async keepMovedFiles(files: FileService): Promise<void> {
    if (this.#isMounted) await files.request({ operation: 'keepMoved' }, EmptyReply);
  }

  /** Erases from the folder's packs what the copy's last scan has withheld. It is quick if that is nothing new. */
  async eraseWithheld(copy: Copy, signal: AbortSignal): Promise<void> {
    const digest = digestWithholding(copy);
    if (copy.facts.rules === undefined || this.#prunedFor.get(copy) === digest) return;
    await pruneWithheld(this.#store, copy, signal).catch((error: unknown) => {
      throw explain(
        error,
        `What is kept out of ${copy.folder.name} could not be erased from the sandbox's drive`,
        signal,
      );
    });
    this.#prunedFor.set(copy, digest);
  }
}
