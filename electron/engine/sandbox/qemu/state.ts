import { existsSync } from 'node:fs';
import { type FileHandle, open, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { z } from 'zod';
import { chunksOf } from '../chunks.ts';
import { DISK, share } from './disk.ts';
import type { Monitor } from './monitor.ts';

/** A suspended machine's memory. It is only ever a short cut: the disk is whole without it. */
const STATE = 'state';
const FACTS = 'state.json';

/** `fit` names the QEMU, hardware and scripts that it was saved with, and `disk` the disk as it was left. */
const Facts = z.object({ fit: z.string(), disk: z.string(), checksum: z.number() });
type Facts = z.infer<typeof Facts>;

export interface SavedState extends AsyncDisposable {
  /** Fails unless every byte was as it had been saved. */
  pourInto(qemu: Writable): Promise<void>;
}

async function stampOf(directory: string): Promise<string> {
  const { size, mtimeNs } = await stat(join(directory, DISK), { bigint: true });
  return `${size}:${mtimeNs}`;
}

/** Memory that is older than the disk would ruin it, so a state counts only while its disk is untouched. */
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
  for (const name of [FACTS, STATE, `${STATE}.part`, `${STATE}.new`]) await rm(join(directory, name), { force: true });
}

/** The state stays readable when its file is deleted. */
export async function openState(directory: string, fit: string): Promise<SavedState | null> {
  const facts = await factsIn(directory);
  const file: FileHandle | null = facts?.fit === fit ? await open(join(directory, STATE)).catch(() => null) : null;
  if (!facts || !file) return null;
  return {
    async pourInto(qemu) {
      let checksum = 0;
      for await (const chunk of chunksOf(file)) {
        const written = new Promise((resolve) => qemu.write(chunk, resolve));
        checksum = crc32(chunk, checksum);
        if (await written) throw new Error('QEMU did not take the saved state');
      }
      // QEMU would wait for ever for the rest of a state that was cut short.
      if (checksum !== facts.checksum) throw new Error('the saved state is damaged');
    },
    [Symbol.asyncDispose]: () => file.close(),
  };
}

/** Saves a parked guest, whose QEMU runs in `directory`, and ends that. */
export async function saveState(monitor: Monitor, ended: Promise<void>, directory: string, fit: string): Promise<void> {
  await monitor.ask('stop');
  // The usual limit is meant for a network.
  await monitor.ask('migrate-set-parameters', { 'max-bandwidth': 2 ** 40 });
  // The one way into a file that every version has. The rename shows that the last byte is written.
  await monitor.ask('migrate', { uri: `exec:umask 077 && cat >${STATE}.part && mv ${STATE}.part ${STATE}.new` });
  await monitor.migrated();
  const saved = join(directory, `${STATE}.new`);
  while (!existsSync(saved)) await Promise.all([sleep(10), monitor.ask('query-status')]);
  monitor.ask('quit').catch(() => {});
  await ended;
  let checksum = 0;
  await using file = await open(saved);
  for await (const chunk of chunksOf(file)) checksum = crc32(chunk, checksum);
  await rename(saved, join(directory, STATE));
  await vouchFor(directory, { fit, checksum });
}

/** Carries the state of `from` across `branch`, which gives both machines a new disk file with the same contents. */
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

/** Of this machine and those beside it, only the `count` that were suspended last keep their states. */
export async function keepLatestStates(directory: string, count: number): Promise<void> {
  const saved: { machine: string; at: number }[] = [];
  for (const name of await readdir(dirname(directory))) {
    const machine = join(dirname(directory), name);
    const at = (await stat(join(machine, FACTS)).catch(() => null))?.mtimeMs;
    if (at) saved.push({ machine, at });
  }
  for (const { machine } of saved.sort((a, b) => b.at - a.at).slice(count)) await dropState(machine);
}
