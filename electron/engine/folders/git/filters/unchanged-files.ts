import { Failure } from '../../../../protocol/failure.ts';
import { getOrCreate } from '../../../base/collections.ts';
import { sha256 } from '../../../base/hash.ts';
import type { Copy } from '../../copy.ts';
import { asFile, type Version } from '../../state/version.ts';
import { toFolderPath } from '../host/checkout.ts';
import { type GitConfig, readFilterNames } from '../host/config.ts';
import type { ScratchObjects } from '../host/scratch.ts';
import type { GitIndex, IndexEntry } from '../host/staged.ts';
import { BlobConverter } from './convert.ts';

/** Caches whether each touched file is unchanged, so that its filter runs only once. */
const unchangedCache = new WeakMap<Copy, Map<string, boolean>>();

/**
 * Lists the filtered files that git reports as unchanged, as "SHA-256 BLOB PATH". With this table, git in the sandbox
 * reports them as unchanged too, without running the user's filters.
 */
export async function listUnchangedFilteredFiles(
  copy: Copy,
  scratch: ScratchObjects,
  settings: GitConfig,
  index: GitIndex,
): Promise<string[]> {
  if (settings.filters.length === 0) return [];
  const { checkout } = scratch;
  const filters = await readFilterNames(
    checkout.top,
    index.entries.map(({ path }) => checkout.prefix + path),
  );
  const entries = index.entries.filter(({ path }) => filters.has(checkout.prefix + path));
  if (entries.length === 0) return [];
  const touched = entries.filter(({ path }) => index.differing.has(path));
  await scratch.preload(touched.map(({ id }) => id));
  const converter = new BlobConverter(copy, scratch, settings, checkout.commit, new Map());
  const known = getOrCreate(unchangedCache, copy, () => new Map());

  async function isUnchanged({ path, id }: IndexEntry, version: Version): Promise<boolean> {
    const pointer = /^version https:\/\/git-lfs.*\noid sha256:(\w+)\n/.exec(
      String((await scratch.read(id))?.subarray(0, 200)),
    );
    const hash = asFile(version)?.hash;
    if (pointer) return pointer[1] === hash || sha256((await scratch.read(id)) ?? '') === hash;
    const cleaned = await converter.toEntry(path, version);
    return cleaned !== null && converter.isSameFile(path, cleaned.id, id);
  }

  const records: string[] = [];
  for (const entry of entries) {
    const { host, withheld } = copy.ledger.get(toFolderPath(checkout, entry.path));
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
