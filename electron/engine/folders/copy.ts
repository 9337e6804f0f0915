import type { Held } from '../../protocol/changes.ts';
import type { Folder } from '../../protocol/task.ts';
import { placesOf } from '../sandbox/layout.ts';
import type { Blobs } from '../store/blobs.ts';
import type { Database } from '../store/database.ts';
import { listCopyRows, saveCopyFacts } from '../store/tables/copies.ts';
import { type FileSystem, HostFolder } from './host/folder.ts';
import { Ledger } from './ledger.ts';
import type { FileVersion } from './version.ts';

/** What the parts of `folders` share. */
export interface Stores {
  db: Database;
  blobs: Blobs;
  /** The host's file system; the real one unless given. */
  io?: FileSystem;
}

export interface CopyFacts {
  /** Marks the copy's root in the sandbox. Set only once the first copy is whole. */
  token?: string;
  /** The real folder's device, inode and birth time. */
  identity?: string;
  left?: (Held & { folder: boolean })[];
  /** By the hash of a deleted file: the path in `left` that it was moved to. */
  strays?: Record<string, string>;
  /** By folder that the task has removed: a withheld name in the real one, which an apply leaves behind. */
  staying?: Record<string, string>;
  unavailable?: Held[];
  /** The likely secrets that stay out of the copy, each with the evidence. Absent until the folder has been scanned. */
  secrets?: Held[];
  /** How many paths the user keeps out by a choice or an ignore file of their own. */
  keptOut?: number;
  /** What is wrong with the folder's rules, as the user has been told. */
  warnings?: string[];
  /** The paths that an ignore file leads to by a link. */
  linkedRules?: string[];
  /** The hashes of collected files that have git's notice for a withheld file in them. */
  withNotice?: string[];
  /** The hashes of collected files that are what a filter stores in git, such as LFS pointers. */
  storedForms?: string[];
  /** The digest of the folder's rules at the last whole scan. */
  rules?: string;
  /** The version of the rules for secrets that every file in the ledger has been searched with. */
  searchedWith?: number;
  /** The commits that the copy's refs named and the real repository lacked, when the sandbox stopped. Unknown after a crash. */
  ownCommits?: string[];
  /** Why its changes could not be collected at the last try. */
  uncollectable?: string;
  /** The ledger may be older than the sandbox, so the next collection must look at every path. */
  recheck?: boolean;
  /** The user's HEAD as the copy's repository was last given it, and a digest of what was withheld then. */
  git?: { commit: string; branch: string; withheld?: string };
  /** The user's branch and commit that the task's work began on. */
  base?: { commit: string; branch: string };
  /** The user's HEAD as the model was last told of it. */
  toldHead?: { commit: string; branch: string };
}

/** One task's copy of one folder. */
export class Copy {
  readonly id: number;
  readonly task: string;
  readonly folder: Folder;
  readonly stores: Stores;
  readonly ledger: Ledger;
  readonly host: HostFolder;
  #facts: CopyFacts;

  constructor(stores: Stores, id: number, task: string, folder: Folder, facts: CopyFacts) {
    this.id = id;
    this.task = task;
    this.folder = folder;
    this.stores = stores;
    this.ledger = new Ledger(stores.db, id);
    this.host = new HostFolder(folder.path, stores.io);
    this.#facts = facts;
  }

  get guestPath(): string {
    return `${placesOf(this.stores.db, this.task).work}/${this.folder.name}`;
  }

  get facts(): CopyFacts {
    return this.#facts;
  }

  remember(facts: CopyFacts): void {
    const next = { ...this.#facts, ...facts };
    if (JSON.stringify(next) === JSON.stringify(this.#facts)) return;
    saveCopyFacts(this.stores.db, this.id, JSON.stringify(next));
    this.#facts = next;
    this.ledger.revision++;
  }

  /** For a sandbox that is given up on purpose, so that the next one is filled as if it were the first. */
  forgetSandbox(): void {
    this.ledger.forgetGuest();
    this.remember({
      token: undefined,
      left: [],
      ownCommits: [],
      uncollectable: undefined,
      recheck: undefined,
    });
  }

  /** A version's bytes, from the store or else from the real file. Throws, at the latest at the end, if they are wrong. */
  bytes(path: string, file: FileVersion): AsyncGenerator<Buffer> {
    return this.stores.blobs.has(file.hash) ? this.stores.blobs.read(file.hash) : this.host.read(path, file);
  }

  /** Null when neither the store nor the real folder has that version any more. */
  async load(path: string, file: FileVersion): Promise<Buffer | null> {
    const chunks: Buffer[] = [];
    try {
      for await (const chunk of this.bytes(path, file)) chunks.push(chunk);
    } catch {
      return null;
    }
    return Buffer.concat(chunks);
  }

  /** Puts a version into the store while the real folder still has it. False when it is too late for that. */
  async preserve(path: string, file: FileVersion): Promise<boolean> {
    if (await this.stores.blobs.isWhole(file.hash)) return true;
    return this.stores.blobs.add(this.host.read(path, file)).then(
      () => true,
      () => false,
    );
  }
}

export function loadCopies(stores: Stores, task: string): Copy[] {
  return listCopyRows(stores.db, task).map(
    ({ id, folder, facts }) => new Copy(stores, id, task, folder, JSON.parse(facts)),
  );
}
