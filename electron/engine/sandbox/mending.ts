import { existsSync } from 'node:fs';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Mending } from './sandbox.ts';

const ORDER = 'mend';

/** Leaves a file that makes the machine's next boot do the repair first. A machine without a disk needs no repair. */
export async function orderMending(directory: string, mending: Mending, disk: string): Promise<void> {
  if (existsSync(join(directory, disk))) await writeFile(join(directory, ORDER), mending);
}

export async function orderedMending(directory: string): Promise<Mending | null> {
  const order = await readFile(join(directory, ORDER), 'utf8').catch(() => null);
  return order === 'check' || order === 'system' ? order : null;
}

export function forgetMending(directory: string): Promise<void> {
  return rm(join(directory, ORDER), { force: true });
}
