const [TILDE, DOT] = Buffer.from('~.');
const LINE_ENDS = Buffer.from('\r\n\x03');

/** Detects the detach sequence, "~." at the start of a line. A tilde there is held back until the next key. */
export class DetachKeyFilter {
  #state: 'start' | 'tilde' | 'line' = 'start';

  push(typed: Buffer): { keys: Buffer; detaches: boolean } {
    // Longer input is a paste or a key's escape sequence, and never detaches.
    const isTyped = typed.length <= 3;
    const keys: number[] = [];
    for (const key of typed) {
      if (this.#state === 'tilde') {
        if (key === DOT && isTyped) return { keys: Buffer.from(keys), detaches: true };
        keys.push(TILDE as number);
      }
      const holds = this.#state === 'start' && key === TILDE && isTyped;
      if (!holds) keys.push(key);
      this.#state = holds ? 'tilde' : LINE_ENDS.includes(key) ? 'start' : 'line';
    }
    return { keys: Buffer.from(keys), detaches: false };
  }
}
