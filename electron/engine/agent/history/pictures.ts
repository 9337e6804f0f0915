import type { Database } from '../../store/database.ts';
import { countPictures, listPictures } from '../../store/tables/pictures.ts';
import type { Model } from '../llm/models.ts';
import type { SelectedPictures, Step } from './transcript.ts';

export const MAX_PICTURES = 6;
/** In Base64 these are 5 MB and 16 MB. Anthropic takes no larger picture, and Google no request over 20 MB. */
const MAX_BYTES_EACH = 3_750_000;
const MAX_BYTES_TOTAL = 12_000_000;

function formatOmission(why: string): string {
  return `[Guesthouse] A picture is left out here: ${why}.`;
}

const REFUSED_NOTE = formatOmission(
  'your server refused it, so you may be unable to see pictures. Do not guess what it shows',
);

/**
 * Records that a model refused the pictures up to a message. Later pictures are still tried, as one file may have been
 * at fault.
 */
export function markPicturesRefused(db: Database, message: string, model: string): void {
  db.run('INSERT OR IGNORE INTO refused_pictures VALUES (?, ?)', message, model);
}

/** Picks at most `most` of the latest pictures, by the id of their message or action. */
export function choosePictures(
  db: Database,
  steps: readonly Step[],
  model: Model,
  { most, omitPictures, hasRoom }: { most: number; omitPictures: boolean; hasRoom: boolean },
): Map<string, SelectedPictures> {
  const owners = steps
    .flatMap(({ id, position, results }) => [id, ...results.map((result) => result.id)].map((id) => ({ id, position })))
    .map((owner) => ({ ...owner, count: countPictures(db, owner.id) }))
    .filter((owner) => owner.count > 0);
  const refusedUpTo = db.value<number>(
    `SELECT max(position) FROM refused_pictures JOIN messages ON id = message
     WHERE refused_pictures.model = ? AND task = ? AND agent = ?`,
    ...[model.id, steps[0]?.task ?? '', steps[0]?.agent ?? ''],
  );

  // Old pictures are dropped in batches, since each change to an early message invalidates the provider's cache.
  const total = owners.reduce((sum, owner) => sum + owner.count, 0);
  const batch = Math.ceil(most / 2);
  const newest = owners.filter(({ position }) => position === owners.at(-1)?.position);
  const fresh = newest.reduce((sum, owner) => sum + owner.count, 0);
  let slots = Math.max(total - Math.max(0, Math.ceil((total - most) / batch)) * batch, Math.min(fresh, most));
  let bytes = MAX_BYTES_TOTAL;

  const shown = new Map<string, SelectedPictures>();
  for (const { id, position } of owners.toReversed()) {
    const [files, notes]: [SelectedPictures['files'], Set<string>] = [[], new Set()];
    const old = formatOmission('only the latest few are kept in view');
    if (omitPictures || position <= (refusedUpTo ?? -1)) notes.add(REFUSED_NOTE);
    else if (!hasRoom) notes.add(formatOmission('your context is too small for it'));
    else if (slots <= 0) notes.add(old);
    else {
      for (const { mediaType, bytes: data } of listPictures(db, id).reverse()) {
        if (slots-- <= 0) notes.add(old);
        else if (!model.pictures.types.includes(mediaType))
          notes.add(formatOmission(`you cannot be sent ${mediaType}`));
        else if (data.length > Math.min(MAX_BYTES_EACH, bytes)) notes.add(formatOmission('it is too large to send'));
        else {
          bytes -= data.length;
          files.unshift({ type: 'file', mediaType, data: { type: 'data', data } });
        }
      }
    }
    shown.set(id, { files, notes: [...notes] });
  }
  return shown;
}
