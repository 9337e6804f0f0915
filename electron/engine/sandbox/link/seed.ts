import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join, relative, sep } from 'node:path';
import { pack } from 'tar-stream';
import type { GuestNetwork } from '../sandbox.ts';
import type { KeyPair } from './keys.ts';
import { quote } from './quote.ts';

export interface Seed {
  /** The folder of the guest's scripts. They come with each boot, so they always match the engine. */
  scripts: string;
  hostKey: KeyPair;
  clientKey: KeyPair;
  imageDigest: string;
  newDisk: boolean;
  network: GuestNetwork;
}

/** Writes the small tar file that the guest reads as its third disk. */
export async function writeSeed(path: string, seed: Seed): Promise<void> {
  const archive = pack();
  for (const entry of await readdir(seed.scripts, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const file = join(entry.parentPath, entry.name);
    archive.entry({ name: relative(seed.scripts, file).replaceAll(sep, '/'), mode: 0o644 }, await readFile(file));
  }
  archive.entry({ name: 'host_key', mode: 0o600 }, seed.hostKey.private);
  archive.entry({ name: 'authorized_keys', mode: 0o600 }, `${seed.clientKey.public}\n`);
  archive.entry({ name: 'image' }, seed.imageDigest);
  const variables = Object.entries(seed.network.variables).map(([name, value]) => `export ${name}=${quote(value)}\n`);
  archive.entry({ name: 'variables' }, variables.join(''));
  archive.entry({ name: 'authorities' }, seed.network.authorities);
  if (seed.newDisk) archive.entry({ name: 'new-disk' }, '');
  archive.finalize();
  await writeFile(path, archive as AsyncIterable<Buffer>, { mode: 0o600 });
}
