import { createContext } from 'react';
import type { Change } from '../../../electron/protocol/changes.ts';
import type { Folder } from '../../../electron/protocol/task.ts';
import { useTask } from '../../engine/store.ts';
import { type Comment, type ReviewNotes, updateReviewNotes, useReviewNotes } from '../state.ts';

const MAX_QUOTE_LENGTH = 200;

export interface CommentAnchor extends Pick<Comment, 'place' | 'quote'> {
  /** Distinguishes two anchors that have the same place and quote. */
  index?: number;
}

export interface CommentedFile extends Pick<Change, 'name' | 'folder' | 'path'> {
  task: string;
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
export function getCommentId({ folder, path }: CommentedFile, { place, quote, index }: CommentAnchor): string {
  return JSON.stringify([[folder, path], place, excerpt(quote), index]);
}

export function findComment(
  comments: ReviewNotes['comments'],
  file: CommentedFile,
  anchor: CommentAnchor,
): ReviewNotes['comments'][number] | undefined {
  if (comments.length === 0) return undefined;
  const olderId = JSON.stringify([file.name, anchor.place, excerpt(anchor.quote), anchor.index]);
  const ids = [getCommentId(file, anchor), olderId];
  return comments.find(({ id }) => ids.includes(id));
}

export function openComment(file: CommentedFile, anchor: CommentAnchor): void {
  const { task, name, folder, path } = file;
  updateReviewNotes(task, ({ comments }) => {
    const found = findComment(comments, file, anchor);
    if (found)
      return { comments: comments.with(comments.indexOf(found), { ...found, draft: found.draft ?? found.text }) };
    const position = { name, file: { folder, path }, place: anchor.place, quote: excerpt(anchor.quote) };
    return { comments: [...comments, { id: getCommentId(file, anchor), ...position, text: '', draft: '' }] };
  });
}

/** A change's name begins with its folder's, unless that is the task's only folder. */
function getCurrentName({ name, file }: Comment, folders: readonly Folder[]): string {
  if (!file) return name;
  return folders.length === 1 && folders[0]?.name === file.folder ? file.path : `${file.folder}/${file.path}`;
}

/** Returns a task's comments that have text, each with the name that its file has now. */
export function useWrittenComments(task: string): ReviewNotes['comments'] {
  const folders = useTask(task)?.folders ?? [];
  const comments = useReviewNotes(task, (notes) => notes.comments);
  return comments.filter(getCommentText).map((each) => ({ ...each, name: getCurrentName(each, folders) }));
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
