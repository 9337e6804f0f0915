import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { plural } from '../../../protocol/format.ts';
import { inBatches } from '../../base/collections.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { forgetRemovedCopies } from '../../store/tables/removed-copies.ts';
import type { Copy } from '../copy.ts';
import { type FrameChannel, GuestRefusalError } from '../guest/channel.ts';
import { doneMessage, EmptyReply, type FileService } from '../guest/file-service.ts';
import { listTreeFiles } from './erofs.ts';
import { Pack, readPackHeader } from './pack.ts';
import { type ImageReference, readReference, writeReference } from './reference.ts';
import type { FolderImageStore, PackReader } from './store.ts';

// The part of a folder image's life that needs its machine: mounting it, and making the guest let go of what is erased.

const BATCH_SIZE = 1000;
const Revoked = doneMessage(z.object({ users: z.int(), lost: z.int() }));
export const EVICTED =
  'The sandbox was powered off, so that files which are now kept out could be erased from its drive. It starts again when it is next needed.';

export interface MountOptions {
  store: FolderImageStore;
  directory: string;
  sandbox: Sandbox;
  files: FileService;
  /** The copies that are to be made from the image. */
  fresh: readonly Copy[];
  signal: AbortSignal;
  onNotice(text: string): void;
  /** The guest has deleted files, some of which may have to be sent again. */
  onRevoked(): void;
}

/** Returns the files that the machine needs as drives, the tree first. There are none if any is lost. */
export function listDrives(store: FolderImageStore, reference: ImageReference | null): string[] {
  const tree = reference && store.pathOf(reference.tree);
  if (!tree || !existsSync(tree)) return [];
  // The tree stands in for the pack of a removed folder, since the guest counts its drives.
  const packs = reference.packs.map(({ name }) => (name ? store.pathOf(name) : tree));
  return packs.every((pack) => pack === tree || readPackHeader(pack)) ? [tree, ...packs] : [];
}

/** Deletes the tree's files whose contents lie in one pack at the blocks that `isErased` picks. */
async function revoke(
  options: MountOptions,
  tree: string,
  pack: number,
  isErased: (block: number) => boolean,
  how: { intact: boolean; force: boolean },
): Promise<boolean> {
  const { store, files, onNotice } = options;
  const paths: string[] = [];
  for (const file of listTreeFiles(await readFile(store.pathOf(tree))))
    if (file.pack === pack && isErased(file.block)) paths.push(file.path);
  if (paths.length === 0) return true;
  const talk = async (channel: FrameChannel): Promise<z.infer<typeof Revoked>> => {
    for (const batch of inBatches(paths, BATCH_SIZE)) await channel.send({ paths: batch });
    await channel.send({});
    return channel.readMessage(Revoked);
  };
  const signal = how.intact ? undefined : options.signal;
  const { users, lost } = (await files.exchange({ operation: 'revoke', ...how }, talk, signal)).done;
  options.onRevoked();
  if (users > 0 && how.force)
    onNotice(
      `${plural(users, 'program')} in the sandbox had to be ended, for using files that your folder no longer offers.`,
    );
  if (lost > 0)
    onNotice(
      `${plural(lost, 'file')} that the task had moved could not be kept in the sandbox, because you have since changed, deleted or kept out the originals.`,
    );
  return users === 0 || how.force;
}

function createReader(options: MountOptions, tree: string, pack: number): PackReader {
  return {
    release: (blocks, force) => revoke(options, tree, pack, (block) => blocks.has(block), { intact: true, force }),
    async evict() {
      if (options.sandbox.isAlive) options.onNotice(EVICTED);
      await options.sandbox.shutDown();
    },
  };
}

/** Has the guest let go of what was erased while it was off, and of all that is erased from now on. */
async function followPack(options: MountOptions, reference: ImageReference, place: number): Promise<void> {
  const { store, sandbox, signal } = options;
  const entry = reference.packs[place] as ImageReference['packs'][0];
  await store.withPacks(entry.root, signal, async () => {
    const { name } = entry;
    const header = name === null ? null : readPackHeader(store.pathOf(name));
    const revision = header?.revision ?? null;
    entry.blocks = header?.blocks ?? 0;
    if (revision !== entry.revision) {
      const kept = new Set(name === null ? [] : (await Pack.load(store.pathOf(name)))?.contents.values());
      await revoke(options, reference.tree, place, (block) => !kept.has(block), { intact: false, force: true });
      entry.revision = revision;
    }
    if (!name) return;
    const reader = createReader(options, reference.tree, place);
    store.readersOf(name).add(reader);
    void sandbox.ended.then(() => store.readersOf(name).delete(reader));
  });
}

async function adopt(copy: Copy, files: FileService, signal: AbortSignal): Promise<void> {
  const token = randomUUID();
  await files.request({ operation: 'adopt', folder: copy.folder.name, token }, EmptyReply, signal);
  copy.stores.db.transaction(() => {
    copy.updateFacts({ token });
    // The mount has deleted whatever a removed folder of this name had left.
    forgetRemovedCopies(copy.stores.db, copy.task, copy.folder.name);
  });
}

/** Lays the disk of a sandbox that has just started over its folder image, if it has one. Nothing may run in it yet. */
export async function mountFolderImage(options: MountOptions): Promise<void> {
  const { store, directory, files, fresh, signal } = options;
  const reference = readReference(directory);
  if (!reference) return;
  const before = JSON.stringify(reference);
  const isWhole = listDrives(store, reference).length > 0;
  try {
    const request = {
      operation: 'mount',
      tree: isWhole ? reference.tree : null,
      packs: reference.packs.length,
      fresh: fresh.map(({ folder }) => folder.name),
    };
    await files.request(request, EmptyReply, signal);
    // The guest can tell a revoked file from one that the task deleted only in a copy that it knows.
    for (const copy of isWhole ? fresh : []) await adopt(copy, files, signal);
    for (const place of isWhole ? reference.packs.keys() : []) await followPack(options, reference, place);
  } catch (error) {
    if (!(error instanceof GuestRefusalError)) throw error;
    throw new Failure('sync_failed', `The sandbox could not open the copies of your folders: ${error.message}.`);
  }
  reference.isInUse = true;
  if (JSON.stringify(reference) !== before) writeReference(directory, reference);
}
