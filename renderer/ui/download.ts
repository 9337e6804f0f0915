import type { ReadFilePart } from '../../electron/protocol/task-files.ts';

/** A download's URL stays valid for long enough that the user can answer the system's save dialog. */
const DOWNLOAD_URL_LIFETIME_MS = 10 * 60 * 1000;

export function download(name: string, contents: Blob): void {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(contents);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_URL_LIFETIME_MS);
}

export async function downloadParts(name: string, read: ReadFilePart): Promise<void> {
  download(name, await readParts(read));
}

export function decodeBase64(data: string): Uint8Array<ArrayBuffer> {
  const text = atob(data);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

/** Reads a file from the engine in parts. Throws if the file changes meanwhile, rather than returning a mixture. */
export async function readParts(read: ReadFilePart): Promise<Blob> {
  const parts: Blob[] = [];
  let part = await read(0);
  const { size, hash } = part;
  for (let offset = 0; ; part = await read(offset)) {
    const bytes = decodeBase64(part.data);
    if (part.hash !== hash || (bytes.length === 0 && offset < size)) {
      throw new Error('The file changed while it was downloaded. Try again.');
    }
    // Unlike an array, a blob can be moved to disk by the browser when the file is large.
    parts.push(new Blob([bytes]));
    offset += bytes.length;
    if (offset >= size) break;
  }
  return new Blob(parts, { type: 'application/octet-stream' });
}
