import { randomBytes } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { getOrCreate } from '../../base/collections.ts';
import { makePrivateDirectory } from '../../base/files.ts';
import { renameWithRetry } from '../../base/held-files.ts';

const KEY_BYTES = 32;
/** Many backup programs skip a folder that has this file. The convention fixes its first line. */
const CACHEDIR_TAG =
  'Signature: 8a477f597d28d172789f06886806bc55\n# Guesthouse can make what is in this folder again.\n';

async function createKey(folder: string): Promise<void> {
  await makePrivateDirectory(folder);
  await writeFile(join(folder, 'CACHEDIR.TAG'), CACHEDIR_TAG);
  const draft = join(folder, `states.${randomBytes(8).toString('hex')}`);
  await writeFile(draft, randomBytes(KEY_BYTES), { mode: 0o600 });
  await renameWithRetry(draft, join(folder, 'states'));
}

const pendingKeys = new Map<string, Promise<void>>();

/**
 * Loads or creates the key that encrypts saved memory. The key is kept in the cache, apart from the states, so that a
 * backup of the data folder does not expose them. Losing it only makes machines boot. The result is null if the cache
 * cannot be written.
 */
export async function loadEncryptionKey(cache: string): Promise<Buffer | null> {
  const folder = join(cache, 'keys');
  const read = async (): Promise<Buffer | null> => {
    const key = await readFile(join(folder, 'states')).catch(() => null);
    return key?.length === KEY_BYTES ? key : null;
  };
  const known = await read();
  if (known) return known;
  const creating = getOrCreate(pendingKeys, folder, () => createKey(folder).finally(() => pendingKeys.delete(folder)));
  await creating.catch(() => {});
  return read();
}
