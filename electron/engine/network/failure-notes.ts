const MAX_NOTES = 10;

export interface NetworkWatch extends Disposable {
  /** Returns a line for each host that was blocked or unreachable since the watch began. */
  notes(): string[];
}

/** A note is worded when it is read, because the user may have decided on its host in the meantime. */
type Note = () => string;

/** Collects network failures for the results of commands, because HTTPS clients hide why a proxy refused them. */
export class FailureNotes {
  readonly #watches = new Set<Map<string, Note>>();

  watch(): NetworkWatch {
    const notes = new Map<string, Note>();
    this.#watches.add(notes);
    return {
      notes: () => [...notes.values()].map((note) => `[Network: ${note()}]`),
      [Symbol.dispose]: () => void this.#watches.delete(notes),
    };
  }

  set(key: string, note: Note): void {
    for (const notes of this.#watches) if (notes.size < MAX_NOTES || notes.has(key)) notes.set(key, note);
  }

  delete(key: string): void {
    for (const notes of this.#watches) notes.delete(key);
  }
}
