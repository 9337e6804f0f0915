import * as z from 'zod';
import { Survey } from './changes.ts';
import { FolderListing } from './machine.ts';
import { method, None, OfTask, Text } from './method.ts';
import { Task } from './task.ts';

export const folderMethods = {
  /** Lists subfolders for the browser's folder chooser. Without `path`, it lists the home folder. */
  'folder/browse': method(z.object({ path: Text.optional() }), FolderListing),
  'folder/survey': method(z.object({ path: Text }), Survey),
  /** Includes or excludes a path of a folder, for every task. `default` removes the override. */
  'folder/override': method(
    z.object({ path: Text, entry: Text, choice: z.enum(['include', 'exclude', 'default']) }),
    None,
  ),
  /** Connects a folder to a task's project, and so to all its tasks. */
  'folder/add': method(OfTask.extend({ path: Text, readOnly: z.boolean().optional() }), Task),
  /**
   * Removes the folder's copy from all tasks of the project. Fails with `changes_would_be_lost` unless `yes` is set.
   */
  'folder/remove': method(OfTask.extend({ name: Text, yes: z.boolean().optional() }), Task),
};
