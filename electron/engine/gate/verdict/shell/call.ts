import type { Word } from './word.ts';

/**
 * One simple command of a shell line. Syntax that affects the verdict by itself, such as a loop, is a call without
 * words.
 */
export interface Call {
  text: string;
  words: readonly Word[];
  /** An `own` call needs an allow rule. A `wrapper` is allowed if its inner calls are. A `free` call needs no rule. */
  role: 'own' | 'wrapper' | 'free';
  /** The commands that this call is known to run. */
  inner: Call[];
  /** The reason why no allow rule can cover this call, worded to follow "because it". */
  obstacle: string | null;
  /** The reason why this call could run any command at all, worded to follow "because it". */
  doubt: string | null;
  /** The words of any text that this call may run as a command, such as the script of `python -c`. */
  mentions: string[];
}

export function newCall(text: string, words: readonly Word[] = []): Call {
  return { text, words, role: 'own', inner: [], obstacle: null, doubt: null, mentions: [] };
}

export function markUnreadable(call: Call, why: string): void {
  call.obstacle ??= why;
  call.doubt ??= why;
}

export function mention(call: Call, words: readonly Word[]): void {
  for (const word of words) {
    const text = word.value ?? `${word.lead} ${word.tail}`;
    // Quotes separate words in a programming language but join them in a shell, so both readings count.
    const readings = /['"\\]/.test(text) ? [text, text.replace(/['"\\]/g, '')] : [text];
    for (const reading of readings) {
      for (const [token] of reading.matchAll(/[^\s'"`\\;&|()<>[\]{},=!]+/g)) call.mentions.push(token);
    }
  }
}

export function withInner(calls: readonly Call[]): Call[] {
  return calls.flatMap((call) => [call, ...withInner(call.inner)]);
}
