import { bridge } from '../engine/transport.ts';
import { attachFiles } from '../files/attachments.ts';
import type { DroppedItems } from '../files/DropZone.tsx';
import { addNewFolder } from '../folders/NewTaskFolders.tsx';
import { currentTask, useCommandDialog } from './commands.ts';
import { NEW_TASK_KEY } from './drafts.ts';
import { useDropTarget } from './dropTarget.ts';
import { toast } from './Toast.tsx';
import { showTask } from './view.ts';

/**
 * Attaches dropped files to the current draft. A dropped folder is only proposed, and is not copied until the user
 * agrees.
 */
export function handleDrop({ files, folders }: DroppedItems): void {
  const task = currentTask()?.id ?? null;
  const { addFolders } = useDropTarget.getState();
  if (!addFolders) showTask(task);
  if (files.length > 0) {
    if (addFolders) toast('This form takes no attachments. Add the folder that holds the file.');
    else attachFiles(task ?? NEW_TASK_KEY, files);
  }
  if (folders.length === 0) return;
  const paths = folders.map((folder) => bridge?.desktop.getDroppedPath(folder) ?? '');
  if (paths.includes('')) toast('This window is not told where a dropped folder is. Use the button that chooses one.');
  else if (addFolders) addFolders(paths);
  else if (!task) paths.forEach(addNewFolder);
  else if (paths.length > 1) toast('Drop one folder at a time onto a task that has begun.');
  else useCommandDialog.setState({ dialog: 'folders', dropped: paths[0] });
}
