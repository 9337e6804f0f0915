import { createHash } from 'node:crypto';
import type { Stats } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { writeAll } from '../../base/files.ts';
import type { BlobStore } from '../../store/blobs.ts';
import { describePathError, toFileStamp } from '../host/folder.ts';
import { type Metadata, writeAttributes, writeTimes } from '../host/metadata.ts';
import { asFile, type FileVersion } from '../state/version.ts';
import { keepBeside, type TemporaryNames } from './displace.ts';
import { PATH_CHANGED, PreconditionFailed, TornWriteError } from './errors.ts';
import type { Step } from './plan.ts';
import { removeTemporary, retryInFolder } from './retry.ts';
import { stageVersion } from './stage.ts';

// A file with hard links, or with an owner or attributes that a new file could not be given, is rewritten in place.
// That is not atomic, so a marker next to the file tells recovery that the file may be half written.

const CHUNK_SIZE = 256 * 1024;

async function* readChunks(file: FileHandle): AsyncGenerator<[position: number, chunk: Buffer]> {
  for (let position = 0; ; ) {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(CHUNK_SIZE), 0, CHUNK_SIZE, position);
    if (bytesRead === 0) return;
    yield [position, buffer.subarray(0, bytesRead)];
    position += bytesRead;
  }
}

async function overwrite(
  file: FileHandle,
  { copy, path }: Step,
  version: FileVersion,
  give: Metadata = {},
): Promise<void> {
  let position = 0;
  for await (const chunk of copy.stores.blobs.read(version.hash)) {
    await writeAll(file, chunk, position);
    position += chunk.length;
  }
  await file.truncate(version.size);
  if (give.attributes) await writeAttributes(copy.host, path, give.attributes).catch(describePathError);
  await file.chmod(version.mode | ((give.mode ?? 0) & 0o7000)).catch(() => {});
  await file.sync();
  await writeTimes(copy.host, path, give.times);
}

async function hashFile(file: FileHandle): Promise<string> {
  const digest = createHash('sha256');
  for await (const [, chunk] of readChunks(file)) digest.update(chunk);
  return digest.digest('hex');
}

/**
 * Both versions must be in the blob store, and known to be intact. `seen` and `found` describe the file as the step
 * found it.
 */
export async function rewriteInPlace(step: Step, names: TemporaryNames, seen: Stats, found: Metadata): Promise<void> {
  const { host } = step.copy;
  const [before, after] = [asFile(step.before), asFile(step.after)] as [FileVersion, FileVersion];
  const file = await retryInFolder(host, () => host.io.openExclusive(host.toAbsolute(step.path)));
  try {
    if (toFileStamp(await file.stat()) !== toFileStamp(seen) || (await hashFile(file)) !== before.hash)
      throw new PreconditionFailed(PATH_CHANGED);
    const marker = await host.io.open(host.toAbsolute(names.rewriting), 'wx', 0o600);
    await marker.sync().finally(() => marker.close());
    await overwrite(file, step, after, step.details.give).catch(async (error: unknown) => {
      await overwrite(file, step, before, found).catch(() => {
        throw new TornWriteError(
          `${describePathError(error)} The file is half written, and is finished when the disk works again.`,
        );
      });
      throw error;
    });
  } catch (error) {
    if (!(error instanceof TornWriteError)) await removeTemporary(host, names.rewriting).catch(() => {});
    throw error;
  } finally {
    await file.close();
  }
  // Network disks set the times themselves when a file is closed, so they are set again here.
  await writeTimes(host, step.path, step.details.give?.times);
  await removeTemporary(host, names.rewriting).catch(() => {});
}

/**
 * Whether every byte equals that of the old or the new version at the same offset, or is a zero left by a power loss.
 */
async function isMixOf(file: FileHandle, blobs: BlobStore, before: FileVersion, after: FileVersion): Promise<boolean> {
  const { size } = await file.stat();
  if (size < Math.min(before.size, after.size) || size > Math.max(before.size, after.size)) return false;
  for await (const [position, chunk] of readChunks(file)) {
    const old = await blobs.readPart(before.hash, position, chunk.length);
    const fresh = await blobs.readPart(after.hash, position, chunk.length);
    if (!chunk.every((byte, at) => byte === (old[at] ?? 0) || byte === fresh[at])) return false;
  }
  return true;
}

/**
 * Finishes an interrupted rewrite. A file that the user has edited since stays as it is. They may have edited a mix of
 * both versions, so the old version is saved next to it.
 */
export async function finishRewrite(step: Step, names: TemporaryNames): Promise<void> {
  const { copy, path, details } = step;
  const { host, stores } = copy;
  const [before, after] = [asFile(step.before), asFile(step.after)];
  if (!before || !after || !(await host.stat(names.rewriting).catch(() => null))) return;
  if ((await host.stat(path))?.isFile()) {
    const file = await retryInFolder(host, () => host.io.openExclusive(host.toAbsolute(path)));
    try {
      if ((await hashFile(file)) === before.hash) {
        await writeTimes(host, path, details.found?.times);
      } else if (await isMixOf(file, stores.blobs, before, after)) {
        await overwrite(file, step, after, details.give);
      } else {
        await removeTemporary(host, names.staged).catch(describePathError);
        await stageVersion({ ...step, after: step.before }, names.staged, { ...details.found, mode: before.mode });
        await keepBeside(step, names.staged, names.mark).catch(ignoreTakenName);
      }
    } finally {
      await file.close();
    }
  }
  await removeTemporary(host, names.rewriting);
}

/** The name is taken if an earlier recovery has already kept the old version. */
function ignoreTakenName(error: unknown): void {
  if (!(error instanceof PreconditionFailed)) throw error;
}
