import type { ReadPart } from '../../electron/protocol/handover.ts';

/** Long enough for the user to answer the system's question of where to save. */
const KEEP_DOWNLOAD_MS = 10 * 60 * 1000;

export function download(name: string, contents: Blob): void {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(contents);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_DOWNLOAD_MS);
}

export async function downloadParts(name: string, read: ReadPart): Promise<void> {
  download(name, await readParts(read));
}

/** A file that the engine holds, whole or not at all. */
export async function readParts(read: ReadPart): Promise<Blob> {
  const parts: Blob[] = [];
  let part = await read(0);
  const { size, hash } = part;
  for (let offset = 0; ; part = await read(offset)) {
    const text = atob(part.data);
    if (part.hash !== hash || (text === '' && offset < size)) {
      throw new Error('The file changed while it was downloaded. Try again.');
    }
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    // A blob, unlike an array, can be moved to the disk when the file is large.
    parts.push(new Blob([bytes]));
    offset += bytes.length;
    if (offset >= size) break;
  }
  return new Blob(parts, { type: 'application/octet-stream' });
}
