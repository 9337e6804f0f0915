import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { isAbsent, orNull } from '../../base/errors.ts';
import { replaceFileSync } from '../../base/files.ts';
import { parseJson } from '../../base/json.ts';
import { ContainerImage } from '../../store/tables/container-settings.ts';
import { DISK_ID_PATTERN } from './names.ts';
import { Target } from './runtime.ts';

const RECORD_FILE = 'container.json';

/**
 * A container's disk lies in its runtime, so the sandbox's directory holds only this record of it. The record is written
 * once the disk is whole. A disk that no record names is removed.
 */
const DiskRecord = z.object({
  id: z.string().regex(DISK_ID_PATTERN),
  /** The data folder that made the disk. */
  owner: z.string(),
  target: Target,
  image: ContainerImage,
  /** For a clone, the digest of `image` with all that had been installed on it. */
  cloneImage: z.string().nullable(),
  /** The limit that its container was made with, or 0 once that was changed. It is null until a container has worked. */
  memoryMb: z.number().nullable(),
});
export type DiskRecord = z.infer<typeof DiskRecord>;

/** Returns null for a sandbox that has no disk yet. A record that cannot be read must never pass for that. */
export function readDiskRecord(directory: string): DiskRecord | null {
  const path = join(directory, RECORD_FILE);
  let text: string;
  try {
    text = readFileSync(path, 'utf8');
  } catch (error) {
    if (isAbsent(error)) return null;
    throw error;
  }
  const record = parseJson(text, DiskRecord);
  if (record) return record;
  throw new Failure(
    'vm_disk_damaged',
    `${path}, which says where this task's container is, is damaged. Reset the sandbox.`,
  );
}

/** Like `readDiskRecord`, for a caller that only describes the sandbox. */
export function findDiskRecord(directory: string | undefined): DiskRecord | null {
  return directory === undefined ? null : orNull(() => readDiskRecord(directory));
}

export function writeDiskRecord(directory: string, record: DiskRecord): void {
  replaceFileSync(join(directory, RECORD_FILE), JSON.stringify(record), { mode: 0o600, flush: true });
}
