import { buffer } from 'node:stream/consumers';
import { setImmediate as breathe } from 'node:timers/promises';
import { gunzipSync, zstdDecompressSync } from 'node:zlib';
import { extract, type Header } from 'tar-stream';
import xz from 'xz-decompress';

// Packages are unpacked in memory, and never onto the host's disk, which may not hold links, modes or their names.

export interface Entry {
  header: Header;
  content: Buffer;
}

/** Takes off xz, gzip or zstd, if there is one. */
export async function unpacked(bytes: Buffer): Promise<Buffer> {
  const magic = bytes.toString('hex', 0, 4);
  if (magic.startsWith('1f8b')) return gunzipSync(bytes);
  if (magic === '28b52ffd') return zstdDecompressSync(bytes);
  if (magic !== 'fd377a58') return bytes;
  const chunks: Uint8Array[] = [];
  for await (const chunk of new xz.XzReadableStream(new Blob([new Uint8Array(bytes)]).stream())) {
    chunks.push(chunk);
    // The decoder never waits, and the engine has other work.
    await breathe();
  }
  return Buffer.concat(chunks);
}

/** A .deb is an ar archive: eight bytes, then members of even length, each behind a header of 60 bytes. */
function dataOf(deb: Buffer): Buffer {
  for (let at = 8; at < deb.length; ) {
    const size = Number(deb.toString('latin1', at + 48, at + 58));
    if (deb.toString('latin1', at, at + 8) === 'data.tar') return deb.subarray(at + 60, at + 60 + size);
    at += 60 + size + (size % 2);
  }
  throw new Error('A package has no data.');
}

/** What a package installs. Names begin with "./". */
export async function* entriesOf(deb: Buffer): AsyncGenerator<Entry> {
  const reader = extract();
  reader.end(await unpacked(dataOf(deb)));
  for await (const entry of reader) yield { header: entry.header, content: await buffer(entry) };
}
