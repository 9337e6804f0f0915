import type { Word } from './word.ts';

/** One simple command, or a piece of syntax that matters by itself and has no words. */
export interface Call {
  text: string;
  words: readonly Word[];
  /** `own` needs an allow rule. `wrapper` is covered when its inner calls are. `free` needs none. */
  role: 'own' | 'wrapper' | 'free';
  /** The commands that it is known to run. */
  inner: Call[];
  /** Why no allow rule can cover it. Completes "it …". */
  obstacle: string | null;
  /** Why it could run any command at all. Completes "it …". */
  doubt: string | null;
  /** The words of text that it may run as a command. */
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
    // Quotes part words in a programming language, and join them in a shell.
    const readings = /['"\\]/.test(text) ? [text, text.replace(/['"\\]/g, '')] : [text];
    for (const reading of readings) {
      for (const [token] of reading.matchAll(/[^\s'"`\\;&|()<>[\]{},=!]+/g)) call.mentions.push(token);
    }
  }
}

export function withInner(calls: readonly Call[]): Call[] {
  return calls.flatMap((call) => [call, ...withInner(call.inner)]);
}
