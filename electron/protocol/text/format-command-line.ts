/** Quotes a word for a POSIX shell, or on Windows for PowerShell, which also takes curly quotes for straight ones. */
function quote(word: string, platform: string): string {
  if (/^[\w./-]+$/.test(word)) return word;
  return `'${platform === 'win32' ? word.replace(/['\u2018-\u201b]/g, '$&$&') : word.replaceAll("'", `'\\''`)}'`;
}

/** Writes a command as it would be typed on `platform`. The default is that of the sandbox. */
export function formatCommandLine(words: readonly string[], platform = 'linux'): string {
  return words.map((word) => quote(word, platform)).join(' ');
}
