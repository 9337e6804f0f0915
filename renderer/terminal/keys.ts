type Keys = Pick<KeyboardEvent, 'key' | 'code' | 'ctrlKey' | 'shiftKey' | 'altKey' | 'metaKey'>;

/** `browser`: the terminal leaves the key alone. Pasting is done that way, so the page never asks for the clipboard. */
export type Shortcut = 'copy' | 'find' | 'selectAll' | 'browser';

const LETTERS: Record<string, Shortcut> = { c: 'copy', v: 'browser', f: 'find', a: 'selectAll' };

/** Null for a key that belongs to the program in the terminal. */
export function shortcutOf(keys: Keys, platform: string, hasSelection: boolean): Shortcut | null {
  const { key, code, ctrlKey, shiftKey, altKey, metaKey } = keys;
  if (altKey) return null;
  // The keyboard's way out.
  if (shiftKey && key === 'Tab') return 'browser';
  if (key === 'Insert' && ctrlKey !== shiftKey) return ctrlKey ? 'copy' : 'browser';
  // A layout without Latin letters has its shortcuts where an English one has.
  const letter = (/^[ -~]$/.test(key) ? key : code.replace('Key', '')).toLowerCase();
  const held = platform.startsWith('Mac') ? metaKey && !ctrlKey : ctrlKey && shiftKey;
  const windowsHabit = platform.startsWith('Win') && ctrlKey && (letter === 'v' || (letter === 'c' && hasSelection));
  return held || windowsHabit ? (LETTERS[letter] ?? null) : null;
}

/** Without control characters, by which a text could end its own bracketed paste and have the rest run. */
export function pastable(text: string): string {
  return text.replace(/(?![\t\n\r])\p{Cc}/gu, '');
}
