import { useEngine } from '../engine/store.ts';
import { attach } from '../files/attachments.ts';
import type { Dropped } from '../files/DropZone.tsx';
import { toast } from './Toast.tsx';
import { NEW_TASK, showTask, useView } from './view.ts';

/** Files go with the message that is being written. */
export function takeDrop({ files, folders }: Dropped): void {
  const chosen = useView.getState().task;
  const task = useEngine.getState().overview.value?.tasks.find(({ id }) => id === chosen)?.id ?? null;
  showTask(task);
  if (files.length > 0) attach(task ?? NEW_TASK, files);
  if (folders.length > 0) toast('A folder cannot be attached. Choose it in the form for a new task.');
}
