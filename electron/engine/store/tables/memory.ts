import { MAX_MEMORY_VERSIONS, type MemoryVersion } from '../../../protocol/memory.ts';
import type { Database } from '../database.ts';

// `project` is a project's id for its notes, and null for the user's instructions.

const SELECT = `SELECT version, text, proposed_in AS proposedIn, saved_at AS savedAt FROM memory_versions
  WHERE project IS ? ORDER BY version DESC`;

const NEVER_SAVED: MemoryVersion = { version: 0, text: '', proposedIn: null, savedAt: 0 };

export function getMemory(db: Database, project: string | null): MemoryVersion {
  return { ...(db.get<MemoryVersion>(`${SELECT} LIMIT 1`, project) ?? NEVER_SAVED) };
}

/** Newest first. */
export function listMemoryVersions(db: Database, project: string | null): MemoryVersion[] {
  return db.all<MemoryVersion>(SELECT, project);
}

/** Call it in a transaction. */
export function addMemoryVersion(db: Database, project: string | null, text: string, proposedIn: string | null): void {
  const version = getMemory(db, project).version + 1;
  db.run('INSERT INTO memory_versions VALUES (?, ?, ?, ?, ?)', project, version, text, proposedIn, Date.now());
  db.run('DELETE FROM memory_versions WHERE project IS ? AND version <= ?', project, version - MAX_MEMORY_VERSIONS);
  db.emit({ type: 'memory/updated' });
}

/** Gives one project the notes of another, with their history, unless it has ever had notes of its own. */
export function copyNotes(db: Database, from: string, to: string): void {
  if (getMemory(db, to).version > 0) return;
  const sql = `INSERT INTO memory_versions
    SELECT ?, version, text, proposed_in, saved_at FROM memory_versions WHERE project = ?`;
  db.run(sql, to, from);
  db.emit({ type: 'memory/updated' });
}
