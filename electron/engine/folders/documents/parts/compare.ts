import { stat } from 'node:fs/promises';
import { extname } from 'node:path';
import { DocumentTooLargeError } from './archive.ts';
import { FEATURES, type Feature } from './features.ts';
import { type Inventory, takeInventory } from './inventory.ts';

const OFFICE_OPEN_XML = 'docx docm dotx dotm xlsx xlsm xlsb xltx xltm xlam pptx pptm potx potm ppsx ppsm ppam';
const OPEN_DOCUMENT = 'odt ott odm ods ots odp otp odg otg';
const EXTENSIONS = new Set(`${OFFICE_OPEN_XML} ${OPEN_DOCUMENT}`.split(' ').map((extension) => `.${extension}`));

interface Loss {
  feature: Feature;
  lost: number;
  total: number;
}

/** Whether a path names an Office Open XML or OpenDocument file, which is a zip archive of parts. */
export function isPackagedDocument(path: string): boolean {
  return EXTENSIONS.has(extname(path).toLowerCase());
}

function computeLoss(feature: Feature, before: Inventory, after: Inventory): Loss {
  const loss = { feature, lost: 0, total: 0 };
  for (const [identity, count] of before.get(feature) ?? []) {
    loss.total += count;
    loss.lost += Math.max(0, count - (after.get(feature)?.get(identity) ?? 0));
  }
  return loss;
}

function isReported({ feature, lost, total }: Loss): boolean {
  return feature.onlyIfAllLost ? lost === total && total > 1 : lost > 0;
}

function describeLoss({ feature: { name, plural = `${name}s` }, lost, total }: Loss): string {
  return lost < total ? `${lost} of ${total} ${plural}` : `${lost} ${lost === 1 ? name : plural}`;
}

function compareInventories(before: Inventory, after: Inventory): string[] {
  const worst = new Map<string, Loss>();
  for (const loss of FEATURES.map((feature) => computeLoss(feature, before, after)).filter(isReported)) {
    if (loss.lost > (worst.get(loss.feature.name)?.lost ?? 0)) worst.set(loss.feature.name, loss);
  }
  const losses = [...worst.values()];
  const main = losses.filter(({ feature }) => !feature.supporting);
  return (main.length > 0 ? main : losses).map(describeLoss);
}

/**
 * Lists what the first document has and the second lacks, such as "2 of 3 pictures". Neither file is trusted. A file
 * that cannot be read within the limits gives a phrase too, so an empty list always means that nothing was found
 * missing.
 */
export async function findDroppedParts(beforeFile: string, afterFile: string): Promise<string[]> {
  let before: Inventory | undefined;
  try {
    // File managers create a new document as an empty file, which has nothing to lose.
    if ((await stat(beforeFile)).size === 0) return [];
    before = await takeInventory(beforeFile);
    return compareInventories(before, await takeInventory(afterFile));
  } catch (error) {
    if (error instanceof DocumentTooLargeError) return ['possibly some parts (it is too large to check)'];
    return before
      ? ['possibly everything (it is damaged or has a password)']
      : ['possibly some parts (your version is damaged or has a password, so it cannot be checked)'];
  }
}
