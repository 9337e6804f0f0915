import { call } from '../../engine/connection.ts';
import { downloadParts } from '../../ui/download.ts';

/** Saves the task's version of a changed file as a browser download. */
export function downloadResult(task: string, name: string): Promise<void> {
  return downloadParts(name.slice(name.lastIndexOf('/') + 1), (offset) => call('changes/read', { task, name, offset }));
}
