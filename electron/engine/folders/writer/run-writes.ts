import { sep } from 'node:path';
import type { Database } from '../../store/database.ts';
import { addRunWrite } from '../../store/tables/run-writes.ts';
import { findRunOfTask } from '../../store/tables/schedule-runs.ts';
import { listSchedules } from '../../store/tables/schedules.ts';
import { foldName } from '../state/paths.ts';
import { isLeaf } from '../state/version.ts';
import type { Step } from './plan.ts';

/** Spells a real path in the same way whichever connected folder it is reached from, and whatever the disk folds. */
export function toRunWritePath(root: string, path: string): string {
  return foldName(`${root.replaceAll(sep, '/').replace(/\/$/, '')}/${path}`);
}

/**
 * If the task is a run, this tells every schedule in whose folders it is about to write. Call it in the transaction that
 * begins the journal, so that no file is there before a schedule can tell it from an arrival.
 */
export function announceRunWrites(db: Database, task: string, write: number, steps: readonly Step[]): void {
  const writer = findRunOfTask(db, task)?.schedule;
  if (writer === undefined) return;
  const schedules = listSchedules(db).map(({ id, settings }) => ({
    id,
    roots: settings.folders.map(({ path }) => toRunWritePath(path, '')),
  }));
  for (const { copy, path: written, before, after, details } of steps) {
    if (!isLeaf(before) && !isLeaf(after)) continue;
    const version = isLeaf(after) ? after : null;
    // A file that is rewritten in place changes under its other names too.
    for (const name of [written, ...((version && details.otherNames) || [])]) {
      const path = toRunWritePath(copy.folder.path, name);
      for (const { id, roots } of schedules)
        if (roots.some((root) => path.startsWith(root))) addRunWrite(db, id, write, { path, version, writer });
    }
  }
}
