import { Failure } from '../../../protocol/failure.ts';
import { MAX_MEMORY_LENGTH } from '../../../protocol/memory.ts';
import { normalizeNewlines } from '../../base/newlines.ts';
import { computeHunks, formatHunks } from '../../folders/changes/text.ts';

/** Replaces `old_text`, or with none adds `new_text` as new lines at the end. */
export interface NotesEdit {
  old_text?: string | null;
  new_text: string;
}

/** Returns the text in the form in which it is stored, or throws if it is too long. */
export function toStoredText(text: string): string {
  const stored = normalizeNewlines(text.toWellFormed()).trimEnd();
  if (stored.length <= MAX_MEMORY_LENGTH) return stored;
  const [has, most] = [stored.length, MAX_MEMORY_LENGTH].map((count) => count.toLocaleString('en'));
  throw new Failure('usage', `The text would have ${has} characters, and may have ${most}. Shorten it.`);
}

/** Returns the notes as they would be after an edit, or throws with the reason why it does not apply. */
export function applyNotesEdit(notes: string, edit: NotesEdit): string {
  const [from, to] = [normalizeNewlines(edit.old_text ?? ''), normalizeNewlines(edit.new_text)];
  if (!from) return toStoredText(notes ? `${notes}\n${to}` : to);
  // A model may copy the last line together with the line break that follows it in the prompt.
  const text = `${notes}\n`;
  const at = text.indexOf(from);
  if (at < 0)
    throw new Failure(
      'usage',
      'old_text is not in the notes. Copy it exactly. A proposal that still waits is not in the notes yet.',
    );
  if (text.includes(from, at + 1))
    throw new Failure('usage', 'old_text is in the notes more than once. Include more around it.');
  return toStoredText(text.slice(0, at) + to + text.slice(at + from.length));
}

/** Returns unified diff hunks between two stored texts. */
export function diffTexts(before: string, after: string): string {
  const toFile = (text: string): Buffer => Buffer.from(text && `${text}\n`);
  return formatHunks(computeHunks(toFile(before), toFile(after)), null);
}
