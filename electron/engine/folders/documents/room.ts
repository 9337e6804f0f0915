/** What one comparison may list, over all its sections. The rest is only counted. */
export class Room {
  #rows = 10_000;
  #cells = 100_000;
  #characters = 4_000_000;

  get isFull(): boolean {
    return Math.min(this.#rows, this.#cells, this.#characters) <= 0;
  }

  takeRow(texts: readonly string[]): void {
    this.#rows--;
    this.#cells -= texts.length;
    for (const text of texts) this.#characters -= text.length;
  }
}

/** Cuts between characters, and says that it has. */
export function shortened(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, '')}…` : text;
}
