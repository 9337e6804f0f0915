import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { ancestorsOf, foldName } from '../state/paths.ts';
import { FOLDER, sameContent, type Version } from '../state/version.ts';
import { ACL, type FileMetadata, readTreeMetadata, withoutInodes } from './metadata.ts';
import { isFolder, type Tree, textOf, versionOf } from './tree.ts';
import type { World } from './world.ts';

export interface Snapshot {
  tree: Tree;
  carried: Record<string, FileMetadata>;
}

export interface Write {
  before: Snapshot;
  now: Snapshot;
  /** The version that the write was meant to give each path. */
  meant: ReadonlyMap<string, Version>;
  /** The paths that the ledger had as a file on one side and a folder on the other. */
  replaced: ReadonlySet<string>;
  /** The date that the sandbox had for a path, in milliseconds. An undo has none. */
  sandboxTime?(path: string): number | undefined;
}

export function takeSnapshot(world: World): Snapshot {
  const tree = world.tree();
  return { tree, carried: readTreeMetadata(world.root, Object.keys(tree)) };
}

/** An ACL repeats the file's permissions, which the task may change. So only the account that it names is compared. */
function comparableAttributes({ attributes }: FileMetadata): FileMetadata['attributes'] {
  return { ...attributes, [ACL]: attributes[ACL]?.slice(12, 20) ?? '' };
}

function pathsWith(tree: Tree, text: string | null): string[] {
  return Object.keys(tree).filter((path) => text !== null && textOf(tree[path]) === text);
}

/**
 * Whether the write was to turn a path, a folder above it or another spelling of either from a file into a folder or
 * back.
 */
function changesKind({ before, meant, replaced }: Write, path: string): boolean {
  const places = [...ancestorsOf(path), path].map(foldName);
  return [...meant].some(
    ([at, version]) =>
      places.includes(foldName(at)) &&
      (replaced.has(at) || (before.tree[at] && version && isFolder(before.tree[at]) !== (version === FOLDER))),
  );
}

/** Checks dates, tags, ACLs and inodes after a write that the user did not interfere with. */
export class MetadataOracle {
  /** The metadata that a file had each time that the writer removed it, by path and text. */
  readonly #taken = new Map<string, FileMetadata[]>();

  /** Call it after every write. */
  noteTaken(before: Snapshot, now: Snapshot): void {
    for (const [path, entry] of Object.entries(before.tree)) {
      if (textOf(entry) === null || textOf(entry) === textOf(now.tree[path])) continue;
      const key = `${path}/${textOf(entry)}`;
      this.#taken.set(key, [...(this.#taken.get(key) ?? []), before.carried[path] as FileMetadata]);
    }
  }

  check(write: Write, isUndo: boolean): void {
    const { before, now } = write;
    for (const [path, entry] of Object.entries(now.tree)) {
      const [was, is] = [before.carried[path] as FileMetadata, now.carried[path] as FileMetadata];
      if (isFolder(entry)) {
        if (isFolder(before.tree[path])) assert.deepEqual(is.attributes, was.attributes, `${path} lost its tags.`);
      } else if (sameContent(versionOf(entry), versionOf(before.tree[path]))) {
        assert.equal(is.modified, was.modified, `${path} has its old contents, and another date.`);
        assert.deepEqual(
          comparableAttributes(is),
          comparableAttributes(was),
          `${path} has its old contents, and other tags.`,
        );
        if (!write.meant.has(path)) assert.equal(is.inode, was.inode, `${path} was replaced for no reason.`);
      } else if (textOf(entry) !== null) {
        if (isUndo) this.#checkRestored(write, path);
        else this.#checkApplied(write, path);
      }
    }
  }

  #checkApplied(write: Write, path: string): void {
    const { before, now, meant } = write;
    const is = now.carried[path] as FileMetadata;
    const [from, ...others] = pathsWith(before.tree, textOf(now.tree[path]));
    if (from === undefined) {
      const was = textOf(before.tree[path]) !== null && (before.carried[path] as FileMetadata);
      if (was)
        assert.deepEqual(
          comparableAttributes(is),
          comparableAttributes(was),
          `${path} lost its tags or its ACL by an edit.`,
        );
      return;
    }
    const version = versionOf(now.tree[path]);
    const targets = [...meant.values()].filter((other) => sameContent(other, version));
    if (others.length > 0 || targets.length > 1 || sameContent(versionOf(now.tree[from]), version)) return;
    const was = before.carried[from] as FileMetadata;
    const isPlain = !before.tree[path] && meant.get(from) === null;
    // When a file moves onto another or is replaced after moving, only its date distinguishes a move from a copy.
    if (!isPlain && write.sandboxTime?.(path) !== Number(was.modified / 1000n) / 1000) return;
    assert.equal(is.modified, was.modified, `${from} lost its date by moving to ${path}.`);
    assert.deepEqual(
      comparableAttributes(is),
      comparableAttributes(was),
      `${from} lost its tags or its ACL by moving to ${path}.`,
    );
    if (isPlain && !changesKind(write, from) && !changesKind(write, path))
      assert.equal(is.inode, was.inode, `${from} was copied to ${path}, and not renamed.`);
  }

  /**
   * A restored file must have the metadata that it had when it was removed, or that it has had since under its other
   * name.
   */
  #checkRestored({ before, now }: Write, path: string): void {
    const [is, text] = [now.carried[path] as FileMetadata, textOf(now.tree[path])];
    const elsewhere = pathsWith(before.tree, text).map((other) => before.carried[other] as FileMetadata);
    const known = [...(this.#taken.get(`${path}/${text}`) ?? []), ...elsewhere];
    assert(
      known.some(({ modified }) => modified === is.modified),
      `${path} came back with a date that it never had.`,
    );
    // Undoing an edit leaves the tags as the user has them now.
    assert(
      [...known, before.carried[path]].some(
        (each) => each && isDeepStrictEqual(comparableAttributes(each), comparableAttributes(is)),
      ),
      `${path} came back with tags that it never had.`,
    );
  }
}

/** Checks an undo that directly follows its apply. Folders and the root count too. */
export function assertRestored(now: Snapshot, before: Snapshot): void {
  assert.deepEqual(now.tree, before.tree, 'An undo did not restore what its apply had found.');
  assert.deepEqual(
    withoutInodes(now.carried),
    withoutInodes(before.carried),
    'An undo did not restore dates and tags.',
  );
}
