import type { StoredMessage } from '../history/chat.ts';

/** Beyond this many characters, the notes would cost more context than the cache saves. */
const MAX_NOTES_LENGTH = 8000;

/**
 * Keeps one agent's system prompt fixed during a turn. The prompt leads each request, so any change to it invalidates
 * the provider's cache of the whole conversation. Changes are sent as notes in the conversation instead.
 */
export class PinnedInstructions {
  #pinned = '';
  #latest = '';
  #firstMessageId: string | undefined;
  #notes: { after: string; text: string }[] = [];

  /** Returns the system prompt to send, and the thread with the notes inserted where the changes happened. */
  apply(current: string, thread: readonly StoredMessage[]): { instructions: string; thread: StoredMessage[] } {
    if (current !== this.#latest)
      this.#notes.push({ after: thread.at(-1)?.id ?? '', text: this.#describeChange(current) });
    this.#latest = current;
    // A new first message means that the thread was compacted, and so there is no cache left to preserve.
    if (
      thread[0]?.id !== this.#firstMessageId ||
      this.#notes.map(({ text }) => text).join().length > MAX_NOTES_LENGTH
    ) {
      this.#pinned = current;
      this.#firstMessageId = thread[0]?.id;
      this.#notes = [];
    }
    const notesAfter = (message: StoredMessage): StoredMessage[] =>
      this.#notes
        .filter(({ after }) => after === message.id)
        .map(({ text }) => ({ ...message, id: '', role: 'notice', text: '', content: text, model: null }));
    return { instructions: this.#pinned, thread: thread.flatMap((message) => [message, ...notesAfter(message)]) };
  }

  #describeChange(current: string): string {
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
