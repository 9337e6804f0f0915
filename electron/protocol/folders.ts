import * as z from 'zod';
import { Survey } from './changes.ts';
import { FolderListing } from './machine.ts';
import { method, None, OfTask, Text } from './method.ts';
import { Task } from './task.ts';

export const folderMethods = {
  /** For the browser's folder chooser. Starts in the home folder. */
  'folder/browse': method(z.object({ path: Text.optional() }), FolderListing),
  'folder/survey': method(z.object({ path: Text }), Survey),
  /** Lets a path of a folder in or keeps it out, in every task. `default` drops the override. */
  'folder/override': method(
    z.object({ path: Text, entry: Text, choice: z.enum(['include', 'exclude', 'default']) }),
    None,
  ),
  /** Connects a folder to a task's project, and so to all its tasks. */
  'folder/add': method(OfTask.extend({ path: Text, readOnly: z.boolean().optional() }), Task),
  /** Wipes the folder's copy in all tasks of the project. Fails with `changes_would_be_lost` unless `yes` is set. */
  'folder/remove': method(OfTask.extend({ name: Text, yes: z.boolean().optional() }), Task),
};
