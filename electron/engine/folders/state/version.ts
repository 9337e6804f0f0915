/**
 * Describes what is at a path as one comparable string: `file:<mode>:<size>:<sha256>`, `link:<target>` or `folder`.
 * Null means that nothing is there.
 */
export type Version = string | null;

export const FOLDER = 'folder';

export interface FileVersion {
  mode: number;
  size: number;
  hash: string;
}

export function fileVersion({ mode, size, hash }: FileVersion): string {
  return `file:${(mode & 0o777).toString(8)}:${size}:${hash}`;
}

export function linkVersion(target: string): string {
  return `link:${target}`;
}

export function asFile(version: Version): FileVersion | null {
  if (!version?.startsWith('file:')) return null;
  const sizeAt = version.indexOf(':', 5) + 1;
  const hashAt = version.indexOf(':', sizeAt) + 1;
  const mode = Number.parseInt(version.slice(5, sizeAt - 1), 8);
  return { mode, size: Number(version.slice(sizeAt, hashAt - 1)), hash: version.slice(hashAt) };
}

export function linkTarget(version: Version): string | null {
  return version?.startsWith('link:') ? version.slice(5) : null;
}

export function typeOf(version: string): 'file' | 'link' | 'folder' {
  if (version === FOLDER) return 'folder';
  return version.startsWith('link:') ? 'link' : 'file';
}

/** Whether this is a file or a link, which cannot have paths below it. */
export function isLeaf(version: Version): boolean {
  return version !== null && version !== FOLDER;
}

/** Whether two versions are equal apart from their permissions. */
export function sameContent(a: Version, b: Version): boolean {
  const file = asFile(a);
  return a === b || (file !== null && file.hash === asFile(b)?.hash);
}

export function changeKind(before: Version, after: Version): 'added' | 'deleted' | 'modified' {
  return before === null ? 'added' : after === null ? 'deleted' : 'modified';
}
