import type { StoredMessage } from './chat.ts';

/** Beyond this many characters, the notes would cost more context than the cache saves. */
const LONGEST_NOTES = 8000;

/**
 * Keeps one agent's system prompt fixed during a turn. The prompt leads each request, so any change to it invalidates
 * the provider's cache of the whole conversation. Changes are sent as notes in the conversation instead.
 */
export class PinnedInstructions {
  #pinned = '';
  #latest = '';
  #start: string | undefined;
  #notes: { after: string; text: string }[] = [];

  /** Returns the system prompt to send, and the thread with the notes inserted where the changes happened. */
  apply(current: string, thread: readonly StoredMessage[]): { instructions: string; thread: StoredMessage[] } {
    if (current !== this.#latest) this.#notes.push({ after: thread.at(-1)?.id ?? '', text: this.#noteOn(current) });
    this.#latest = current;
    // A new first message means that the thread was compacted, and so there is no cache left to preserve.
    if (thread[0]?.id !== this.#start || this.#notes.map(({ text }) => text).join().length > LONGEST_NOTES) {
      this.#pinned = current;
      this.#start = thread[0]?.id;
      this.#notes = [];
    }
    const notesAfter = (message: StoredMessage): StoredMessage[] =>
      this.#notes
        .filter(({ after }) => after === message.id)
        .map(({ text }) => ({ ...message, id: '', role: 'notice', text: '', content: text, model: null }));
    return { instructions: this.#pinned, thread: thread.flatMap((message) => [message, ...notesAfter(message)]) };
  }

  #noteOn(current: string): string {
    const [before, now] = [this.#latest.split('\n\n'), current.split('\n\n')];
    const gone = before.filter((paragraph) => !now.includes(paragraph));
    const added = now.filter((paragraph) => !before.includes(paragraph));
    return [
      '[Guesthouse] Your instructions have changed. Carry on with your work.',
      ...gone.map((paragraph) => `Withdrawn: the paragraph that begins ${JSON.stringify(paragraph.slice(0, 80))}.`),
      ...added.map((paragraph) => `In force now: ${paragraph}`),
    ].join('\n\n');
  }
}
