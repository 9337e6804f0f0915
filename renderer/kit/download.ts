/** Long enough for the user to answer the system's question of where to save. */
const KEEP_DOWNLOAD_MS = 10 * 60 * 1000;

export function download(name: string, contents: Blob): void {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(contents);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_DOWNLOAD_MS);
}
