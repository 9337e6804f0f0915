import { join } from 'node:path';
import { forgetSession } from '../../agent/acp/session-table.ts';
import { loadCopies } from '../../folders/copy.ts';
import { distrustChanges } from '../../folders/history/history.ts';
import { listTaskRows, updateTask } from '../../store/tables/tasks.ts';
import { renewTrash } from '../../store/tables/trash.ts';
import { hasMachineFiles } from '../machine/directory.ts';
import { markProvisioned } from '../machine/disk.ts';
import type { Services } from '../services.ts';

const CANCELLED = 'Not run: the database was replaced by another, so this may have been decided or run already.';

/** For a database that has replaced another. The sandboxes may be ahead of it, so nothing it says of them is trusted. */
export function distrustSandboxRecords({ db, gate, tasksDirectory, folders }: Services): void {
  db.transaction(() => {
    for (const { id } of gate.actions.listOpen()) gate.abandon(gate.actions.get(id), 'cancelled', CANCELLED);
    // The user may have restored an entry since this database was saved, so none may expire at once.
    renewTrash(db);
    for (const id of listTaskRows(db)) {
      forgetSession(db, id);
      const copies = loadCopies(folders.stores, id);
      for (const copy of copies) distrustChanges(copy);
      if (!hasMachineFiles(join(tasksDirectory, id))) continue;
      markProvisioned(db, id);
      updateTask(db, id, { uncollected: true, used: true, loose_files: null });
      for (const copy of copies) copy.updateFacts({ recheck: true, ownCommits: undefined });
    }
  });
}
