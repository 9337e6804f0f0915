import type { Message } from '../../protocol/task.ts';
import type { Part } from './parts.ts';

/** The operations on chat messages that a draft needs. */
export interface Rows {
  start(role: Message['role'], text: string): string;
  extend(id: string, text: string, more: string): void;
  complete(id: string, text: string, content: Part[] | null): void;
  remove(id: string): void;
}

interface Row {
  id: string | null;
  text: string;
}

/** A reply that is still streaming, with the reasoning before it. Its full text is saved only when it is finished. */
export class Draft {
  readonly #rows: Rows;
  readonly #words: Row = { id: null, text: '' };
  #thought: Row = { id: null, text: '' };
  readonly #made: string[] = [];

  constructor(rows: Rows) {
    this.#rows = rows;
  }

  append(text: string): void {
    this.endThought();
    this.#add(this.#words, 'assistant', text);
  }

  think(text: string): void {
    this.#add(this.#thought, 'reasoning', text);
  }

  endThought(): void {
    const { id, text } = this.#thought;
    this.#thought = { id: null, text: '' };
    if (id) this.#rows.complete(id, text.trim(), null);
  }

  /** Saves the reply, and returns the message's id. */
  finish(parts: Part[]): string {
    this.endThought();
    const id = this.#words.id ?? this.#rows.start('assistant', '');
    const saysSomething = parts.some((part) => part.type === 'tool-call' || (part.type === 'text' && part.text.trim()));
    this.#rows.complete(id, this.#words.id ? this.#words.text : '', saysSomething ? parts : null);
    return id;
  }

  /** Saves only the text so far. Calls that were never proposed are dropped, so no saved call lacks a result. */
  cutOff(): void {
    this.endThought();
    if (this.#words.id) this.finish([{ type: 'text', text: this.#words.text.toWellFormed() }]);
  }

  /** Deletes the draft's messages, as before a retry. */
  discard(): void {
    for (const id of this.#made.splice(0)) this.#rows.remove(id);
  }

  #add(row: Row, role: Message['role'], more: string): void {
    row.text += more;
    if (row.id) this.#rows.extend(row.id, row.text, more);
    else if (row.text.trim()) {
      row.id = this.#rows.start(role, row.text);
      this.#made.push(row.id);
    }
  }
}
