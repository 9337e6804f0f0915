import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sha256 } from '../../base/hash.ts';
import { ancestorsOf, decodePath, encodePath, joinPath } from '../state/paths.ts';
import { FOLDER, fileVersion, linkVersion, type Version } from '../state/version.ts';

/**
 * What a test puts at a path. Text is Latin-1, one character for each byte. A plain string is a file with the mode 644.
 */
export type Entry = string | { text: string; mode: number } | { link: string } | { folder: number } | null;
export type Tree = Record<string, Entry>;

export const DIRECTORY = { folder: 0o755 };

export function temporaryDirectory(): string {
  return fs.realpathSync(fs.mkdtempSync(join(fs.existsSync('/dev/shm') ? '/dev/shm' : tmpdir(), 'guesthouse-')));
}

export function textOf(entry: Entry | undefined): string | null {
  return typeof entry === 'string' ? entry : entry && 'text' in entry ? entry.text : null;
}

export function isFolder(entry: Entry | undefined): entry is { folder: number } {
  return typeof entry === 'object' && entry !== null && 'folder' in entry;
}

export function modeOf(entry: Entry | undefined): number {
  return typeof entry === 'object' && entry && 'mode' in entry ? entry.mode : 0o644;
}

export function versionOf(entry: Entry | undefined): Version {
  const text = textOf(entry);
  if (text !== null) return fileVersion({ mode: modeOf(entry), size: text.length, hash: sha256(text) });
  if (!entry) return null;
  return isFolder(entry) ? FOLDER : linkVersion((entry as { link: string }).link);
}

function at(root: string, path: string): Buffer {
  return Buffer.concat([Buffer.from(`${root}/`), encodePath(path)]);
}

export function readTree(root: string, directory = '', tree: Tree = Object.create(null)): Tree {
  for (const name of fs.readdirSync(at(root, directory), 'buffer')) {
    const path = joinPath(directory, decodePath(name));
    const stats = fs.lstatSync(at(root, path));
    const mode = stats.mode & 0o7777;
    if (stats.isDirectory()) {
      tree[path] = { folder: mode };
      readTree(root, path, tree);
    } else if (stats.isSymbolicLink()) {
      tree[path] = { link: decodePath(fs.readlinkSync(at(root, path), 'buffer')) };
    } else {
      const text = fs.readFileSync(at(root, path), 'latin1');
      tree[path] = mode === 0o644 ? text : { text, mode };
    }
  }
  return tree;
}

/** Reads only the texts of the files. */
export function readTexts(root: string): Record<string, string> {
  const entries = Object.entries(readTree(root)).map(([path, entry]) => [path, textOf(entry)]);
  return Object.fromEntries(entries.filter(([, text]) => text !== null));
}

function put(place: Buffer, entry: Entry): void {
  const stats = fs.lstatSync(place, { throwIfNoEntry: false });
  const text = textOf(entry);
  const stays = text !== null ? stats?.isFile() : isFolder(entry) && stats?.isDirectory();
  if (stats?.isDirectory() && !stays) fs.rmSync(place, { recursive: true });
  else if (stats && !stays) fs.unlinkSync(place);
  if (text !== null) {
    fs.writeFileSync(place, text, 'latin1');
    fs.chmodSync(place, modeOf(entry));
  } else if (isFolder(entry)) {
    if (!stays) fs.mkdirSync(place);
    fs.chmodSync(place, entry.folder);
  } else if (entry) {
    fs.symlinkSync(encodePath((entry as { link: string }).link), place);
  }
}

/** Writes the entries, replacing whatever is in their way. It follows no symbolic link. */
export function writeTree(root: string, tree: Tree): void {
  for (const [path, entry] of Object.entries(tree)) {
    const isDirectory = (parent: string): boolean =>
      Boolean(fs.lstatSync(at(root, parent), { throwIfNoEntry: false })?.isDirectory());
    if (entry === null && !ancestorsOf(path).every(isDirectory)) continue;
    for (const parent of ancestorsOf(path)) if (!isDirectory(parent)) put(at(root, parent), DIRECTORY);
    put(at(root, path), entry);
  }
}
