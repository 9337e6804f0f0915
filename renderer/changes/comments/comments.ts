import { createContext } from 'react';
import { type Comment, type ReviewNotes, updateReviewNotes } from '../state.ts';

const MAX_QUOTE_LENGTH = 200;

export interface CommentAnchor extends Pick<Comment, 'place' | 'quote'> {
  /** Distinguishes two anchors that have the same place and quote. */
  index?: number;
}

export interface CommentedFile {
  task: string;
  name: string;
}

/** The file whose lines accept comments. This is null for a diff outside the review, such as on an approval card. */
export const CommentedFileContext = createContext<CommentedFile | null>(null);

function excerpt(quote: string): string {
  const start = quote.trim().slice(0, MAX_QUOTE_LENGTH + 1);
  return start.length > MAX_QUOTE_LENGTH
    ? `${start.slice(0, MAX_QUOTE_LENGTH).replace(/[\ud800-\udbff]$/, '')}…`
    : start;
}

/** The id includes the quoted text, so that a comment never appears beside a different line that now has its number. */
export function getCommentId(name: string, { place, quote, index }: CommentAnchor): string {
  return JSON.stringify([name, place, excerpt(quote), index]);
}

export function openComment({ task, name }: CommentedFile, anchor: CommentAnchor): void {
  const id = getCommentId(name, anchor);
  updateReviewNotes(task, ({ comments }) => ({
    comments: comments.some((each) => each.id === id)
      ? comments.map((each) => (each.id === id ? { ...each, draft: each.draft ?? each.text } : each))
      : [...comments, { id, name, place: anchor.place, quote: excerpt(anchor.quote), text: '', draft: '' }],
  }));
}

/** Updates a comment, and deletes it if it is left with no text and no open text box. */
export function editComment(task: string, id: string, change: Partial<Comment>): void {
  updateReviewNotes(task, ({ comments }) => ({
    comments: comments
      .map((each) => (each.id === id ? { ...each, ...change } : each))
      .filter(({ text, draft }) => text !== '' || draft !== null),
  }));
}

/** Returns the comment's current text, including what is typed in a text box that is still open. */
export function getCommentText({ text, draft }: Comment): string {
  return (draft ?? text).trim();
}

export function nonEmptyComments(comments: ReviewNotes['comments']): ReviewNotes['comments'] {
  return comments.filter(getCommentText);
}

/** Quotes text as a one-line code span, so that names and lines from the sandbox cannot pass for the user's words. */
function toCodeSpan(text: string): string {
  const inner = JSON.stringify(text).slice(1, -1).replaceAll('\\"', '"');
  const fence = '`'.repeat(1 + Math.max(0, ...(inner.match(/`+/g) ?? []).map(({ length }) => length)));
  return fence.length > 1 ? `${fence} ${inner} ${fence}` : `${fence}${inner}${fence}`;
}

/** Formats all comments as one message to the agent, grouped by file. */
export function formatCommentsMessage(comments: readonly Comment[], note: string): string {
  const names = [...new Set(comments.map(({ name }) => name))];
  const items = names
    .flatMap((name) => comments.filter((comment) => comment.name === name))
    .map((comment, at) => {
      const { name, place, quote } = comment;
      // The place of a spreadsheet row contains the sheet's name, which is untrusted too.
      const where = place.replace(/(?<=^sheet ).*(?=, (removed )?row \d+$)/s, toCodeSpan);
      const head = `${at + 1}. ${toCodeSpan(name)}${where && `, ${where}`}${quote && `, which reads ${toCodeSpan(quote)}`}`;
      return `${head}\n\n${getCommentText(comment).replace(/^(?=.)/gm, '    ')}`;
    });
  return ['I have looked at your changes. Please address these comments.', ...items, note.trim()].join('\n\n').trim();
}
