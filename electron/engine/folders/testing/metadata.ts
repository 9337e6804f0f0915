import { lstatSync, lutimesSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import koffi from 'koffi';
import { readTree, temporaryDirectory } from './tree.ts';

// Reads and writes the metadata of files. It uses none of the engine's own code, since it is there to check that code.

export interface FileMetadata {
  inode: bigint;
  /** The modification time in nanoseconds. */
  modified: bigint;
  /** The extended attributes by name, in Latin-1. An ACL is one of them. */
  attributes: Record<string, string>;
}

export const TAGS = 'user.xdg.tags';
export const ACL = 'system.posix_acl_access';
export const DEFAULT_ACL = 'system.posix_acl_default';

const library = process.platform === 'linux' ? koffi.load(null) : null;
const listxattr = library?.func('intptr_t llistxattr(str, void *, size_t)');
const getxattr = library?.func('intptr_t lgetxattr(str, str, void *, size_t)');
const setxattr = library?.func('int lsetxattr(str, str, const void *, size_t, int)');
const buffer = Buffer.alloc(4096);

export function readAttributes(path: string): FileMetadata['attributes'] {
  const read = (length = 0): string => buffer.toString('latin1', 0, Math.max(0, length));
  const names = read(listxattr?.(path, buffer, buffer.length)).split('\0');
  return Object.fromEntries(
    names
      .filter((name) => /^(user|system)\./.test(name))
      .map((name) => [name, read(getxattr?.(path, name, buffer, buffer.length))]),
  );
}

export function setAttribute(path: string, name: string, value: string): void {
  if (setxattr?.(path, name, Buffer.from(value, 'latin1'), value.length, 0) !== 0)
    throw new Error(`${name} could not be set on ${path}.`);
}

/** The kernel's form of an ACL that lets one more account read and write. The file's mode becomes 660. */
export function aclFor(account: number): string {
  const [owner, user, group, mask, others] = [1, 2, 4, 16, 32];
  const entries = [
    [owner, 6],
    [user, 6],
    [group, 4],
    [mask, 6],
    [others, 0],
  ];
  const words = entries.flatMap(([tag = 0, bits = 0]) => [tag | (bits << 16), tag === user ? account : -1]);
  return Buffer.from(Int32Array.of(2, ...words).buffer).toString('latin1');
}

export function setDate(path: string, date: string | number): void {
  lutimesSync(path, new Date(date), new Date(date));
}

/** Gives everything in a folder, and the folder itself, a date and tags of its own. */
export function stampTree(root: string): void {
  for (const [index, path] of ['', ...Object.keys(readTree(root)).sort()].entries()) {
    const place = join(root, path);
    if (!lstatSync(place).isSymbolicLink()) setAttribute(place, TAGS, `tags of ${path}`);
    setDate(place, Date.parse('2019-03-01T12:00:00.123Z') + index * 86_400_000);
  }
}

export function readFileMetadata(path: string): FileMetadata {
  const { ino, mtimeNs } = lstatSync(path, { bigint: true });
  return { inode: ino, modified: mtimeNs, attributes: readAttributes(path) };
}

/** Reads the metadata of each path. The path `''` is the folder itself. */
export function readTreeMetadata(root: string, paths = Object.keys(readTree(root))): Record<string, FileMetadata> {
  return Object.fromEntries(['', ...paths].map((path) => [path, readFileMetadata(join(root, path))]));
}

/** Drops the inodes, for comparing files that may have been recreated. */
export function withoutInodes(carried: Record<string, FileMetadata>): Record<string, Omit<FileMetadata, 'inode'>> {
  return Object.fromEntries(Object.entries(carried).map(([path, { inode: _, ...rest }]) => [path, rest]));
}

function supportsAttributes(): boolean {
  const directory = temporaryDirectory();
  try {
    setAttribute(directory, TAGS, 'probe');
    setAttribute(directory, DEFAULT_ACL, aclFor(1234));
    return true;
  } catch {
    console.warn('Attributes are not tested: that needs Linux 6.6 or later, whose /dev/shm can hold them.');
    return false;
  } finally {
    rmSync(directory, { recursive: true });
  }
}

export const HAS_ATTRIBUTES = supportsAttributes();
