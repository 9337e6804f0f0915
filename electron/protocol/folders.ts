import * as z from 'zod';
import { SurveyResult } from './changes.ts';
import { defineMethod, Empty, OfTask, Text } from './define-method.ts';
import { Task } from './task.ts';

export const FolderListing = z.object({
  path: z.string(),
  parent: z.string().nullable(),
  folders: z.array(z.object({ name: z.string(), path: z.string() })),
});
export type FolderListing = z.infer<typeof FolderListing>;

export const folderMethods = {
  /** Lists subfolders for the browser's folder chooser. Without `path`, it lists the home folder. */
  'folder/browse': defineMethod(z.object({ path: Text.optional() }), FolderListing),
  'folder/survey': defineMethod(z.object({ path: Text }), SurveyResult),
  /** Includes or excludes a path of a folder, for every task. `default` removes the override. */
  'folder/override': defineMethod(
    z.object({ path: Text, entry: Text, choice: z.enum(['include', 'exclude', 'default']) }),
    Empty,
  ),
  /** Connects a folder to a task's project, and so to all its tasks. */
  'folder/add': defineMethod(OfTask.extend({ path: Text, readOnly: z.boolean().optional() }), Task),
  /**
   * Removes the folder's copy from all tasks of the project. Fails with `changes_would_be_lost` unless `yes` is set.
   */
  'folder/remove': defineMethod(OfTask.extend({ name: Text, yes: z.boolean().optional() }), Task),
};
