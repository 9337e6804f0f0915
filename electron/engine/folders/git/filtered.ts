import { Failure } from '../../../protocol/failure.ts';
import type { Copy } from '../copy.ts';
import { asFile } from '../version.ts';
import { inFolder } from './checkout.ts';
import { Converter } from './convert.ts';
import type { ScratchObjects } from './scratch.ts';
import { filtersOf, type Settings } from './settings.ts';
import type { Index } from './staged.ts';

/**
 * What the user's filters make of the files that git calls unchanged, as "SHA-256 BLOB PATH". With this table the sandbox
 * calls them unchanged too, and runs no filter.
 */
export async function filteredFiles(
  copy: Copy,
  scratch: ScratchObjects,
  settings: Settings,
  index: Index,
): Promise<string[]> {
  if (settings.filters.length === 0) return [];
  const { checkout } = scratch;
  const filters = await filtersOf(
    checkout.top,
    index.entries.map(({ path }) => checkout.prefix + path),
  );
  const converter = new Converter(copy, scratch, settings, checkout.commit, new Map());
  const records: string[] = [];
  for (const { path, id } of index.entries.filter((entry) => filters.has(checkout.prefix + entry.path))) {
    const { host, withheld } = copy.ledger.get(inFolder(checkout, path));
    const file = asFile(host);
    if (!file || withheld) continue;
    try {
      const cleaned = index.differing.has(path) ? await converter.entryOf(path, host) : { id };
      if (cleaned && (await converter.isSameFile(path, cleaned.id, id))) records.push(`${file.hash} ${id} ${path}`);
    } catch (error) {
      // The file then shows as changed. A branch that needs the filter says what is wrong with it.
      if (!(error instanceof Failure)) throw error;
    }
  }
  return records;
}
