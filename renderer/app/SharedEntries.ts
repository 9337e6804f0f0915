/** Named values. A name that is absent or undefined has no value. */
export type Entries = Record<string, string | undefined>;

/** New values by name, where null deletes an entry. */
export type EntryChanges = Record<string, string | null>;

interface Sides {
  read(): Entries;
  write(entries: Entries): void;
  send(changes: EntryChanges): Promise<unknown>;
}

export function withChanges(entries: Entries, changes: EntryChanges): Entries {
  const all = Object.entries({ ...entries, ...changes });
  return Object.fromEntries(all.flatMap(([name, value]) => (value === null ? [] : [[name, value]])));
}

/**
 * Keeps a window's entries in step with the engine's, which other windows change too. An edit that the engine has not
 * yet confirmed wins over what the engine reports, because it will reach the engine later.
 */
export class SharedEntries {
  readonly #sides: Sides;
  /** What the engine is known to have. */
  #confirmed: Entries = {};
  /** The changes that have been sent and not yet answered, oldest first. */
  readonly #underWay = new Set<EntryChanges>();
  /** The names whose last save failed, and so may or may not have been stored. */
  readonly #inDoubt = new Set<string>();

  constructor(sides: Sides) {
    this.#sides = sides;
  }

  #findChanges(since: Entries, always: Iterable<string>): EntryChanges {
    const now = this.#sides.read();
    const changed = Object.keys({ ...since, ...now }).filter((name) => since[name] !== now[name]);
    return Object.fromEntries([...changed, ...always].map((name) => [name, now[name] ?? null]));
  }

  /** Returns the edits that the engine has not confirmed. */
  getUnconfirmed(): EntryChanges {
    return this.#findChanges(this.#confirmed, [...this.#inDoubt, ...[...this.#underWay].flatMap(Object.keys)]);
  }

  /** Sends the edits that have not been sent. If that fails, the next call sends them again. */
  async save(): Promise<void> {
    const changes = this.#findChanges([...this.#underWay].reduce(withChanges, this.#confirmed), this.#inDoubt);
    if (Object.keys(changes).length === 0) return;
    this.#inDoubt.clear();
    this.#underWay.add(changes);
    try {
      await this.#sides.send(changes);
      this.#confirmed = withChanges(this.#confirmed, changes);
    } catch {
      for (const name of Object.keys(changes)) this.#inDoubt.add(name);
    } finally {
      this.#underWay.delete(changes);
    }
  }

  /** Takes over changes that the engine reports. It reports this window's own too, before it confirms them. */
  receive(changes: EntryChanges): void {
    const unconfirmed = this.getUnconfirmed();
    const news = Object.entries(changes).filter(
      ([name, value]) => !(name in unconfirmed) && value !== (this.#confirmed[name] ?? null),
    );
    if (news.length === 0) return;
    this.#sides.write(withChanges(this.#sides.read(), Object.fromEntries(news)));
    // The window may spell a value differently, or not know an entry at all. Neither is an edit to send back.
    const now = this.#sides.read();
    this.#confirmed = { ...this.#confirmed, ...Object.fromEntries(news.map(([name]) => [name, now[name]])) };
  }

  /** Takes over all that the engine has. */
  receiveAll(stored: Record<string, string>): void {
    this.receive({ ...Object.fromEntries(Object.keys(this.#confirmed).map((name) => [name, null])), ...stored });
  }
}
