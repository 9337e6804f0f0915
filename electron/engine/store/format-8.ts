/** The eighth migration: schedules, folder snapshots, waits for a host, drafts, the inbox and the hook. */
export const FORMAT_8 = `
  CREATE TABLE schedules (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    prompt TEXT NOT NULL,
    cron TEXT,
    -- The real path of the folder in which arriving files start a run.
    watch TEXT,
    -- What each run's task is made with, as JSON.
    settings TEXT NOT NULL,
    -- Why it starts no run by itself, as JSON. Null while it is active.
    pause TEXT,
    -- Every set time up to this one has been dealt with.
    checked_at INTEGER NOT NULL,
    -- What has asked for a run that has not begun yet, as JSON.
    due TEXT,
    -- How many of the latest runs have failed in a row.
    failures INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    -- A removed schedule stays, emptied, while it has runs, because its deny and ask rules still hold for them.
    removed INTEGER NOT NULL DEFAULT 0
  ) STRICT;

  CREATE TABLE schedule_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    schedule TEXT NOT NULL REFERENCES schedules ON DELETE CASCADE,
    -- Null when no task could be made, or the task has been deleted.
    task TEXT UNIQUE REFERENCES tasks ON DELETE SET NULL,
    cause TEXT NOT NULL,
    -- The set time that it stands for, or when it was asked for.
    due_at INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    -- What it is told of its folders with its first message.
    news TEXT,
    -- How the work on its request ended, and why if it did not complete. Both are null until then.
    outcome TEXT,
    problem TEXT,
    -- Its sandbox has been stopped since it ended.
    tidied INTEGER NOT NULL DEFAULT 0,
    -- Its task was archived because it changed nothing, and will go to the trash when it is old.
    unchanged INTEGER NOT NULL DEFAULT 0
  ) STRICT;
  CREATE INDEX schedule_runs_of_schedule ON schedule_runs (schedule, id);
  CREATE INDEX untidied_runs ON schedule_runs (id) WHERE NOT tidied;

  -- What a schedule has seen of one area of its folders, while one directory was at that area's path.
  CREATE TABLE snapshots (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    schedule TEXT NOT NULL REFERENCES schedules ON DELETE CASCADE,
    area TEXT NOT NULL,
    identity TEXT NOT NULL,
    -- The highest rank of an area is the snapshot that was used last.
    rank INTEGER NOT NULL,
    -- 'filling' until its first scan has ended, then 'current', and 'paused' from a pause until the scan after it.
    state TEXT NOT NULL
  ) STRICT;

  CREATE TABLE snapshot_files (
    snapshot INTEGER NOT NULL REFERENCES snapshots ON DELETE CASCADE,
    directory TEXT NOT NULL,
    name TEXT NOT NULL,
    stamp TEXT NOT NULL,
    -- Null where it would not tell one file from another.
    inode TEXT,
    -- Whether the contents hold a likely secret. Null until they have been searched.
    secret INTEGER,
    PRIMARY KEY (snapshot, directory, name)
  ) STRICT, WITHOUT ROWID;

  -- The paths that have changed, until the work of a run that was told of them is in the folders.
  CREATE TABLE snapshot_news (
    snapshot INTEGER NOT NULL REFERENCES snapshots ON DELETE CASCADE,
    path TEXT NOT NULL,
    -- The first run that was told. It is 0 until there is one.
    run INTEGER NOT NULL,
    existed INTEGER NOT NULL,
    -- Whether the path's latest version was a file, and whether that or the removed one may hold a secret.
    remains INTEGER NOT NULL,
    secret INTEGER NOT NULL,
    PRIMARY KEY (snapshot, path, run)
  ) STRICT, WITHOUT ROWID;

  -- What the applies and undos of runs write in a schedule's folders, until that schedule has seen it.
  CREATE TABLE run_writes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    schedule TEXT NOT NULL REFERENCES schedules ON DELETE CASCADE,
    path TEXT NOT NULL,
    version TEXT,
    -- The schedule whose run wrote it, and the id of that write in the journal. This row can outlive both.
    writer TEXT NOT NULL,
    write INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX run_writes_by_path ON run_writes (schedule, path);

  -- A rule with a schedule holds for every run of it.
  ALTER TABLE rules ADD COLUMN schedule TEXT REFERENCES schedules ON DELETE CASCADE;

  -- The cards for hosts that an agent of a turn in progress has needed, and whose answers it has not had yet.
  CREATE TABLE host_waits (
    action TEXT NOT NULL REFERENCES actions ON DELETE CASCADE,
    agent TEXT NOT NULL,
    PRIMARY KEY (action, agent)
  ) STRICT;

  -- The bytes of an attachment that has not been sent yet.
  CREATE TABLE view_parts (
    name TEXT NOT NULL REFERENCES views ON DELETE CASCADE,
    start INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (name, start)
  ) STRICT;

  CREATE INDEX audit_of_action ON audit (action);

  -- How its turn failed or was interrupted, as JSON. Null for any other checkpoint.
  ALTER TABLE checkpoints ADD COLUMN failure TEXT;

  -- An unsaved edit of the instructions or of a project's notes is now a draft like any other.
  UPDATE views SET name = '/memory-draft/' || replace(name, ':memory-draft.1', '/draft.1')
    WHERE task IS NULL AND name LIKE '%:memory-draft.1';

  -- The inbox is derived. It stores only what the user has seen. A task from before it has no ending, and so is not in it.
  CREATE TABLE turn_endings (
    task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    id TEXT NOT NULL,
    ended_at INTEGER NOT NULL,
    seen INTEGER NOT NULL
  ) STRICT;
  -- When the last turn began. A turn that goes straight on with queued messages keeps the time.
  ALTER TABLE tasks ADD COLUMN turn_began_at INTEGER NOT NULL DEFAULT 0;
  UPDATE tasks SET turn_began_at = unixepoch() * 1000;
  -- It failed before it had a task, and the user has not seen that.
  ALTER TABLE schedule_runs ADD COLUMN unseen INTEGER NOT NULL DEFAULT 0;
  -- The time of the last pause that the user has seen.
  ALTER TABLE schedules ADD COLUMN seen_pause INTEGER;

  -- The events in the inbox that have been queued for the hook, or that were there before it.
  CREATE TABLE hook_known_events (event TEXT PRIMARY KEY) STRICT;
  CREATE TABLE hook_queue (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    about TEXT NOT NULL,
    input TEXT NOT NULL,
    started INTEGER NOT NULL DEFAULT 0
  ) STRICT;
`;
