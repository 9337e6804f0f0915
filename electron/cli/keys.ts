const [TILDE, DOT] = Buffer.from('~.');
const LINE_ENDS = Buffer.from('\r\n\x03');

/** Detects the detach sequence, "~." at the start of a line. A tilde there is held back until the next key. */
export class LeavingKeys {
  #state: 'start' | 'tilde' | 'line' = 'start';

  push(typed: Buffer): { keys: Buffer; leaves: boolean } {
    // Longer input is a paste or a key's escape sequence, and never detaches.
    const mayBeOurs = typed.length <= 3;
    const keys: number[] = [];
    for (const key of typed) {
      if (this.#state === 'tilde') {
        if (key === DOT && mayBeOurs) return { keys: Buffer.from(keys), leaves: true };
        keys.push(TILDE as number);
      }
      const holds = this.#state === 'start' && key === TILDE && mayBeOurs;
      if (!holds) keys.push(key);
      this.#state = holds ? 'tilde' : LINE_ENDS.includes(key) ? 'start' : 'line';
    }
    return { keys: Buffer.from(keys), leaves: false };
  }
}
