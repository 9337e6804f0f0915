import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

// That the database does not know a file proves nothing, since it may be an older database. So whatever a crash could
// leave half made or half deleted gets an empty marker file beside it first, and only marked things are cleared away.

const SUFFIX = '.temporary';

export function markTemporary(path: string): void {
  try {
    writeFileSync(path + SUFFIX, '', { mode: 0o600 });
  } catch {
    // On a full disk. Without the marker, a leftover is only kept for longer.
  }
}

export function unmarkTemporary(path: string): void {
  rmSync(path + SUFFIX, { force: true });
}

export function isTemporary(path: string): boolean {
  return existsSync(path + SUFFIX);
}

/** For a new engine. Returns the marked paths in `parent` that are to be deleted, and unmarks those that are known. */
export function leftoversIn(parent: string, isKnown: (name: string) => boolean): string[] {
  const marked = readdirSync(parent).flatMap((name) => (name.endsWith(SUFFIX) ? name.slice(0, -SUFFIX.length) : []));
  for (const name of marked.filter(isKnown)) unmarkTemporary(join(parent, name));
  return marked.filter((name) => name !== '' && !isKnown(name)).map((name) => join(parent, name));
}
