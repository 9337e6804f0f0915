import * as z from 'zod';
import { create } from 'zustand';

const Comment = z.object({
  /** The change's name when the comment was written. */
  name: z.string(),
  /** Unlike the name, this stays the same when a folder is added. Comments from older versions lack it. */
  file: z.object({ folder: z.string(), path: z.string() }).optional(),
  /** The position in the file, in words, such as "line 12". It is empty for a comment on the whole file. */
  place: z.string(),
  /** The text at that position when the comment was written. */
  quote: z.string(),
  text: z.string(),
  /** The contents of the comment's text box while it is open, or else null. */
  draft: z.string().nullable(),
});
export type Comment = z.infer<typeof Comment>;

export const ReviewNotes = z.object({
  /** The unsent comments, in the order in which they were written. */
  comments: z.array(Comment.extend({ id: z.string() })),
  /** The `version` of each change that the user has marked as viewed. */
  viewed: z.array(z.string()),
});
export type ReviewNotes = z.infer<typeof ReviewNotes>;

export const SavedReviews = z.object({
  layout: z.enum(['unified', 'split']),
  tasks: z.record(z.string(), ReviewNotes),
});
type SavedReviews = z.infer<typeof SavedReviews>;

const NO_NOTES: ReviewNotes = { comments: [], viewed: [] };

/** The reviewer's layout, comments and "viewed" marks. app/persistView.ts keeps them across restarts. */
export const useSavedReviews = create<SavedReviews>(() => ({ layout: 'unified', tasks: {} }));

export function useReviewNotes<T>(task: string, select: (notes: ReviewNotes) => T): T {
  return useSavedReviews(({ tasks }) => select(tasks[task] ?? NO_NOTES));
}

export function updateReviewNotes(task: string, change: (notes: ReviewNotes) => Partial<ReviewNotes>): void {
  useSavedReviews.setState(({ tasks }) => {
    const notes = tasks[task] ?? NO_NOTES;
    return { tasks: { ...tasks, [task]: { ...notes, ...change(notes) } } };
  });
}

interface ReviewPosition {
  /** The task whose review fills the window. */
  fullWindowTask: string | null;
  /** The name of the change at the top of the list. */
  current: string | null;
}

export const useReviewPosition = create<ReviewPosition>(() => ({ fullWindowTask: null, current: null }));
