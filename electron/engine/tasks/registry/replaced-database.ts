import { join } from 'node:path';
import { loadCopies } from '../../folders/copy.ts';
import { distrustChanges } from '../../folders/history.ts';
import type { Services } from '../services.ts';
import { hasMachineFiles } from '../machine/directory.ts';

const CANCELLED = 'Not run: the database was replaced by another, so this may have been decided or run already.';

/** For a database that has replaced another. The sandboxes may be ahead of it, so nothing it says of them is trusted. */
export function distrustRecords({ db, gate, tasksDirectory: disks, folders }: Services): void {
  db.transaction(() => {
    for (const { id } of gate.actions.open()) gate.abandon(gate.actions.get(id), 'cancelled', CANCELLED);
    // What is in this trash may have been taken out of it since.
    db.run('UPDATE trash SET created_at = ?', Date.now());
    for (const { id } of db.all<{ id: string }>('SELECT id FROM tasks')) {
      const copies = loadCopies(folders.stores, id);
      for (const copy of copies) distrustChanges(copy);
      if (!hasMachineFiles(join(disks, id))) continue;
      db.run('DELETE FROM owed_machines WHERE task = ?', id);
      db.run('UPDATE tasks SET uncollected = 1, used = 1, loose_files = NULL WHERE id = ?', id);
      for (const copy of copies) copy.remember({ recheck: true, ownCommits: undefined });
    }
  });
}
