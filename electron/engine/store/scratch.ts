import { lstatSync, mkdtempSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sha256 } from '../base/hash.ts';
import { removeWithRetrySync } from '../base/held-files.ts';

/** macOS allows 104 bytes in a socket's path, and these folders hold sockets. */
const MAX_PARENT_BYTES = 56;

let prefix = 'guesthouse-';

/** A new private folder among the system's temporary files. If the engine is killed, the next one removes it. */
export function makeScratchDirectory(use: 'files' | 'socket' = 'files'): string {
  const isTooLong = use === 'socket' && Buffer.byteLength(tmpdir()) > MAX_PARENT_BYTES;
  return mkdtempSync(join(isTooLong ? '/tmp' : tmpdir(), prefix));
}

function sweep(parent: string): void {
  for (const name of readdirSync(parent).filter((each) => each.startsWith(prefix))) {
    const path = join(parent, name);
    if (lstatSync(path).uid === (process.getuid?.() ?? 0)) removeWithRetrySync(path, { recursive: true, force: true });
  }
}

/** Removes what earlier engines of this data folder left. The caller must hold the folder's lock. */
export function sweepScratchDirectories(home: string): void {
  // The inode tells apart the folders of containers that have the same path.
  prefix = `guesthouse-${sha256(`${realpathSync(home)}\0${statSync(home).ino}`).slice(0, 8)}-`;
  for (const parent of new Set([tmpdir(), '/tmp'])) {
    try {
      sweep(parent);
    } catch {
      // What is left only takes room, and must not keep the engine from starting.
    }
  }
}
