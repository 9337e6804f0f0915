import { createReadStream } from 'node:fs';
import { mkdir, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { pack } from 'tar-stream';
import type { Copy } from '../copy.ts';
import type { Withholding } from '../host/withhold.ts';
import { toBytes } from '../names.ts';
import { Scanner } from '../secrets/scanner.ts';
import { holdsSecret } from '../withheld.ts';
import { inFolder } from './checkout.ts';
import { findHidden, type TreeEntry } from './hidden.ts';
import type { History } from './history.ts';
import { git } from './host.ts';
import { NOTICE } from './notice.ts';
import { existing, listObjects } from './objects.ts';
import { committedBlobs, packsOf } from './records.ts';
import type { ScratchObjects } from './scratch.ts';

/** The contents of files, by their names in the archive. */
export type Lists = Record<string, Buffer | string>;

export interface Wanted {
  history: History;
  /** The revisions that select the commits which the sandbox lacks. */
  news: readonly string[];
  /** The blobs that the user has staged. */
  staged: readonly TreeEntry[];
  /** The staged blobs that the sandbox was given earlier. */
  stagedBefore: readonly TreeEntry[];
  /** The task's own commits are packed too. */
  withOwn: boolean;
  /** When what is withheld has changed, this lists the objects that the sandbox says it has stand-ins for. */
  standIns: ReadonlySet<string> | null;
  signal?: AbortSignal;
}

export function withNuls(items: readonly string[]): Buffer {
  return toBytes(items.map((item) => `${item}\0`).join(''));
}

/**
 * Packs the objects that the sandbox gets, and returns the files from which it makes stand-ins for the withheld ones.
 */
export async function packObjects(
  copy: Copy,
  scratch: ScratchObjects,
  rules: Withholding,
  wanted: Wanted,
): Promise<Lists> {
  const { history, news, staged, withOwn, standIns, signal } = wanted;
  const { place, checkout } = history;
  // Only objects that came out of the sandbox go back in. Its commits could also name objects that it never had.
  const own = withOwn ? await scratch.addPacks(packsOf(copy, checkout.path)) : new Set<string>();
  const ownFiles = withOwn ? committedBlobs(copy, checkout.path).filter(({ id }) => own.has(id)) : [];
  const range = standIns ? history.tips : news;
  const scanner = Scanner.of(copy.stores.db);
  const others = [...staged, ...(standIns ? wanted.stagedBefore : []), ...ownFiles];
  const { blobs, findings, entries } = await findHidden({
    host: copy.host,
    rules,
    scanner,
    history,
    range,
    others,
    signal,
  });
  scanner.save();
  // A secret that the sandbox already has in its copy is the task's own work, and need not be hidden.
  const isOwn = (path: string): boolean => !rules.why(path, false) && holdsSecret(copy, copy.ledger.get(path).guest);
  for (const [path, { id }] of entries) if (blobs.has(id) && isOwn(inFolder(checkout, path))) blobs.delete(id);
  const messages = findings.flatMap(({ id, standIn }) => (standIn ? { id, ...standIn } : []));
  const hidden = new Set([...blobs, ...messages.map(({ id }) => id)]);

  // The sandbox's list only narrows what it gets: each object must also be one that a new copy would be given.
  const shown: string[] = [];
  if (standIns?.difference(hidden).size) {
    for await (const { id } of listObjects(place, range, { signal }))
      if (standIns.has(id) && !hidden.has(id)) shown.push(id);
  }
  const loose = await existing(
    place,
    staged.map(({ id }) => id),
    signal,
  );
  async function* objects(): AsyncGenerator<string> {
    for await (const { id, path } of listObjects(place, news, { signal })) if (!hidden.has(id)) yield `${id} ${path}\n`;
    for (const id of [...shown, ...loose, ...own]) if (!hidden.has(id)) yield `${id}\n`;
  }
  await mkdir(join(scratch.directory, 'pack'));
  const command = ['pack-objects', '-q', '--non-empty', '--delta-base-offset', join(scratch.directory, 'pack', 'pack')];
  await git(place, command, { input: objects(), signal });
  return {
    ...Object.fromEntries(messages.map(({ id, type, text }) => [`messages/${id}.${type}`, text])),
    notice: NOTICE,
    hidden: [...blobs].join('\n'),
    shown: shown.join('\n'),
  };
}

/** Streams a tar file of `files` and of the pack that `packObjects` wrote. */
export function archiveOf({ directory }: ScratchObjects, lists: Lists): AsyncIterable<Buffer> {
  const archive = pack();
  const packing = async (): Promise<void> => {
    for (const [name, content] of Object.entries(lists)) archive.entry({ name }, content);
    for (const name of await readdir(join(directory, 'pack'))) {
      const file = join(directory, 'pack', name);
      const entry = archive.entry({ name: `pack/${name}`, size: (await stat(file)).size });
      await pipeline(createReadStream(file), entry as never);
    }
    archive.finalize();
  };
  packing().catch((error) => archive.destroy(error));
  return archive as AsyncIterable<Buffer>;
}
