import { join } from 'node:path';
import * as z from 'zod';
import { readTextOrEmptySync, replaceFileSync } from '../base/files.ts';
import { fsyncPath } from '../base/fsync.ts';
import { removeWithRetrySync } from '../base/held-files.ts';
import { parseJson } from '../base/json.ts';

const HOOK_FILE = 'hook.json';

const StoredHook = z.object({
  command: z.string(),
  /** The folders in which its programs are looked for. They are fixed when it is set, so that they can be guarded. */
  searchPath: z.array(z.string()),
});
export type StoredHook = z.infer<typeof StoredHook>;

export function readHook(home: string): StoredHook | null {
  return parseJson(readTextOrEmptySync(join(home, HOOK_FILE)), StoredHook);
}

export function writeHook(home: string, hook: StoredHook | null): void {
  const path = join(home, HOOK_FILE);
  if (hook) replaceFileSync(path, JSON.stringify(hook), { mode: 0o600, flush: true });
  else removeWithRetrySync(path, { force: true });
  fsyncPath(home);
}
