import * as z from 'zod';
import { create } from 'zustand';

const Comment = z.object({
  name: z.string(),
  /** Where in the file, in words, such as "line 12". Empty for the whole file. */
  place: z.string(),
  /** What stood there. */
  quote: z.string(),
  text: z.string(),
  /** What is in its box, while that is open. */
  draft: z.string().nullable(),
});
export type Comment = z.infer<typeof Comment>;

export const Notes = z.object({
  /** Those not sent yet, in the order of their writing. */
  comments: z.array(Comment.extend({ id: z.string() })),
  /** The `version` of each change that was ticked. */
  viewed: z.array(z.string()),
});
export type Notes = z.infer<typeof Notes>;

export const Saved = z.object({ layout: z.enum(['unified', 'split']), tasks: z.record(z.string(), Notes) });
type Saved = z.infer<typeof Saved>;

const NO_NOTES: Notes = { comments: [], viewed: [] };

/** What a reviewer has done so far. app/lasting.ts keeps it through a restart. */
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
  whole: string | null;
  /** The name of the change at the top of the list. */
  current: string | null;
}

export const usePlace = create<Place>(() => ({ whole: null, current: null }));
