import * as z from 'zod';
import type { SurveyResult } from './changes.ts';
import { accepts, type Empty, Flag, OfTask, Text } from './define-method.ts';
import { Id, Isolation, type Task } from './task.ts';

export interface FolderListing {
  path: string;
  parent: string | null;
  folders: { name: string; path: string }[];
}

export const folderMethods = {
  /** Lists subfolders for the browser's folder chooser. Without `path`, it lists the home folder. */
  'folder/browse': accepts(z.object({ path: Text.optional() })).returns<FolderListing>(),
  /**
   * With `isolation`, it fails if a new task would refuse the folder for its size. With `task`, it fails if `folder/add`
   * would.
   */
  'folder/survey': accepts(
    z.object({ path: Text, isolation: Isolation.optional(), task: Id.optional() }),
  ).returns<SurveyResult>(),
  /** Includes or excludes a path of a folder, for every task. `default` removes the override. */
  'folder/override': accepts(
    z.object({ path: Text, entry: Text, choice: z.enum(['include', 'exclude', 'default']) }),
  ).returns<Empty>(),
  /** Tries again to copy the folders and files that could not be copied. It starts the sandbox. */
  'folder/retry': accepts(OfTask).returns<Task>(),
  /**
   * Connects a folder to a task's project, and so to all its tasks. If that would copy it to another machine, it fails with
   * `changes_would_be_lost` unless `yes` is set.
   */
  'folder/add': accepts(OfTask.extend({ path: Text, readOnly: Flag, yes: Flag })).returns<Task>(),
  /** Makes a folder read-only or read-write for this task alone. Its changes stay. */
  'folder/access': accepts(OfTask.extend({ name: Text, readOnly: z.boolean() })).returns<Task>(),
  /**
   * Removes the folder's copy from all tasks of the project. Fails with `changes_would_be_lost` unless `yes` is set.
   */
  'folder/remove': accepts(OfTask.extend({ name: Text, yes: Flag })).returns<Task>(),
};
