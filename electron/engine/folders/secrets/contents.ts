import { createGunzip } from 'node:zlib';
import { extract } from 'tar-stream';
import { fromBufferPromise } from 'yauzl';
import { readAll } from '../../base/streams.ts';
import { MB } from '../../store/disk-space.ts';
import { GIT_HISTORY_FINDING, type SecretFinding } from './finding.ts';
import { hasSecretName } from './names.ts';
import { type Chunks, isGitBundle, isText, searchChunks } from './search.ts';

/** Contents up to this size are buffered in memory. Larger contents are searched only if they are text. */
export const MAX_BUFFERED_BYTES = 16 * MB;
const MAX_UNPACKED_BYTES = 64 * MB;

const ZIP = 'PK\x03\x04';
const GZIP = '\x1f\x8b';
/**
 * These are the magic bytes of pictures, sound, video, fonts, and archives that are not unpacked. They hold no readable
 * text.
 */
const UNSEARCHED_MAGIC = [
  ...['\xff\xd8\xff', '\x89PNG', 'GIF87a', 'GIF89a', 'II*\0', 'MM\0*', 'RIFF', 'ID3', 'OggS', 'fLaC', '\x1aE\xdf\xa3'],
  ...['wOFF', 'wOF2', '\xfd7zXZ', '(\xb5/\xfd', '7z\xbc\xaf', 'Rar!\x1a'],
];
/** In these parts of a document, formatting tags can split a word. */
const PROSE_PARTS = /^(word\/|ppt\/(slides|notesSlides)\/|xl\/sharedStrings|content\.xml)/;
const END_OF_LINE = /<\/(?:w:p|a:p|si|text:p)>|<(?:w:br|w:tab|a:br|text:line-break)\b[^<>]*>/g;

function readMagic(start: Buffer): string {
  return start.toString('latin1', 0, 8);
}

/** Whether contents of this size and with these first bytes are searched at all. */
export function isSearchable(start: Buffer, size: number): boolean {
  const head = readMagic(start);
  if (head.startsWith('%PDF-')) return false;
  if (isText(start) || isGitBundle(start)) return true;
  return (
    size <= MAX_BUFFERED_BYTES && head.slice(4) !== 'ftyp' && !UNSEARCHED_MAGIC.some((magic) => head.startsWith(magic))
  );
}

/**
 * Yields chunks while the byte allowance lasts. It yields nothing if the contents are of a kind that is not searched.
 */
async function* limitChunks(chunks: AsyncIterable<Buffer>, allowance: { bytes: number }): AsyncGenerator<Buffer> {
  let first = true;
  for await (const chunk of chunks) {
    allowance.bytes -= chunk.length;
    if (allowance.bytes < 0 || (first && !isSearchable(chunk, 0))) return;
    first = false;
    yield chunk;
  }
}

async function withoutMarkup(chunks: AsyncIterable<Buffer>): Promise<Chunks> {
  const xml = (await readAll(chunks)).toString('latin1');
  const text = xml.replace(END_OF_LINE, '\n').replace(/<[^<>]*>/g, '');
  return [Buffer.from(text.replaceAll('&amp;', '&'), 'latin1')];
}

/**
 * Checks the name of a file in an archive, since an archive goes in whole or not at all. Packages ship certificates
 * with the extensions of keys, so those extensions do not count.
 */
function checkEntryName(path: string): SecretFinding | null {
  if (/(^|\/)\.git\/objects\/./.test(path)) return GIT_HISTORY_FINDING;
  const isSecret = hasSecretName(path, false) && !/\.(pem|key|jks|keystore|npmrc)$/i.test(path);
  return isSecret ? { kind: 'an archive of a file with the name of a secret', line: null } : null;
}

async function searchUnpacked(bytes: Buffer): Promise<SecretFinding | null> {
  if (bytes.toString('latin1', 257, 262) === 'ustar') {
    const archive = extract();
    archive.end(bytes);
    try {
      for await (const entry of archive) {
        const named = entry.header.type === 'file' && checkEntryName(entry.header.name);
        if (named) return named;
        entry.resume();
      }
    } catch {
      // The archive is damaged or was cut off at the allowance. Its bytes are still searched below.
    }
  }
  return searchChunks([bytes]);
}

async function searchGzip(bytes: Buffer): Promise<SecretFinding | null> {
  return searchUnpacked(await readAll(limitChunks(createGunzip().end(bytes), { bytes: MAX_UNPACKED_BYTES })));
}

async function searchZip(bytes: Buffer): Promise<SecretFinding | null> {
  const allowance = { bytes: MAX_UNPACKED_BYTES };
  const zip = await fromBufferPromise(bytes, { decodeStrings: false });
  for await (const entry of zip.eachEntry()) {
    if (allowance.bytes < 0) break;
    if (entry.uncompressedSize === 0 || !entry.canDecodeFileData()) continue;
    const name = String(entry.fileName);
    const named = checkEntryName(name);
    if (named) return named;
    const chunks = limitChunks(await zip.openReadStreamPromise(entry), allowance);
    const finding = await searchChunks(
      PROSE_PARTS.test(name) && name.endsWith('.xml') ? await withoutMarkup(chunks) : chunks,
    );
    if (finding) return finding;
  }
  return null;
}

/** Finds the first secret in buffered contents. Office documents, zip files and gzip files are unpacked first. */
export async function searchContents(bytes: Buffer): Promise<SecretFinding | null> {
  if (!isSearchable(bytes, bytes.length)) return null;
  const head = readMagic(bytes);
  if (!head.startsWith(ZIP) && !head.startsWith(GZIP)) return searchUnpacked(bytes);
  const unpacked = head.startsWith(ZIP) ? searchZip(bytes) : searchGzip(bytes);
  // A damaged archive is searched as raw bytes, like any file of an unknown kind.
  const finding = await unpacked.catch(() => searchChunks([bytes]));
  return finding && { kind: finding.kind, line: null };
}
