import { stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { InvalidArgumentError } from 'commander';

/**
 * Resolves a path from the user's directory. `npm run cli` changes to the checkout, and leaves that directory in
 * INIT_CWD.
 */
export function resolveUserPath(path: string): string {
  if (path === '') throw new InvalidArgumentError('The path is empty.');
  return resolve((process.env.npm_lifecycle_event === 'cli' && process.env.INIT_CWD) || '.', path);
}

export function parseWholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

/** Collects the values of an option that may be given several times. */
export function collectValues(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Returns the path to save a file at. If `destination` is a directory, the file goes into it as `name`. */
export async function resolveDestination(destination: string, name: string): Promise<string> {
  const path = resolveUserPath(destination);
  return (await stat(path).catch(() => null))?.isDirectory() ? join(path, name) : path;
}
