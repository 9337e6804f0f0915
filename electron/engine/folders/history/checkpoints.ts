import type { Checkpoint } from '../../../protocol/changes.ts';
import type { Problem } from '../../../protocol/task.ts';
import type { Database } from '../../store/database.ts';

// A task's checkpoints form a tree. The active line runs from the first checkpoint to the present, and all checkpoints
// off that line have been rewound.

export interface StoredCheckpoint extends Checkpoint {
  parent: number | null;
  /**
   * For a rewound checkpoint, the hidden task row that holds its part of the chat, and the trash entry that owns that
   * row.
   */
  holder: string | null;
  trash: string | null;
}

/** What is needed to retry the turn that ended at a checkpoint. `turn` is the chat position at which it began. */
export interface CheckpointFailure {
  outcome: 'failed' | 'interrupted';
  error: Problem;
  turn: number;
}

/** Lists all of a task's checkpoints, rewound ones included, oldest first. */
export function listCheckpoints(db: Database, task: string): StoredCheckpoint[] {
  const sql = `SELECT number, checkpoints.title, checkpoints.position, checkpoints.created_at AS createdAt, parent, holder, trash
    FROM checkpoints LEFT JOIN tasks ON tasks.id = holder WHERE task = ? ORDER BY number`;
  return db.all<StoredCheckpoint>(sql, task).map((row) => ({ ...row, rewound: row.holder !== null }));
}

/** The number of the last checkpoint of the active line, or -1. */
export function currentCheckpoint(db: Database, task: string): number {
  const sql = 'SELECT max(number) FROM checkpoints WHERE task = ? AND holder IS NULL';
  return db.value(sql, task) ?? -1;
}

/**
 * Adding a checkpoint copies nothing. From now on, the first change of each path records the version that it replaces.
 */
export function addCheckpoint(db: Database, task: string, title: string): void {
  const sql = `INSERT INTO checkpoints (task, number, title, position, created_at, parent)
    SELECT id, (SELECT coalesce(max(number) + 1, 0) FROM checkpoints WHERE task = id), ?, position, ?, nullif(?, -1)
    FROM tasks WHERE id = ?`;
  db.run(sql, title, Date.now(), currentCheckpoint(db, task), task);
}

export function saveCurrentFailure(db: Database, task: string, failure: CheckpointFailure): void {
  const sql = 'UPDATE checkpoints SET failure = ? WHERE task = ? AND number = ?';
  db.run(sql, JSON.stringify(failure), task, currentCheckpoint(db, task));
}

export function findCurrentFailure(db: Database, task: string): CheckpointFailure | null {
  const sql = 'SELECT failure FROM checkpoints WHERE task = ? AND number = ?';
  return JSON.parse(db.value<string>(sql, task, currentCheckpoint(db, task)) ?? 'null');
}

/** A holder marks the checkpoint as rewound. Null puts it back on the active line. */
export function setCheckpointHolder(db: Database, task: string, number: number, holder: string | null): void {
  db.run('UPDATE checkpoints SET holder = ? WHERE task = ? AND number = ?', holder, task, number);
}

export interface CheckpointRoute {
  /** The last checkpoint that the active line and the target have in common. */
  fork: StoredCheckpoint;
  /** The checkpoints of the active line after the fork, oldest first. */
  back: StoredCheckpoint[];
  /** The rewound checkpoints that lead from the fork to the target. */
  forward: StoredCheckpoint[];
}

/**
 * Finds the way from the end of the active line to a checkpoint. Returns null when the target or an ancestor is gone.
 */
export function findCheckpointRoute(checkpoints: readonly StoredCheckpoint[], target: number): CheckpointRoute | null {
  const byNumber = new Map(checkpoints.map((checkpoint) => [checkpoint.number, checkpoint]));
  const forward: StoredCheckpoint[] = [];
  let at = byNumber.get(target);
  for (; at?.rewound; at = byNumber.get(at.parent ?? -1)) forward.unshift(at);
  const fork = at;
  if (!fork) return null;
  return { fork, forward, back: checkpoints.filter(({ number, rewound }) => !rewound && number > fork.number) };
}

/** The number that the task's next checkpoint will get. */
export function nextCheckpoint(db: Database, task: string): number {
  return (listCheckpoints(db, task).at(-1)?.number ?? -1) + 1;
}
