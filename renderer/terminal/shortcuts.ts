type Keys = Pick<KeyboardEvent, 'key' | 'code' | 'ctrlKey' | 'shiftKey' | 'altKey' | 'metaKey'>;

/**
 * With `browser`, the terminal leaves the key to the browser. Paste works that way, so the page never reads the
 * clipboard.
 */
export type Shortcut = 'copy' | 'find' | 'selectAll' | 'browser';

const LETTERS: Record<string, Shortcut> = { c: 'copy', v: 'browser', f: 'find', a: 'selectAll' };

/** Returns the shortcut for a key press, or null if the key belongs to the program in the terminal. */
export function findShortcut(keys: Keys, platform: string, hasSelection: boolean): Shortcut | null {
  const { key, code, ctrlKey, shiftKey, altKey, metaKey } = keys;
  if (altKey) return null;
  // Shift+Tab is how a keyboard user leaves the terminal.
  if (shiftKey && key === 'Tab') return 'browser';
  if (key === 'Insert' && ctrlKey !== shiftKey) return ctrlKey ? 'copy' : 'browser';
  // On a layout without Latin letters, the shortcuts are at the positions that they have on an English layout.
  const letter = (/^[ -~]$/.test(key) ? key : code.replace('Key', '')).toLowerCase();
  const hasModifier = platform.startsWith('Mac') ? metaKey && !ctrlKey : ctrlKey && shiftKey;
  const isWindowsCopyOrPaste =
    platform.startsWith('Win') && ctrlKey && (letter === 'v' || (letter === 'c' && hasSelection));
  return hasModifier || isWindowsCopyOrPaste ? (LETTERS[letter] ?? null) : null;
}

/**
 * Removes control characters, with which a text could end its own bracketed paste and have the rest run as commands.
 */
export function sanitizePaste(text: string): string {
  return text.replace(/(?![\t\n\r])\p{Cc}/gu, '');
}
