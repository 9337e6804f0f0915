/** Quotes a word so that a POSIX shell reads it back as exactly this text. */
export function shellQuote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}
