import { createHash } from 'node:crypto';
import { AGENT_ID, type TreeFile } from '../../image/erofs.ts';
import { encodePath } from '../../state/paths.ts';
import type { Checkout } from '../host/checkout.ts';
import type { GitIndex, IndexEntry } from '../host/staged.ts';

// Writes version 2 of git's index, as gitformat-index(5) describes it.

const STAT_BYTES = 40;
const MAX_STATED_NAME_BYTES = 0xfff;

function encodeEntry({ id, mode }: IndexEntry, name: Buffer, file: TreeFile): Buffer {
  const nameAt = STAT_BYTES + id.length / 2 + 2;
  // At least one zero ends the name, and the entry's length is a multiple of eight.
  const entry = Buffer.alloc((nameAt + name.length + 8) & ~7);
  const time = [file.seconds, file.nanoseconds];
  const stat = [...time, ...time, 0, file.inode, Number.parseInt(mode, 8), AGENT_ID, AGENT_ID, file.size];
  for (const [at, value] of stat.entries()) entry.writeUInt32BE(value >>> 0, 4 * at);
  entry.write(id, STAT_BYTES, 'hex');
  entry.writeUInt16BE(Math.min(name.length, MAX_STATED_NAME_BYTES), nameAt - 2);
  entry.set(name, nameAt);
  return entry;
}

/**
 * Builds an index of the files that are unchanged for the user's git, as the guest sees them in the folder image. With
 * it, the first `git status` in the copy reads none of them. A file that has since been written no longer matches.
 */
export function buildSeedIndex(
  { format }: Pick<Checkout, 'format'>,
  { entries, differing }: GitIndex,
  files: ReadonlyMap<string, TreeFile>,
): Buffer {
  const encoded = entries
    .flatMap((entry) => {
      const file = files.get(entry.path);
      const isChecked = Number(entry.stage) === 0 && !entry.isAssumedUnchanged && !entry.isSkipped;
      if (!file || !isChecked || differing.has(entry.path) || !entry.mode.startsWith('100')) return [];
      const name = encodePath(entry.path);
      return { name, bytes: encodeEntry(entry, name, file) };
    })
    .sort((a, b) => a.name.compare(b.name));
  const header = Buffer.from('DIRC\0\0\0\x02\0\0\0\0', 'latin1');
  header.writeUInt32BE(encoded.length, 8);
  const body = Buffer.concat([header, ...encoded.map(({ bytes }) => bytes)]);
  return Buffer.concat([body, createHash(format).update(body).digest()]);
}
