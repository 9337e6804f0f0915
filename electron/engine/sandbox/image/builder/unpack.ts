import { buffer } from 'node:stream/consumers';
import { setImmediate as breathe } from 'node:timers/promises';
import { gunzipSync, zstdDecompressSync } from 'node:zlib';
import { extract, type Header } from 'tar-stream';
import xz from 'xz-decompress';

// Packages are unpacked in memory, because the host's file system may not support their links, modes or names.

export interface DebEntry {
  header: Header;
  content: Buffer;
}

/** Decompresses xz, gzip or zstd. Any other data is returned unchanged. */
export async function decompress(bytes: Buffer): Promise<Buffer> {
  const magic = bytes.toString('hex', 0, 4);
  if (magic.startsWith('1f8b')) return gunzipSync(bytes);
  if (magic === '28b52ffd') return zstdDecompressSync(bytes);
  if (magic !== 'fd377a58') return bytes;
  const chunks: Uint8Array[] = [];
  for await (const chunk of new xz.XzReadableStream(new Blob([new Uint8Array(bytes)]).stream())) {
    chunks.push(chunk);
    // The decoder never yields by itself, and would block the engine's other work.
    await breathe();
  }
  return Buffer.concat(chunks);
}

/** A .deb is an ar archive: eight bytes, then members of even length, each behind a header of 60 bytes. */
function findDataMember(deb: Buffer): Buffer {
  for (let at = 8; at < deb.length; ) {
    const size = Number(deb.toString('latin1', at + 48, at + 58));
    if (deb.toString('latin1', at, at + 8) === 'data.tar') return deb.subarray(at + 60, at + 60 + size);
    at += 60 + size + (size % 2);
  }
  throw new Error('A package has no data.');
}

/** Yields the files that a package installs. Their names begin with "./". */
export async function* readDebEntries(deb: Buffer): AsyncGenerator<DebEntry> {
  const reader = extract();
  reader.end(await decompress(findDataMember(deb)));
  for await (const entry of reader) yield { header: entry.header, content: await buffer(entry) };
}
