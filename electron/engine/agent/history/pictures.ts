import type { Database } from '../../store/database.ts';
import { listPictures, outlinePictures, type PictureOutline } from '../../store/tables/pictures.ts';
import type { Model } from '../llm/models.ts';
import { PICTURE_TOKENS } from '../llm/tokens.ts';
import type { SelectedPictures, Step } from './transcript.ts';

/** With more pictures than this in a request, Anthropic takes only small ones. */
const MAX_PICTURES = 20;
/** When the pictures no longer fit, the old ones go until those that are left take this share of the limits. */
const KEPT_SHARE = 0.25;
/** In Base64 these are 5 MB and 16 MB. Anthropic takes no larger picture, and Google no request over 20 MB. */
const MAX_BYTES_EACH = 3_750_000;
const MAX_BYTES_TOTAL = 12_000_000;

function formatOmission(why: string): string {
  return `[Guesthouse] A picture is left out here: ${why}.`;
}

const REFUSED_NOTE = formatOmission(
  'your server refused it, so you may be unable to see pictures. Do not guess what it shows',
);
const OLD_NOTE = formatOmission('only the latest few are kept in view');

/** `omission` is the note that is sent in place of the picture, or null if the picture is sent. */
interface Candidate extends PictureOutline {
  owner: string;
  position: number;
  omission: string | null;
}

/**
 * Records that a model refused the pictures up to a message. Later pictures are still tried, as one file may have been
 * at fault.
 */
export function markPicturesRefused(db: Database, message: string, model: string): void {
  db.run('INSERT OR IGNORE INTO refused_pictures VALUES (?, ?)', message, model);
}

function fitsLimits(pictures: readonly Candidate[], most: number, share = 1): boolean {
  const bytes = pictures.reduce((sum, { size }) => sum + size, 0);
  return pictures.length <= most * share && bytes <= MAX_BYTES_TOTAL * share;
}

/**
 * Marks the pictures that must make way for later ones. Dropping a picture changes an early message, and so invalidates
 * the provider's cache. The conversation is therefore replayed from its start, and many pictures go at once, which
 * gives the same result for every request until the limits are reached again.
 */
function evictOldPictures(candidates: readonly Candidate[], most: number, mostPerStep: number): void {
  const kept: Candidate[] = [];
  const dropOldest = (from: Candidate[]): void => {
    for (const dropped of from.splice(0, 1)) dropped.omission = OLD_NOTE;
  };
  for (const added of Map.groupBy(candidates, ({ position }) => position).values()) {
    while (!fitsLimits(added, mostPerStep)) dropOldest(added);
    if (!fitsLimits([...kept, ...added], most))
      while (kept.length > 0 && !fitsLimits([...kept, ...added], most, KEPT_SHARE)) dropOldest(kept);
    kept.push(...added);
  }
}

/** Picks the pictures to send, by the id of their message or action. `cap` is the most tokens for one step's results. */
export function choosePictures(
  db: Database,
  steps: readonly Step[],
  model: Model,
  { cap, omitPictures }: { cap: number; omitPictures: boolean },
): Map<string, SelectedPictures> {
  const refusedUpTo = db.value<number>(
    `SELECT max(position) FROM refused_pictures JOIN messages ON id = message
     WHERE refused_pictures.model = ? AND task = ? AND agent = ?`,
    ...[model.id, steps[0]?.task ?? '', steps[0]?.agent ?? ''],
  );
  const findOmission = ({ mediaType, size }: PictureOutline, position: number): string | null => {
    if (omitPictures || position <= (refusedUpTo ?? -1)) return REFUSED_NOTE;
    if (!model.pictures.types.includes(mediaType)) return formatOmission(`you cannot be sent ${mediaType}`);
    // A single picture may exceed the cap, as long as it leaves a quarter of the space for messages.
    if (PICTURE_TOKENS > 3 * cap) return formatOmission('your context is too small for it');
    return size > MAX_BYTES_EACH ? formatOmission('it is too large to send') : null;
  };
  const candidates = steps.flatMap(({ id, position, results }) =>
    [id, ...results.map((result) => result.id)].flatMap((owner) =>
      outlinePictures(db, owner).map((each) => ({ ...each, owner, position, omission: findOmission(each, position) })),
    ),
  );
  const most = model.pictures.most ?? MAX_PICTURES;
  const sendable = candidates.filter(({ omission }) => omission === null);
  evictOldPictures(sendable, most, Math.max(1, Math.min(most, Math.floor(cap / PICTURE_TOKENS))));

  const shown = new Map<string, SelectedPictures>();
  for (const [owner, own] of Map.groupBy(candidates, (candidate) => candidate.owner)) {
    const stored = own.some(({ omission }) => omission === null) ? listPictures(db, owner) : [];
    shown.set(owner, {
      files: stored
        .filter((_picture, index) => own[index]?.omission === null)
        .map(({ mediaType, bytes: data }) => ({ type: 'file', mediaType, data: { type: 'data', data } })),
      notes: [...new Set(own.flatMap(({ omission }) => omission ?? []))],
    });
  }
  return shown;
}
