import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { type FileHandle, open, readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { crc32 } from 'node:zlib';
import * as z from 'zod';
import { readChunks } from '../../base/chunks.ts';
import { sha256 } from '../../base/hash.ts';
import { removeWithRetry, renameWithRetry } from '../../base/held-files.ts';
import { linkOrCopy, QCOW2_DISK } from './disk.ts';
import type { QemuMonitor } from './monitor.ts';

/** This file holds a suspended machine's memory. It only speeds up a start: the disk is complete without it. */
const STATE_FILE = 'state';
const METADATA_FILE = 'state.json';

const CIPHER = 'aes-256-ctr';

const StateMetadata = z.object({
  /** The snapshot key, which identifies the QEMU, hardware and scripts that the state was saved with. */
  fit: z.string(),
  /** The disk's size and modification time when the state was saved. */
  disk: z.string(),
  /** The CRC-32 of the file as it is stored. */
  checksum: z.number(),
  /** `key` is a digest of the encryption key, and not the key itself. */
  encryption: z.object({ key: z.string(), nonce: z.string().regex(/^[0-9a-f]{32}$/) }).optional(),
});
type StateMetadata = z.infer<typeof StateMetadata>;

export interface SavedState extends AsyncDisposable {
  /** Rejects if the checksum shows that the state has changed since it was saved. */
  writeTo(qemu: Writable): Promise<void>;
}

function fingerprintKey(key: Buffer): string {
  return sha256(key).slice(0, 16);
}

async function readDiskStamp(directory: string): Promise<string> {
  const { size, mtimeNs } = await stat(join(directory, QCOW2_DISK), { bigint: true });
  return `${size}:${mtimeNs}`;
}

/** Memory that is older than its disk would corrupt the disk, so a state is valid only while the disk is untouched. */
async function readValidMetadata(directory: string): Promise<StateMetadata | null> {
  try {
    const metadata = StateMetadata.parse(JSON.parse(await readFile(join(directory, METADATA_FILE), 'utf8')));
    return metadata.disk === (await readDiskStamp(directory)) ? metadata : null;
  } catch {
    return null;
  }
}

async function writeMetadata(directory: string, metadata: Omit<StateMetadata, 'disk'>): Promise<void> {
  await writeFile(
    join(directory, METADATA_FILE),
    JSON.stringify({ ...metadata, disk: await readDiskStamp(directory) }),
  );
}

export async function deleteSavedState(directory: string): Promise<void> {
  for (const name of [METADATA_FILE, STATE_FILE, `${STATE_FILE}.part`])
    await removeWithRetry(join(directory, name), { force: true });
}

/** Returns null unless the state matches both keys and the disk. It stays readable after its file is deleted. */
export async function openSavedState(directory: string, snapshotKey: string, key?: Buffer): Promise<SavedState | null> {
  const metadata = await readValidMetadata(directory);
  const encryption = metadata?.encryption;
  if (encryption && encryption.key !== (key && fingerprintKey(key))) return null;
  const file: FileHandle | null =
    metadata?.fit === snapshotKey ? await open(join(directory, STATE_FILE)).catch(() => null) : null;
  if (!metadata || !file) return null;
  return {
    async writeTo(qemu) {
      const decipher = encryption && key && createDecipheriv(CIPHER, key, Buffer.from(encryption.nonce, 'hex'));
      let checksum = 0;
      for await (const chunk of readChunks(file)) {
        const written = new Promise((resolve) => qemu.write(decipher?.update(chunk) ?? chunk, resolve));
        checksum = crc32(chunk, checksum);
        if (await written) throw new Error('QEMU did not take the saved state');
      }
      // The caller must be told, since QEMU would wait for ever for the rest of a truncated state.
      if (checksum !== metadata.checksum) throw new Error('the saved state is damaged');
    },
    [Symbol.asyncDispose]: () => file.close(),
  };
}

/**
 * Saves a parked guest, and ends its QEMU. The memory comes through a socket, since a confined QEMU cannot create
 * files. A parked guest has closed its link and waits in `park.py` for new keys.
 */
export async function saveState(
  monitor: QemuMonitor,
  ended: Promise<void>,
  directory: string,
  snapshotKey: string,
  key?: Buffer,
): Promise<void> {
  await monitor.execute('stop');
  // The default bandwidth limit is meant for migration over a network.
  await monitor.execute('migrate-set-parameters', { 'max-bandwidth': 2 ** 40 });
  const nonce = randomBytes(16);
  const cipher = key && createCipheriv(CIPHER, key, nonce);
  let checksum = 0;
  async function* encryptAndChecksum(memory: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of memory) {
      const bytes = cipher?.update(chunk) ?? chunk;
      checksum = crc32(bytes, checksum);
      yield bytes;
    }
  }
  const migrate = async (): Promise<void> => {
    await monitor.execute('migrate', { uri: `fd:${STATE_FILE}` });
    await monitor.waitForMigration();
    monitor.execute('quit').catch(() => {});
    await ended;
  };
  const part = join(directory, `${STATE_FILE}.part`);
  const memory = await monitor.passSocket(STATE_FILE);
  const writing = pipeline(
    memory,
    encryptAndChecksum,
    createWriteStream(part, { mode: 0o600, highWaterMark: 4 * 1024 * 1024 }),
  );
  await Promise.all([writing, migrate()]).catch(async (error: unknown) => {
    memory.destroy();
    await writing.catch(() => {});
    throw error;
  });
  await renameWithRetry(part, join(directory, STATE_FILE));
  const encryption = key && { key: fingerprintKey(key), nonce: nonce.toString('hex') };
  await writeMetadata(directory, { fit: snapshotKey, checksum, encryption });
}

/**
 * Runs `branch`, which gives both machines a new disk file with the same contents, and keeps the saved state of `from`
 * valid for both.
 */
export async function branchWithState(from: string, to: string, branch: () => Promise<void>): Promise<void> {
  const metadata = await readValidMetadata(from);
  await branch();
  await deleteSavedState(to);
  if (!metadata) return;
  await writeMetadata(from, metadata);
  await linkOrCopy(join(from, STATE_FILE), join(to, STATE_FILE)).then(
    () => writeMetadata(to, metadata),
    () => deleteSavedState(to),
  );
}

/** Among this machine and its sibling directories, only the `count` that were suspended last keep their states. */
export async function pruneSavedStates(directory: string, count: number): Promise<void> {
  const saved: { machine: string; at: number }[] = [];
  for (const name of await readdir(dirname(directory))) {
    const machine = join(dirname(directory), name);
    const at = (await stat(join(machine, METADATA_FILE)).catch(() => null))?.mtimeMs;
    if (at) saved.push({ machine, at });
  }
  for (const { machine } of saved.sort((a, b) => b.at - a.at).slice(count)) await deleteSavedState(machine);
}
