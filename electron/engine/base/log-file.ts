import { closeSync, fstatSync, ftruncateSync, openSync, readSync, statSync, writeSync } from 'node:fs';

/**
 * Cuts a log that has outgrown `maxBytes` down to its last lines, which take half of that. It stays the same file, so
 * whoever has it open for appending can go on.
 */
export function trimLogFile(path: string, maxBytes: number): void {
  try {
    if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) <= maxBytes) return;
    using held = new DisposableStack();
    const file = held.adopt(openSync(path, 'r+'), closeSync);
    const end = Buffer.alloc(maxBytes / 2);
    readSync(file, end, 0, end.length, fstatSync(file).size - end.length);
    const lines = end.subarray(end.indexOf('\n') + 1);
    ftruncateSync(file, writeSync(file, lines, 0, lines.length, 0));
  } catch {
    // A log that cannot be trimmed must not stop the program that writes it.
  }
}
