import type { HeldPath } from '../../protocol/changes.ts';
import type { FailureCode, Oversize } from '../../protocol/failure.ts';
import type { Folder } from '../../protocol/task.ts';
import { succeeds } from '../base/errors.ts';
import { readAll } from '../base/streams.ts';
import { getTaskPaths } from '../sandbox/layout.ts';
import type { BlobStore } from '../store/blobs.ts';
import type { Database } from '../store/database.ts';
import { listCopyRows, saveCopyFacts } from '../store/tables/copies.ts';
import { type FileSystem, HostFolder } from './host/folder.ts';
import { readModeSupport } from './host/mode-support.ts';
import { Ledger } from './state/ledger.ts';
import type { ModeSupport } from './state/modes.ts';
import type { FileVersion } from './state/version.ts';

/** The storage that all copies share. */
export interface Stores {
  db: Database;
  blobs: BlobStore;
  /** Tests pass a stand-in for the host's file system here. */
  io?: FileSystem;
}

/** What is known about a copy as a whole. It is stored as JSON, so the property names must not change. */
export interface CopyFacts {
  /** A value that identifies the copy's root in the sandbox. It is set only once the first copy is complete. */
  token?: string;
  /** A first copy was begun, so without `token` the sandbox may hold a part of it. */
  begun?: boolean;
  /** Why the last first copy failed, with what it depended on: a summary of the folders, and the room on the host. */
  failedCopy?: { code: FailureCode; message: string; oversize?: Oversize; situation: string; hostRoom: number | null };
  /** The real folder's device, inode and birth time. */
  identity?: string;
  /** The paths that stay in the sandbox and are not collected, each with the reason. */
  left?: (HeldPath & { folder: boolean })[];
  /** Maps the hash of a deleted file to the path in `left` that the task moved it to. */
  strays?: Record<string, string>;
  /** Maps a folder that the task removed to a withheld name in the real folder, which an apply will leave behind. */
  staying?: Record<string, string>;
  /** The paths of the real folder that the last scan could not bring into the copy, each with the reason. */
  unavailable?: HeldPath[];
  /** The paths that could not be sent to the sandbox, each with the reason. Some may have arrived since. */
  uncopied?: HeldPath[];
  /** The likely secrets that stay out of the copy, each with the evidence. It is absent until the first scan. */
  secrets?: HeldPath[];
  /** How many paths the user keeps out by a choice or an ignore file of their own. */
  keptOut?: number;
  /** The problems with the folder's rules that the user has already been told of. */
  warnings?: string[];
  /** The paths that are read as ignore files because an ignore file is a symbolic link to them. */
  linkedRules?: string[];
  /** The hashes of collected files that contain the placeholder text for a withheld file. */
  withNotice?: string[];
  /** The hashes of collected files that are in the form that a git filter stores, such as LFS pointers. */
  storedForms?: string[];
  /** The digest of the folder's withholding rules at the last full scan. */
  rules?: string;
  /** A path has been withheld that the copy had, and its contents have yet to be erased from the folder images. */
  hasWithdrawn?: boolean;
  /** The version of the secret-detection rules that every file in the ledger has been searched with. */
  searchedWith?: number;
  /**
   * The commits that the copy's refs named and the real repository lacked when the sandbox stopped. It is absent after
   * a crash.
   */
  ownCommits?: string[];
  /** Why the last attempt to collect the copy's changes failed. */
  uncollectable?: string;
  /** The ledger may be older than the sandbox, so the next collection must look at every path. */
  recheck?: boolean;
  /** The user's HEAD as last mirrored into the copy's repository, and a digest of what was withheld then. */
  git?: { commit: string; branch: string; withheld?: string };
  /** The user's branch and commit that the task's work began on. */
  base?: { commit: string; branch: string };
  /** The user's HEAD as it was last described to the model. */
  toldHead?: { commit: string; branch: string };
}

/** One task's copy of one folder. It joins the ledger of the copy's paths, the real folder and the stored facts. */
export class Copy {
  readonly id: number;
  readonly task: string;
  /** Only its `readOnly` ever changes. */
  folder: Folder;
  readonly stores: Stores;
  readonly ledger: Ledger;
  #host: HostFolder;
  #facts: CopyFacts;
  #modeSupport: Promise<ModeSupport> | undefined;

  constructor(stores: Stores, id: number, task: string, folder: Folder, facts: CopyFacts) {
    this.id = id;
    this.task = task;
    this.folder = folder;
    this.stores = stores;
    this.ledger = new Ledger(stores.db, id);
    this.#host = new HostFolder(folder.path, stores.io);
    this.#facts = facts;
  }

  get host(): HostFolder {
    return this.#host;
  }

  /** Reaches the real folder through another view of it, until the result is disposed of. */
  overrideHost(view: HostFolder): Disposable {
    const previous = this.#host;
    this.#host = view;
    return {
      [Symbol.dispose]: () => {
        this.#host = previous;
      },
    };
  }

  /** Finds out, once, what the real folder's disk stores of a file's permissions. */
  getModeSupport(): Promise<ModeSupport> {
    this.#modeSupport ??= readModeSupport(this.folder.path, this.#host.io.platform);
    return this.#modeSupport;
  }

  get guestPath(): string {
    return `${getTaskPaths(this.stores.db, this.task).work}/${this.folder.name}`;
  }

  get facts(): CopyFacts {
    return this.#facts;
  }

  updateFacts(facts: CopyFacts): void {
    const next = { ...this.#facts, ...facts };
    if (JSON.stringify(next) === JSON.stringify(this.#facts)) return;
    saveCopyFacts(this.stores.db, this.id, JSON.stringify(next));
    this.#facts = next;
    this.ledger.revision++;
  }

  /**
   * Forgets what the sandbox held when it is given up on purpose, so that the next sandbox is filled like a first one.
   */
  forgetSandbox(): void {
    this.ledger.forgetGuest();
    this.updateFacts({
      token: undefined,
      begun: undefined,
      failedCopy: undefined,
      left: [],
      ownCommits: [],
      uncollectable: undefined,
      recheck: undefined,
    });
  }

  /** Streams a version from the blob store, or else from the real file. Wrong bytes throw, at the latest at the end. */
  streamVersion(path: string, file: FileVersion): AsyncGenerator<Buffer> {
    return this.stores.blobs.has(file.hash) ? this.stores.blobs.read(file.hash) : this.host.read(path, file);
  }

  /** Reads a whole version. Returns null when neither the blob store nor the real folder has it any more. */
  async loadVersion(path: string, file: FileVersion): Promise<Buffer | null> {
    try {
      return await readAll(this.streamVersion(path, file));
    } catch {
      return null;
    }
  }

  /** Saves a version in the blob store while the real folder still has it. Returns false when it is too late. */
  async preserveVersion(path: string, file: FileVersion): Promise<boolean> {
    if (await this.stores.blobs.isIntact(file.hash)) return true;
    return succeeds(this.stores.blobs.add(this.host.read(path, file)));
  }
}

export function loadCopies(stores: Stores, task: string): Copy[] {
  return listCopyRows(stores.db, task).map(
    ({ id, folder, facts }) => new Copy(stores, id, task, folder, JSON.parse(facts)),
  );
}
