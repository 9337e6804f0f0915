export function normalizeNewlines(text: string): string {
  return text.replaceAll('\r\n', '\n');
}
