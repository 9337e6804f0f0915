import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { readTextOr } from '../../base/files.ts';
import { removeWithRetry } from '../../base/held-files.ts';
import type { RepairKind } from '../sandbox.ts';

const REQUEST_FILE = 'mend';

/** Leaves a file that makes the machine's next boot do the repair first. A machine without a disk needs no repair. */
export async function requestRepair(directory: string, kind: RepairKind, disk: string): Promise<void> {
  if (existsSync(join(directory, disk))) await writeFile(join(directory, REQUEST_FILE), kind);
}

export async function readRepairRequest(directory: string): Promise<RepairKind | null> {
  const kind = await readTextOr(join(directory, REQUEST_FILE), null);
  return kind === 'check' || kind === 'system' ? kind : null;
}

export function clearRepairRequest(directory: string): Promise<void> {
  return removeWithRetry(join(directory, REQUEST_FILE), { force: true });
}
