import type { Message } from '../../../protocol/task.ts';
import type { ReplyPart } from '../llm/parts.ts';

/** The operations on chat messages that a draft needs. */
export interface DraftStore {
  start(role: Message['role'], text: string): string;
  extend(id: string, text: string, more: string): void;
  complete(id: string, text: string, content: ReplyPart[] | null): void;
  remove(id: string): void;
}

interface StreamingMessage {
  id: string | null;
  text: string;
}

/** A reply that is still streaming, with the reasoning before it. Its full text is saved only when it is finished. */
export class ReplyDraft {
  readonly #store: DraftStore;
  readonly #text: StreamingMessage = { id: null, text: '' };
  #reasoning: StreamingMessage = { id: null, text: '' };
  readonly #messageIds: string[] = [];

  constructor(rows: DraftStore) {
    this.#store = rows;
  }

  appendText(text: string): void {
    this.endReasoning();
    this.#add(this.#text, 'assistant', text);
  }

  appendReasoning(text: string): void {
    this.#add(this.#reasoning, 'reasoning', text);
  }

  endReasoning(): void {
    const { id, text } = this.#reasoning;
    this.#reasoning = { id: null, text: '' };
    if (id) this.#store.complete(id, text.trim(), null);
  }

  /** Saves the reply, and returns the message's id. */
  finish(parts: ReplyPart[]): string {
    this.endReasoning();
    const id = this.#text.id ?? this.#store.start('assistant', '');
    const saysSomething = parts.some((part) => part.type === 'tool-call' || (part.type === 'text' && part.text.trim()));
    this.#store.complete(id, this.#text.id ? this.#text.text : '', saysSomething ? parts : null);
    return id;
  }

  /** Saves only the text so far. Calls that were never proposed are dropped, so no saved call lacks a result. */
  savePartial(): void {
    this.endReasoning();
    if (this.#text.id) this.finish([{ type: 'text', text: this.#text.text.toWellFormed() }]);
  }

  /** Deletes the draft's messages, as before a retry. */
  discard(): void {
    for (const id of this.#messageIds.splice(0)) this.#store.remove(id);
  }

  #add(row: StreamingMessage, role: Message['role'], more: string): void {
    row.text += more;
    if (row.id) this.#store.extend(row.id, row.text, more);
    else if (row.text.trim()) {
      row.id = this.#store.start(role, row.text);
      this.#messageIds.push(row.id);
    }
  }
}
