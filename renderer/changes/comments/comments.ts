import { createContext } from 'react';
import { type Comment, changeNotes, type Notes } from '../state.ts';

const QUOTED = 200;

export interface Anchor extends Pick<Comment, 'place' | 'quote'> {
  /** Tells apart two with the same place and text. */
  index?: number;
}

export interface CommentedFile {
  task: string;
  name: string;
}

/** The file whose lines take comments. A diff elsewhere, as on an approval, has none. */
export const FileContext = createContext<CommentedFile | null>(null);

export function excerpt(quote: string): string {
  const start = quote.trim().slice(0, QUOTED + 1);
  return start.length > QUOTED ? `${start.slice(0, QUOTED).replace(/[\ud800-\udbff]$/, '')}…` : start;
}

/** The text is part of it, so a comment is never shown beside another line that has come to have the same number. */
export function idOf(name: string, { place, quote, index }: Anchor): string {
  return JSON.stringify([name, place, excerpt(quote), index]);
}

export function openComment({ task, name }: CommentedFile, anchor: Anchor): void {
  const id = idOf(name, anchor);
  changeNotes(task, ({ comments }) => ({
    comments: comments.some((each) => each.id === id)
      ? comments.map((each) => (each.id === id ? { ...each, draft: each.draft ?? each.text } : each))
      : [...comments, { id, name, place: anchor.place, quote: excerpt(anchor.quote), text: '', draft: '' }],
  }));
}

/** One that is left with no text and no open box is dropped. */
export function editComment(task: string, id: string, change: Partial<Comment>): void {
  changeNotes(task, ({ comments }) => ({
    comments: comments
      .map((each) => (each.id === id ? { ...each, ...change } : each))
      .filter(({ text, draft }) => text !== '' || draft !== null),
  }));
}

/** What is typed counts, whether or not its box was closed. */
export function wordsOf({ text, draft }: Comment): string {
  return (draft ?? text).trim();
}

export function written(comments: Notes['comments']): Notes['comments'] {
  return comments.filter(wordsOf);
}

/** Names and quotes come from the sandbox. As code spans on one line, they cannot pass for the user's own words. */
function literal(text: string): string {
  const inner = JSON.stringify(text).slice(1, -1).replaceAll('\\"', '"');
  const fence = '`'.repeat(1 + Math.max(0, ...(inner.match(/`+/g) ?? []).map(({ length }) => length)));
  return fence.length > 1 ? `${fence} ${inner} ${fence}` : `${fence}${inner}${fence}`;
}

/** All comments as one message to the agent, with those of a file together. */
export function messageOf(comments: readonly Comment[], note: string): string {
  const names = [...new Set(comments.map(({ name }) => name))];
  const items = names
    .flatMap((name) => comments.filter((comment) => comment.name === name))
    .map((comment, at) => {
      const { name, place, quote } = comment;
      // A sheet's name is in its place.
      const where = place.replace(/(?<=^sheet ).*(?=, (removed )?row \d+$)/s, literal);
      const head = `${at + 1}. ${literal(name)}${where && `, ${where}`}${quote && `, which reads ${literal(quote)}`}`;
      return `${head}\n\n${wordsOf(comment).replace(/^(?=.)/gm, '    ')}`;
    });
  return ['I have looked at your changes. Please address these comments.', ...items, note.trim()].join('\n\n').trim();
}
