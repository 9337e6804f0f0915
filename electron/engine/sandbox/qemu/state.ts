import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { type FileHandle, open, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { crc32 } from 'node:zlib';
import * as z from 'zod';
import { readChunks } from '../../base/chunks.ts';
import { sha256 } from '../../base/hash.ts';
import { DISK, share } from './disk.ts';
import type { Monitor } from './monitor.ts';

/** This file holds a suspended machine's memory. It only speeds up a start: the disk is complete without it. */
const STATE = 'state';
const FACTS = 'state.json';

const CIPHER = 'aes-256-ctr';

const Facts = z.object({
  /** The snapshot key, which identifies the QEMU, hardware and scripts that the state was saved with. */
  fit: z.string(),
  /** The disk's size and modification time when the state was saved. */
  disk: z.string(),
  /** The CRC-32 of the file as it is stored. */
  checksum: z.number(),
  /** `key` is a digest of the encryption key, and not the key itself. */
  encryption: z.object({ key: z.string(), nonce: z.string().regex(/^[0-9a-f]{32}$/) }).optional(),
});
type Facts = z.infer<typeof Facts>;

export interface SavedState extends AsyncDisposable {
  /** Rejects if the checksum shows that the state has changed since it was saved. */
  pourInto(qemu: Writable): Promise<void>;
}

function nameOf(key: Buffer): string {
  return sha256(key).slice(0, 16);
}

async function stampOf(directory: string): Promise<string> {
  const { size, mtimeNs } = await stat(join(directory, DISK), { bigint: true });
  return `${size}:${mtimeNs}`;
}

/** Memory that is older than its disk would corrupt the disk, so a state is valid only while the disk is untouched. */
async function factsIn(directory: string): Promise<Facts | null> {
  try {
    const facts = Facts.parse(JSON.parse(await readFile(join(directory, FACTS), 'utf8')));
    return facts.disk === (await stampOf(directory)) ? facts : null;
  } catch {
    return null;
  }
}

async function vouchFor(directory: string, facts: Omit<Facts, 'disk'>): Promise<void> {
  await writeFile(join(directory, FACTS), JSON.stringify({ ...facts, disk: await stampOf(directory) }));
}

export async function dropState(directory: string): Promise<void> {
  for (const name of [FACTS, STATE, `${STATE}.part`]) await rm(join(directory, name), { force: true });
}

/** Returns null unless the state matches both keys and the disk. It stays readable after its file is deleted. */
export async function openState(directory: string, fit: string, key?: Buffer): Promise<SavedState | null> {
  const facts = await factsIn(directory);
  const encryption = facts?.encryption;
  if (encryption && encryption.key !== (key && nameOf(key))) return null;
  const file: FileHandle | null = facts?.fit === fit ? await open(join(directory, STATE)).catch(() => null) : null;
  if (!facts || !file) return null;
  return {
    async pourInto(qemu) {
      const decipher = encryption && key && createDecipheriv(CIPHER, key, Buffer.from(encryption.nonce, 'hex'));
      let checksum = 0;
      for await (const chunk of readChunks(file)) {
        const written = new Promise((resolve) => qemu.write(decipher?.update(chunk) ?? chunk, resolve));
        checksum = crc32(chunk, checksum);
        if (await written) throw new Error('QEMU did not take the saved state');
      }
      // The caller must be told, since QEMU would wait for ever for the rest of a truncated state.
      if (checksum !== facts.checksum) throw new Error('the saved state is damaged');
    },
    [Symbol.asyncDispose]: () => file.close(),
  };
}

/**
 * Saves a parked guest, and ends its QEMU. The memory comes through a socket, since a confined QEMU cannot create
 * files. A parked guest has closed its link and waits in `park.py` for new keys.
 */
export async function saveState(
  monitor: Monitor,
  ended: Promise<void>,
  directory: string,
  fit: string,
  key?: Buffer,
): Promise<void> {
  await monitor.ask('stop');
  // The default bandwidth limit is meant for migration over a network.
  await monitor.ask('migrate-set-parameters', { 'max-bandwidth': 2 ** 40 });
  const nonce = randomBytes(16);
  const cipher = key && createCipheriv(CIPHER, key, nonce);
  let checksum = 0;
  async function* stored(memory: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of memory) {
      const bytes = cipher?.update(chunk) ?? chunk;
      checksum = crc32(bytes, checksum);
      yield bytes;
    }
  }
  const migrate = async (): Promise<void> => {
    await monitor.ask('migrate', { uri: `fd:${STATE}` });
    await monitor.migrated();
    monitor.ask('quit').catch(() => {});
    await ended;
  };
  const part = join(directory, `${STATE}.part`);
  const memory = await monitor.lendSocket(STATE);
  const writing = pipeline(memory, stored, createWriteStream(part, { mode: 0o600, highWaterMark: 4 * 1024 * 1024 }));
  await Promise.all([writing, migrate()]).catch(async (error: unknown) => {
    memory.destroy();
    await writing.catch(() => {});
    throw error;
  });
  await rename(part, join(directory, STATE));
  const encryption = key && { key: nameOf(key), nonce: nonce.toString('hex') };
  await vouchFor(directory, { fit, checksum, encryption });
}

/**
 * Runs `branch`, which gives both machines a new disk file with the same contents, and keeps the saved state of `from`
 * valid for both.
 */
export async function sharingState(from: string, to: string, branch: () => Promise<void>): Promise<void> {
  const facts = await factsIn(from);
  await branch();
  await dropState(to);
  if (!facts) return;
  await vouchFor(from, facts);
  await share(join(from, STATE), join(to, STATE)).then(
    () => vouchFor(to, facts),
    () => dropState(to),
  );
}

/** Among this machine and its sibling directories, only the `count` that were suspended last keep their states. */
export async function keepLatestStates(directory: string, count: number): Promise<void> {
  const saved: { machine: string; at: number }[] = [];
  for (const name of await readdir(dirname(directory))) {
    const machine = join(dirname(directory), name);
    const at = (await stat(join(machine, FACTS)).catch(() => null))?.mtimeMs;
    if (at) saved.push({ machine, at });
  }
  for (const { machine } of saved.sort((a, b) => b.at - a.at).slice(count)) await dropState(machine);
}
