import * as z from 'zod';
import { create } from 'zustand';

const Comment = z.object({
  name: z.string(),
  /** The position in the file, in words, such as "line 12". It is empty for a comment on the whole file. */
  place: z.string(),
  /** The text at that position when the comment was written. */
  quote: z.string(),
  text: z.string(),
  /** The contents of the comment's text box while it is open, or else null. */
  draft: z.string().nullable(),
});
export type Comment = z.infer<typeof Comment>;

export const Notes = z.object({
  /** The unsent comments, in the order in which they were written. */
  comments: z.array(Comment.extend({ id: z.string() })),
  /** The `version` of each change that the user has marked as viewed. */
  viewed: z.array(z.string()),
});
export type Notes = z.infer<typeof Notes>;

export const Saved = z.object({ layout: z.enum(['unified', 'split']), tasks: z.record(z.string(), Notes) });
type Saved = z.infer<typeof Saved>;

const NO_NOTES: Notes = { comments: [], viewed: [] };

/** The reviewer's layout, comments and "viewed" marks. app/persistView.ts keeps them across restarts. */
export const useSaved = create<Saved>(() => ({ layout: 'unified', tasks: {} }));

export function useNotes<T>(task: string, select: (notes: Notes) => T): T {
  return useSaved(({ tasks }) => select(tasks[task] ?? NO_NOTES));
}

export function changeNotes(task: string, change: (notes: Notes) => Partial<Notes>): void {
  useSaved.setState(({ tasks }) => {
    const notes = tasks[task] ?? NO_NOTES;
    return { tasks: { ...tasks, [task]: { ...notes, ...change(notes) } } };
  });
}

export function keepNotesOf(ids: readonly string[]): void {
  useSaved.setState(({ tasks }) => ({
    tasks: Object.fromEntries(Object.entries(tasks).filter(([id]) => ids.includes(id))),
  }));
}

interface Place {
  /** The task whose review fills the window. */
  fullWindowTask: string | null;
  /** The name of the change at the top of the list. */
  current: string | null;
}

export const usePlace = create<Place>(() => ({ fullWindowTask: null, current: null }));
