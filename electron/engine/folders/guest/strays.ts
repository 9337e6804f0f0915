import * as z from 'zod';
import { inBatches } from '../../base/collections.ts';
import type { Copy } from '../copy.ts';
import { WITHHOLD_REASONS } from '../host/withholding/rules.ts';
import { asFile } from '../state/version.ts';
import type { FileService } from './file-service.ts';

/** For each file in the request, the guest returns the index of the place that holds it, or null. */
const LocateReply = z.object({ places: z.array(z.int().nullable()) });

/** The number of files per request is limited so that the reply fits in one frame. */
const BATCH_SIZE = 20_000;

/**
 * A file that was moved to a path that stays in the sandbox is collected as a plain deletion. This searches those paths
 * for the deleted files, and records their locations in the copy's facts as `strays`.
 */
export async function locateStrayFiles(copy: Copy, files: FileService, signal?: AbortSignal): Promise<void> {
  const changed = copy.ledger.changed();
  const written = new Set(changed.map((state) => asFile(state.copy)?.hash));
  const deleted = changed
    .flatMap((state) => (state.copy === null && asFile(state.base)) || [])
    .filter(({ hash, size }) => size > 0 && !written.has(hash));
  const known = copy.facts.strays ?? {};
  const strays = new Map(deleted.flatMap(({ hash }) => (known[hash] ? [[hash, known[hash]] as const] : [])));

  const sought = deleted.filter(({ hash }) => !strays.has(hash));
  const places = (copy.facts.left ?? []).flatMap(({ path, reason }) => (reason === WITHHOLD_REASONS.cache ? [] : path));
  for (const batch of places.length > 0 ? inBatches(sought, BATCH_SIZE) : []) {
    const request = { operation: 'locate', folder: copy.folder.name, places, files: batch };
    const answer = await files.request(request, LocateReply, signal);
    for (const [index, { hash }] of batch.entries()) {
      const place = places[answer.places[index] ?? -1];
      if (place) strays.set(hash, place);
    }
  }
  copy.updateFacts({ strays: strays.size > 0 ? Object.fromEntries(strays) : undefined });
}
