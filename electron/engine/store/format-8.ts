/** The eighth migration: schedules and their runs. */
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
    -- How its first turn ended, and why if it did not complete. Both are null until then.
    outcome TEXT,
    problem TEXT,
    -- Its sandbox has been stopped since it ended.
    tidied INTEGER NOT NULL DEFAULT 0,
    -- Its task was archived because it changed nothing, and will go to the trash when it is old.
    unchanged INTEGER NOT NULL DEFAULT 0
  ) STRICT;
  CREATE INDEX schedule_runs_of_schedule ON schedule_runs (schedule, id);
  CREATE INDEX untidied_runs ON schedule_runs (id) WHERE NOT tidied;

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
