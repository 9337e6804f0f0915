import type { ShellWord } from './word.ts';

/**
 * One simple command of a shell line. Syntax that affects the verdict by itself, such as a loop, is a call without
 * words.
 */
export interface ShellCall {
  text: string;
  words: readonly ShellWord[];
  /** An `own` call needs an allow rule. A `wrapper` is allowed if its inner calls are. A `free` call needs no rule. */
  role: 'own' | 'wrapper' | 'free';
  /** The commands that this call is known to run. */
  inner: ShellCall[];
  /** The reason why no allow rule can cover this call, worded to follow "because it". */
  whyNotAllowable: string | null;
  /** The reason why this call could run any command at all, worded to follow "because it". */
  whyOpaque: string | null;
  /** The words of any text that this call may run as a command, such as the script of `python -c`. */
  embeddedWords: string[];
}

export function newCall(text: string, words: readonly ShellWord[] = []): ShellCall {
  return { text, words, role: 'own', inner: [], whyNotAllowable: null, whyOpaque: null, embeddedWords: [] };
}

export function markUnreadable(call: ShellCall, why: string): void {
  call.whyNotAllowable ??= why;
  call.whyOpaque ??= why;
}

export function addEmbeddedWords(call: ShellCall, words: readonly ShellWord[]): void {
  for (const word of words) {
    const text = word.value ?? `${word.knownStart} ${word.knownEnd}`;
    // Quotes separate words in a programming language but join them in a shell, so both readings count.
    const readings = /['"\\]/.test(text) ? [text, text.replace(/['"\\]/g, '')] : [text];
    for (const reading of readings) {
      for (const [token] of reading.matchAll(/[^\s'"`\\;&|()<>[\]{},=!]+/g)) call.embeddedWords.push(token);
    }
  }
}

export function flattenCalls(calls: readonly ShellCall[]): ShellCall[] {
  return calls.flatMap((call) => [call, ...flattenCalls(call.inner)]);
}
