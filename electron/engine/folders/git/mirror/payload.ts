import { createReadStream } from 'node:fs';
import { mkdir, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { pack } from 'tar-stream';
import type { Copy } from '../../copy.ts';
import type { WithholdingRules } from '../../host/withholding/rules.ts';
import { SecretCache } from '../../secrets/cache.ts';
import { holdsSecret } from '../../state/withheld.ts';
import { toFolderPath } from '../host/checkout.ts';
import type { ObjectAtPath } from '../host/objects.ts';
import { findExistingObjects, listObjects } from '../host/objects.ts';
import { git } from '../host/run.ts';
import type { ScratchObjects } from '../host/scratch.ts';
import { listCommittedBlobs, listPacks } from '../work/records.ts';
import { findHiddenObjects } from './hidden.ts';
import type { MirroredHistory } from './history.ts';
import { PLACEHOLDER } from './placeholder.ts';

/** The contents of files, by their names in the archive. */
export type ArchiveFiles = Record<string, Buffer | string>;

export interface PackOptions {
  history: MirroredHistory;
  /** The revisions that select the commits which the sandbox lacks. */
  missing: readonly string[];
  /** The blobs that the user has staged. */
  staged: readonly ObjectAtPath[];
  /** The staged blobs that the sandbox was given earlier. */
  stagedBefore: readonly ObjectAtPath[];
  /** The task's own commits are packed too. */
  withTaskCommits: boolean;
  /** When what is withheld has changed, this lists the objects that the sandbox says it has stand-ins for. */
  standIns: ReadonlySet<string> | null;
  signal?: AbortSignal;
}

/**
 * Packs the objects that the sandbox gets, and returns the files from which it makes stand-ins for the withheld ones.
 */
export async function packObjects(
  copy: Copy,
  scratch: ScratchObjects,
  rules: WithholdingRules,
  options: PackOptions,
): Promise<ArchiveFiles> {
  const { history, missing, staged, withTaskCommits, standIns, signal } = options;
  const { place, checkout } = history;
  // Only objects that came out of the sandbox go back in. Its commits could also name objects that it never had.
  const taskObjects = withTaskCommits ? await scratch.addPacks(listPacks(copy, checkout.path)) : new Set<string>();
  const taskFiles = withTaskCommits
    ? listCommittedBlobs(copy, checkout.path).filter(({ id }) => taskObjects.has(id))
    : [];
  const range = standIns ? history.tips : missing;
  const scanner = SecretCache.forDatabase(copy.stores.db);
  const others = [...staged, ...(standIns ? options.stagedBefore : []), ...taskFiles];
  const { blobs, findings, entries } = await findHiddenObjects({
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
  const isOwn = (path: string): boolean =>
    !rules.getReason(path, false) && holdsSecret(copy, copy.ledger.get(path).guest);
  for (const [path, { id }] of entries) if (blobs.has(id) && isOwn(toFolderPath(checkout, path))) blobs.delete(id);
  const messages = findings.flatMap(({ id, standIn }) => (standIn ? { id, ...standIn } : []));
  const hidden = new Set([...blobs, ...messages.map(({ id }) => id)]);

  // The sandbox's list only narrows what it gets: each object must also be one that a new copy would be given.
  const shown: string[] = [];
  if (standIns?.difference(hidden).size) {
    for await (const { id } of listObjects(place, range, { signal }))
      if (standIns.has(id) && !hidden.has(id)) shown.push(id);
  }
  const loose = await findExistingObjects(
    place,
    staged.map(({ id }) => id),
    signal,
  );
  async function* objects(): AsyncGenerator<string> {
    for await (const { id, path } of listObjects(place, missing, { signal }))
      if (!hidden.has(id)) yield `${id} ${path}\n`;
    for (const id of [...shown, ...loose, ...taskObjects]) if (!hidden.has(id)) yield `${id}\n`;
  }
  await mkdir(join(scratch.directory, 'pack'));
  const command = ['pack-objects', '-q', '--non-empty', '--delta-base-offset', join(scratch.directory, 'pack', 'pack')];
  await git(place, command, { input: objects(), signal });
  return {
    ...Object.fromEntries(messages.map(({ id, type, text }) => [`messages/${id}.${type}`, text])),
    notice: PLACEHOLDER,
    hidden: [...blobs].join('\n'),
    shown: shown.join('\n'),
  };
}

/** Streams a tar file of `files` and of the pack that `packObjects` wrote. */
export function createArchive({ directory }: ScratchObjects, files: ArchiveFiles): AsyncIterable<Buffer> {
  const archive = pack();
  const packing = async (): Promise<void> => {
    for (const [name, content] of Object.entries(files)) archive.entry({ name }, content);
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
