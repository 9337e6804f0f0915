import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { removeWithRetrySync } from '../base/held-files.ts';

// A file that the database does not know may still be the user's, since the database may be an older one. So whatever a
// crash could leave half made or half deleted first gets an empty marker file beside it, and start-up deletes only what
// is marked.

const SUFFIX = '.temporary';

export function markTemporary(path: string): void {
  try {
    writeFileSync(path + SUFFIX, '', { mode: 0o600 });
  } catch {
    // The disk is full. Without the marker, a leftover is merely kept.
  }
}

export function unmarkTemporary(path: string): void {
  removeWithRetrySync(path + SUFFIX, { force: true });
}

export function isTemporary(path: string): boolean {
  return existsSync(path + SUFFIX);
}

/**
 * At the engine's start: returns the marked paths in `parent` that are to be deleted, and unmarks those that are known.
 */
export function findLeftovers(parent: string, isKnown: (name: string) => boolean): string[] {
  const marked = readdirSync(parent).flatMap((name) => (name.endsWith(SUFFIX) ? name.slice(0, -SUFFIX.length) : []));
  for (const name of marked.filter(isKnown)) unmarkTemporary(join(parent, name));
  return marked.filter((name) => name !== '' && !isKnown(name)).map((name) => join(parent, name));
}
