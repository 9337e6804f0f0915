/** Limits how much one comparison may list across all its sections. Differences beyond the limit are only counted. */
export class DiffBudget {
  #rows = 10_000;
  #cells = 100_000;
  #characters = 4_000_000;

  get isExhausted(): boolean {
    return Math.min(this.#rows, this.#cells, this.#characters) <= 0;
  }

  spendRow(texts: readonly string[]): void {
    this.#rows--;
    this.#cells -= texts.length;
    for (const text of texts) this.#characters -= text.length;
  }
}

/** Truncates a text without splitting a surrogate pair, and adds an ellipsis. */
export function truncateText(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, '')}…` : text;
}
