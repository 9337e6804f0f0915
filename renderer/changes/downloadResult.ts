import { call } from '../engine/connection.ts';
import { download } from '../kit/download.ts';

/** Hands the task's version of a changed file to the browser's downloads, whole or not at all. */
export async function downloadResult(task: string, name: string): Promise<void> {
  const parts: Blob[] = [];
  let part = await call('changes/read', { task, name, offset: 0 });
  const { size, hash } = part;
  for (let offset = 0; ; part = await call('changes/read', { task, name, offset })) {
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
  download(name.slice(name.lastIndexOf('/') + 1), new Blob(parts, { type: 'application/octet-stream' }));
}
