import { Failure } from '../../../protocol/failure.ts';
import { sha256 } from '../../base/hash.ts';
import type { Copy } from '../copy.ts';
import { asFile, type Version } from '../version.ts';
import { inFolder } from './checkout.ts';
import { Converter } from './convert.ts';
import type { ScratchObjects } from './scratch.ts';
import { filtersOf, type Settings } from './settings.ts';
import type { Index, IndexEntry } from './staged.ts';

/** Caches whether each touched file is unchanged, so that its filter runs only once. */
const verdicts = new WeakMap<Copy, Map<string, boolean>>();

/**
 * Lists the filtered files that git reports as unchanged, as "SHA-256 BLOB PATH". With this table, git in the sandbox
 * reports them as unchanged too, without running the user's filters.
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
  const entries = index.entries.filter(({ path }) => filters.has(checkout.prefix + path));
  if (entries.length === 0) return [];
  const touched = entries.filter(({ path }) => index.differing.has(path));
  await scratch.preload(touched.map(({ id }) => id));
  const converter = new Converter(copy, scratch, settings, checkout.commit, new Map());
  const known = verdicts.get(copy) ?? new Map<string, boolean>();
  verdicts.set(copy, known);

  async function isUnchanged({ path, id }: IndexEntry, version: Version): Promise<boolean> {
    const pointer = /^version https:\/\/git-lfs.*\noid sha256:(\w+)\n/.exec(
      String((await scratch.read(id))?.subarray(0, 200)),
    );
    const hash = asFile(version)?.hash;
    if (pointer) return pointer[1] === hash || sha256((await scratch.read(id)) ?? '') === hash;
    const cleaned = await converter.entryOf(path, version);
    return cleaned !== null && converter.isSameFile(path, cleaned.id, id);
  }

  const records: string[] = [];
  for (const entry of entries) {
    const { host, withheld } = copy.ledger.get(inFolder(checkout, entry.path));
    const file = asFile(host);
    if (!file || withheld) continue;
    const record = `${file.hash} ${entry.id} ${entry.path}`;
    try {
      if (index.differing.has(entry.path) && !known.has(record)) known.set(record, await isUnchanged(entry, host));
      if (!index.differing.has(entry.path) || known.get(record)) records.push(record);
    } catch (error) {
      // The file then shows as changed. The filter's failure is reported if a branch needs that filter.
      if (!(error instanceof Failure)) throw error;
    }
  }
  return records;
}
