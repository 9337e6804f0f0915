import type { SQLInputValue } from 'node:sqlite';
import { copyEarlierWork } from '../../folders/git/work/earlier-work.ts';
import { dropRewoundHeads } from '../../folders/git/work/heads.ts';
import { nextCheckpoint } from '../../folders/history/checkpoints.ts';
import type { Database } from '../../store/database.ts';

const NEW_ID = (column: string): string => `coalesce((SELECT new FROM renamed WHERE old = ${column}), ${column})`;
const RENAMED = (column: string): string => `${column} IN (SELECT old FROM renamed)`;
const OF_TASK = 'task = ?1';
/** A paused subagent is copied. It does nothing until the fork is continued, and its calls are then judged as the fork's. */
const PAUSED_SUBAGENT = "tool = 'delegate' AND state = 'running'";

/** The rows that a fork takes along, parents first, with the columns that hold the ids of messages and actions. */
const TASK_TABLES: Record<string, { where: string; ids?: string[] }> = {
  messages: { where: `${OF_TASK} AND ${RENAMED('id')}`, ids: ['id', 'agent'] },
  actions: { where: `${OF_TASK} AND ${RENAMED('id')}`, ids: ['id', 'agent', 'message'] },
  pictures: { where: `${RENAMED('message')} OR ${RENAMED('action')}`, ids: ['message', 'action'] },
  // Files keep their ids, since the cloned sandbox records by id which ones it has been given.
  handovers: { where: OF_TASK, ids: ['message', 'action'] },
  refused_pictures: { where: RENAMED('message'), ids: ['message'] },
  command_expansions: { where: RENAMED('message'), ids: ['message'] },
  compaction_requests: { where: RENAMED('message'), ids: ['message'] },
  request_layouts: { where: RENAMED('message'), ids: ['message'] },
  agent_sessions: { where: `${OF_TASK} AND ${RENAMED('message')}`, ids: ['message'] },
  usage: { where: OF_TASK, ids: ['agent', 'message'] },
  // A fork never has a permission that was given to another task, and loses no restriction.
  rules: { where: `${OF_TASK} AND effect != 'allow'`, ids: ['id'] },
  turn_limits: { where: OF_TASK },
  cost_limits: { where: OF_TASK },
  task_efforts: { where: OF_TASK },
  jobs: { where: OF_TASK },
  // What was rewound is in the first task's trash, and stays there.
  checkpoints: { where: `${OF_TASK} AND holder IS NULL` },
  removed_copies: { where: OF_TASK },
  seen_files: { where: OF_TASK },
  owed_machines: { where: OF_TASK },
};
const COPY_TABLES = [
  ...['paths', 'directories', 'heads', 'history', 'version_times', 'user_changes'],
  // A fork makes a branch of its own.
  ...['repositories', 'commits', 'commit_files', 'commit_packs'],
];

/** Every table of a task's that a fork copies. */
export const FORKED_TABLES = ['copies', ...Object.keys(TASK_TABLES), ...COPY_TABLES, 'earlier_work'];

/** `changed` gives SQL for the columns that differ. In it and in `where`, ?1 is the old owner and ?2 the new. */
function copyRows(
  db: Database,
  table: string,
  where: string,
  changed: Record<string, string>,
  owners: SQLInputValue[],
): void {
  const columns = db.column<string>('SELECT name FROM pragma_table_info(?)', table);
  const values = columns.map((name) => changed[name] ?? `"${name}"`);
  const ordered = db.get('SELECT 1 FROM pragma_table_list(?) WHERE NOT wr', table) ? 'ORDER BY rowid' : '';
  db.run(
    `INSERT INTO ${table} SELECT ${values.join()} FROM ${table} WHERE (${where}) AND ?2 NOTNULL ${ordered}`,
    ...owners,
  );
}

/**
 * Makes the task `to` a copy of `from`, which is between turns. Nothing that could still take effect is copied: no open
 * action, no decision on the network, and not the journal that an undo needs.
 */
export function forkRows(db: Database, from: string, to: string): void {
  db.transaction(() => {
    db.run('CREATE TEMP TABLE renamed (old TEXT PRIMARY KEY, new TEXT NOT NULL)');
    const rename = (table: string, where: string): void =>
      void db.run(
        `INSERT INTO renamed SELECT id, substr(id, 1, 2) || lower(hex(randomblob(6))) FROM ${table} WHERE task = ? AND ${where}`,
        from,
      );
    rename('messages', "state = 'complete'");
    rename('actions', `kind != 'network' AND (state NOT IN ('pending', 'approved', 'running') OR ${PAUSED_SUBAGENT})`);
    rename('rules', 'TRUE');
    copyRows(db, 'tasks', 'id = ?1', { id: '?2', archived: '0', error: "iif(outcome = 'paused', error, NULL)" }, [
      from,
      to,
    ]);
    for (const [table, { where, ids = [] }] of Object.entries(TASK_TABLES))
      copyRows(db, table, where, { task: '?2', ...Object.fromEntries(ids.map((id) => [id, NEW_ID(id)])) }, [from, to]);
    for (const id of db.column<number>('SELECT id FROM copies WHERE task = ? ORDER BY id', from)) {
      copyRows(db, 'copies', 'id = ?1', { id: 'NULL', task: '?2' }, [id, to]);
      const forkCopy = db.value<number>('SELECT last_insert_rowid()') ?? 0;
      for (const table of COPY_TABLES) copyRows(db, table, 'owner = ?1', { owner: '?2' }, [id, forkCopy]);
      copyEarlierWork(db, id, forkCopy);
    }
    dropRewoundHeads(db, to, nextCheckpoint(db, from));
    db.run('DROP TABLE renamed');
  });
}
