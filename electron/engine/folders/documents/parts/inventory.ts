import { getOrCreate } from '../../../base/collections.ts';
import { Archive } from './archive.ts';
import type { XmlElement } from './elements.ts';
import { FEATURES, type Feature, OTHER_PART, UNCOUNTED_PARTS } from './features.ts';
import { type Part, walkDocument } from './walk.ts';

/**
 * Counts each feature of a document by identity, which is a digest, a kind of part, or '' if all are interchangeable.
 */
export type Inventory = Map<Feature, Map<string, number>>;

const BY_KIND = new Map(FEATURES.flatMap((feature) => (feature.parts ?? []).map((kind) => [kind, feature] as const)));
const BY_ELEMENT = Map.groupBy(
  FEATURES.flatMap((feature) =>
    (feature.elements ?? []).map((path) => {
      const [name, parent] = path.split('/').reverse();
      return { feature, name, parent };
    }),
  ),
  ({ name }) => name,
);

function getCounts(inventory: Inventory, feature: Feature): Map<string, number> {
  return getOrCreate(inventory, feature, () => new Map());
}

function count(inventory: Inventory, feature: Feature, identity = ''): void {
  const counts = getCounts(inventory, feature);
  counts.set(identity, (counts.get(identity) ?? 0) + 1);
}

function countElement(inventory: Inventory, element: XmlElement): void {
  for (const { feature, parent } of BY_ELEMENT.get(element.name) ?? []) {
    if ((!parent || parent === element.parent?.name) && (feature.where?.(element) ?? true)) count(inventory, feature);
  }
}

async function countPart(inventory: Inventory, archive: Archive, { name, kind }: Part): Promise<void> {
  if (UNCOUNTED_PARTS.includes(kind)) return;
  const feature = BY_KIND.get(kind) ?? OTHER_PART;
  // Some programs store equal pictures once and others store every copy, so equal bytes count once.
  if (feature.byContent) getCounts(inventory, feature).set(await archive.hashEntry(name), 1);
  else count(inventory, feature, feature === OTHER_PART || feature.supporting ? kind : '');
}

/** Counts what a document holds. Throws if the file is damaged or too large. */
export async function takeInventory(file: string): Promise<Inventory> {
  const inventory: Inventory = new Map();
  const archive = await Archive.open(file);
  try {
    const parts = await walkDocument(archive, (element) => countElement(inventory, element));
    for (const part of parts) await countPart(inventory, archive, part);
    return inventory;
  } finally {
    archive.close();
  }
}
