/** Joins words into a line that `splitCommandLine` splits into the same words. */
export function formatCommandLine(words: readonly string[]): string {
  return words.map((word) => (/^$|[\s"'\\]/.test(word) ? `"${word.replace(/["\\]/g, '\\$&')}"` : word)).join(' ');
}
