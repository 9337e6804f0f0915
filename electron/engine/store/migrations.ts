import { FORMAT_3 } from './format-3.ts';
import { FORMAT_4 } from './format-4.ts';
import { FORMAT_5 } from './format-5.ts';
import { FORMAT_6 } from './format-6.ts';
import { FORMAT_7 } from './format-7.ts';
import { FORMAT_8 } from './format-8.ts';
import { FORMAT_9 } from './format-9.ts';

/** The schema's version is the number of these that have run. A released one is never edited: add the next. */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

  -- paths: the sorted real paths of its folders, as JSON.
  CREATE TABLE projects (id TEXT PRIMARY KEY, paths TEXT NOT NULL UNIQUE) STRICT;

  CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects,
    title TEXT NOT NULL DEFAULT '',
    archived INTEGER NOT NULL DEFAULT 0,
    -- Made ready while the user types, and not yet theirs.
    draft INTEGER NOT NULL DEFAULT 0,
    mode TEXT NOT NULL,
    model TEXT,
    isolation TEXT NOT NULL,
    -- The position at which the turn in progress began; null between turns.
    turn INTEGER,
    error TEXT,
    -- Its disk may hold changes that the host has not seen.
    uncollected INTEGER NOT NULL DEFAULT 0,
    -- The last position given to a message or an action.
    position INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL
  ) STRICT;

  CREATE TABLE messages (
    id TEXT PRIMARY KEY,
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    agent TEXT NOT NULL,
    position INTEGER NOT NULL,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    state TEXT NOT NULL,
    -- What the model is sent, as JSON, with the provider's metadata whole. Null for what only people see.
    content TEXT,
    model TEXT
  ) STRICT;
  CREATE INDEX messages_of_task ON messages (task, position);

  CREATE TABLE actions (
    id TEXT PRIMARY KEY,
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    agent TEXT NOT NULL,
    agent_name TEXT NOT NULL,
    position INTEGER NOT NULL,
    -- The model's message that proposed it.
    message TEXT,
    kind TEXT NOT NULL,
    tool TEXT NOT NULL,
    arguments TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    subject TEXT,
    state TEXT NOT NULL,
    verdict TEXT NOT NULL,
    offers TEXT NOT NULL,
    preview TEXT,
    decided_by TEXT,
    reason TEXT,
    output TEXT NOT NULL DEFAULT '',
    created_at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX actions_of_task ON actions (task, position);
  CREATE INDEX actions_by_kind ON actions (task, kind, position);
  CREATE INDEX open_actions ON actions (task, position) WHERE state IN ('pending', 'approved', 'running');
  CREATE TRIGGER actions_are_exact BEFORE UPDATE OF kind, tool, arguments, fingerprint ON actions
    BEGIN SELECT raise(ABORT, 'what an action says never changes'); END;

  -- What a model is shown with a user's message or with a tool's result.
  CREATE TABLE pictures (
    message TEXT REFERENCES messages ON DELETE CASCADE,
    action TEXT REFERENCES actions ON DELETE CASCADE,
    media_type TEXT NOT NULL,
    bytes BLOB NOT NULL
  ) STRICT;
  CREATE INDEX pictures_of_message ON pictures (message);
  CREATE INDEX pictures_of_action ON pictures (action);

  -- Attachments of a message, and files that an action offered. Their bytes lie beside the task's disk.
  CREATE TABLE handovers (
    id TEXT NOT NULL,
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    message TEXT REFERENCES messages ON DELETE CASCADE,
    action TEXT REFERENCES actions ON DELETE CASCADE,
    name TEXT NOT NULL,
    size INTEGER NOT NULL,
    hash TEXT NOT NULL,
    -- A client has saved it.
    taken INTEGER NOT NULL,
    PRIMARY KEY (task, id)
  ) STRICT;
  CREATE INDEX handovers_of_message ON handovers (message);
  CREATE INDEX handovers_of_action ON handovers (action);
  -- The pictures up to this message are not sent to this model again.
  CREATE TABLE refused_pictures (
    message TEXT NOT NULL REFERENCES messages ON DELETE CASCADE,
    model TEXT NOT NULL,
    PRIMARY KEY (message, model)
  ) STRICT;

  -- One for each request that a model answered, in tokens.
  CREATE TABLE usage (
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    turn INTEGER NOT NULL,
    agent TEXT NOT NULL,
    -- Null for a summary, and for a reply that is no longer in the chat.
    message TEXT REFERENCES messages ON DELETE SET NULL,
    model TEXT NOT NULL,
    input INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    output INTEGER NOT NULL,
    -- Our own count of the input, and whether it stands in for the server's.
    guess INTEGER NOT NULL,
    estimated INTEGER NOT NULL,
    -- Of the context.
    size INTEGER NOT NULL,
    assumed INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX usage_of_task ON usage (task);
  CREATE INDEX usage_of_message ON usage (message);

  CREATE TABLE turn_limits (task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE, steps INTEGER, tokens INTEGER) STRICT;
  -- A job is running only while the engine that started it is.
  CREATE TABLE jobs (
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    number INTEGER NOT NULL,
    origin TEXT NOT NULL,
    -- Of the call that started it.
    position INTEGER,
    state TEXT NOT NULL DEFAULT 'running',
    status INTEGER,
    reason TEXT,
    -- The model knows of its end.
    told INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    command TEXT NOT NULL,
    -- How far each agent has read, as JSON.
    places TEXT NOT NULL DEFAULT '{}',
    -- A sentence on where the sandbox keeps its whole output.
    whereabouts TEXT NOT NULL DEFAULT '',
    -- The length of all its output, and the end of that.
    length INTEGER NOT NULL DEFAULT 0,
    output TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (task, number)
  ) STRICT;

  CREATE TABLE views (name TEXT PRIMARY KEY, task TEXT REFERENCES tasks ON DELETE CASCADE, value TEXT NOT NULL) STRICT;

  CREATE TABLE rules (
    id TEXT PRIMARY KEY,
    effect TEXT NOT NULL,
    kind TEXT NOT NULL,
    pattern TEXT NOT NULL,
    project TEXT REFERENCES projects,
    task TEXT REFERENCES tasks ON DELETE CASCADE,
    origin TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    uses INTEGER NOT NULL DEFAULT 0,
    last_used_at INTEGER
  ) STRICT;

  -- outline: what may be shown of a definition. The whole of it is the secret that revision names.
  CREATE TABLE mcp_servers (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    project TEXT REFERENCES projects,
    enabled INTEGER NOT NULL,
    revision TEXT NOT NULL,
    outline TEXT NOT NULL,
    UNIQUE (name, project)
  ) STRICT;
  -- What a server last said. heard_in: empty for a remote one; else the project, or the task that has no folder.
  CREATE TABLE mcp_catalogs (
    server TEXT NOT NULL REFERENCES mcp_servers ON DELETE CASCADE,
    heard_in TEXT NOT NULL,
    catalog TEXT,
    problem TEXT,
    checked_at INTEGER NOT NULL,
    PRIMARY KEY (server, heard_in)
  ) STRICT;

  CREATE TABLE audit (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    task TEXT,
    action TEXT,
    event TEXT NOT NULL,
    actor TEXT NOT NULL,
    tool TEXT,
    detail TEXT NOT NULL,
    previous TEXT NOT NULL,
    hash TEXT NOT NULL
  ) STRICT;
  CREATE INDEX audit_of_task ON audit (task, seq);
  CREATE TRIGGER audit_is_never_changed BEFORE UPDATE ON audit
    BEGIN SELECT raise(ABORT, 'the audit log is append-only'); END;
  CREATE TRIGGER audit_is_never_cut BEFORE DELETE ON audit
    BEGIN SELECT raise(ABORT, 'the audit log is append-only'); END;

  CREATE TABLE traffic (
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    host TEXT NOT NULL,
    port INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    reason TEXT,
    connections INTEGER NOT NULL,
    sent INTEGER NOT NULL,
    received INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    route TEXT NOT NULL,
    UNIQUE (task, host, port, verdict, route)
  ) STRICT;

  -- Credential routes. Their secrets are not in the database.
  CREATE TABLE routes (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    port INTEGER NOT NULL UNIQUE,
    terms TEXT NOT NULL,
    project TEXT REFERENCES projects
  ) STRICT;

  -- One for each folder of each task.
  CREATE TABLE copies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    name TEXT NOT NULL,
    path TEXT NOT NULL,
    read_only INTEGER NOT NULL,
    facts TEXT NOT NULL DEFAULT '{}',
    UNIQUE (task, name)
  ) STRICT;

  -- folders: those of its task, as JSON.
  CREATE TABLE set_up_scripts (project TEXT PRIMARY KEY REFERENCES projects, script TEXT NOT NULL, folders TEXT NOT NULL) STRICT;
  -- The latest of each. Its task exists only while it runs.
  CREATE TABLE set_up_runs (
    project TEXT NOT NULL REFERENCES projects,
    isolation TEXT NOT NULL,
    task TEXT NOT NULL,
    state TEXT NOT NULL,
    detail TEXT NOT NULL,
    -- The end of its output, and the length of all.
    output TEXT NOT NULL,
    length INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    PRIMARY KEY (project, isolation)
  ) STRICT;
  CREATE TABLE starting_points (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects,
    isolation TEXT NOT NULL,
    -- The script that made it; null when it was kept from the task of this title.
    script TEXT,
    title TEXT NOT NULL,
    -- The withheld paths that it brings, as JSON.
    kept TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    UNIQUE (project, isolation)
  ) STRICT;
  -- The real files that a starting point's machine has seen.
  CREATE TABLE starting_paths (
    point TEXT NOT NULL,
    root TEXT NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (point, root, path)
  ) STRICT, WITHOUT ROWID;
  -- A task whose machine is yet to be made; or with kept, is cloned and has those paths yet to be put into its copies.
  CREATE TABLE owed_machines (task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE, kept TEXT) STRICT;

  -- Copies of disconnected folders that are still on a task's disk.
  CREATE TABLE removed_copies (
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    name TEXT NOT NULL,
    PRIMARY KEY (task, name)
  ) STRICT;

  -- Versions of a path. "=" in copy or host stands for base, and in guest for copy.
  CREATE TABLE paths (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    parent TEXT NOT NULL,
    name TEXT NOT NULL,
    base TEXT,
    copy TEXT,
    host TEXT,
    guest TEXT,
    stamp TEXT,
    -- Undone, rewound or rejected, and so never applied automatically.
    undone INTEGER NOT NULL,
    pulled INTEGER NOT NULL,
    PRIMARY KEY (owner, parent, name)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX changed_paths ON paths (owner) WHERE copy IS NOT '=';
  CREATE INDEX unsent_paths ON paths (owner) WHERE guest IS NOT '=';

  CREATE TABLE overrides (
    folder TEXT NOT NULL,
    path TEXT NOT NULL,
    choice TEXT NOT NULL,
    PRIMARY KEY (folder, path)
  ) STRICT;

  -- The writer's journal. An undo is a write too, and names the write that it takes back.
  CREATE TABLE writes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    undoes INTEGER REFERENCES writes ON DELETE CASCADE,
    -- Names its temporary files.
    nonce TEXT NOT NULL,
    -- An undo has done all that it could.
    exhausted INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL
  ) STRICT;
  CREATE TABLE steps (
    write INTEGER NOT NULL REFERENCES writes ON DELETE CASCADE,
    number INTEGER NOT NULL,
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    path TEXT NOT NULL,
    before TEXT,
    after TEXT,
    -- A parent folder that is made on the way and is no change itself.
    implied INTEGER NOT NULL,
    -- The permissions of a folder that is removed, or made again.
    folder_mode INTEGER,
    done INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (write, number)
  ) STRICT;
  CREATE INDEX steps_by_path ON steps (write, owner, path);
  CREATE INDEX steps_of_copy ON steps (owner);

  CREATE TABLE checkpoints (
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    number INTEGER NOT NULL,
    title TEXT NOT NULL,
    position INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (task, number)
  ) STRICT;
  -- Where HEAD was in a copy's repository, from a checkpoint on. Null while it followed the host's.
  CREATE TABLE heads (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    checkpoint INTEGER NOT NULL,
    head TEXT,
    PRIMARY KEY (owner, checkpoint)
  ) STRICT;
  -- What a path of the copy was before the task first changed it after a checkpoint.
  CREATE TABLE history (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    path TEXT NOT NULL,
    checkpoint INTEGER NOT NULL,
    before TEXT,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (owner, path, checkpoint)
  ) STRICT, WITHOUT ROWID;
  `,
  `
  -- What the user has given up, and can take back for a while. Deleting a row deletes all that it holds.
  CREATE TABLE trash (
    id TEXT PRIMARY KEY,
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    created_at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX trash_of_task ON trash (task);

  -- With trash, the row is a removed task, or only a holder for the rows of a rewound turn or of a removed folder.
  ALTER TABLE tasks ADD COLUMN trash TEXT REFERENCES trash ON DELETE CASCADE;
  CREATE INDEX tasks_in_trash ON tasks (trash);
  -- How its last turn ended.
  ALTER TABLE tasks ADD COLUMN outcome TEXT;
  -- What its sandbox held outside the copies when it last stopped, as JSON. Null when that is not known.
  ALTER TABLE tasks ADD COLUMN loose_files TEXT;
  -- A command, a terminal or a file tool has worked in its present sandbox.
  ALTER TABLE tasks ADD COLUMN used INTEGER NOT NULL DEFAULT 0;
  UPDATE tasks SET used = id NOT IN (SELECT task FROM owed_machines WHERE kept IS NULL);
  UPDATE copies SET facts = json_remove(facts, '$.aside');

  -- Checkpoints form a tree. One that was rewound has a holder, which is a row of tasks with its messages and actions.
  ALTER TABLE checkpoints ADD COLUMN parent INTEGER;
  ALTER TABLE checkpoints ADD COLUMN holder TEXT REFERENCES tasks ON DELETE CASCADE;
  CREATE INDEX checkpoints_of_holder ON checkpoints (holder);
  UPDATE checkpoints SET parent = nullif(number - 1, -1);

  -- The base that the earlier version of a path rested on.
  ALTER TABLE history ADD COLUMN base TEXT;
  UPDATE history SET base = before;

  -- A path of a copy as it was when it was discarded, or as of a rewound checkpoint.
  CREATE TABLE trashed_paths (
    trash TEXT NOT NULL REFERENCES trash ON DELETE CASCADE,
    checkpoint INTEGER,
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    path TEXT NOT NULL,
    base TEXT,
    copy TEXT,
    undone INTEGER NOT NULL,
    pulled INTEGER NOT NULL,
    cause TEXT
  ) STRICT;
  CREATE INDEX trashed_paths_of_entry ON trashed_paths (trash);
  CREATE INDEX trashed_paths_of_copy ON trashed_paths (owner, checkpoint);

  -- What made the path a change, where the task's own work did not.
  ALTER TABLE paths ADD COLUMN cause TEXT;
  -- When the real file was last modified, in milliseconds, and whether the sandbox has yet to be given that time.
  ALTER TABLE paths ADD COLUMN time REAL;
  ALTER TABLE paths ADD COLUMN time_unsent INTEGER NOT NULL DEFAULT 0;
  -- For a real file with several names: its device, its inode and the number of names.
  ALTER TABLE paths ADD COLUMN links TEXT;
  CREATE INDEX paths_with_unsent_times ON paths (owner) WHERE time_unsent;
  CREATE INDEX linked_paths ON paths (owner, links) WHERE links NOTNULL;
  -- A change that would take back what an apply wrote can have come from a rewind.
  UPDATE paths SET cause = 'rewind' WHERE copy IS NOT '=' AND (owner, iif(parent = '', name, parent || '/' || name), coalesce(copy, ''))
    IN (SELECT owner, path, coalesce(before, '') FROM steps WHERE done);

  -- When the task's version of a path was modified in the sandbox, in milliseconds.
  CREATE TABLE version_times (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    path TEXT NOT NULL,
    version TEXT NOT NULL,
    time REAL NOT NULL,
    PRIMARY KEY (owner, path, version)
  ) STRICT, WITHOUT ROWID;

  -- What one version of a document has that another lacks, as JSON, by the hashes of the two.
  CREATE TABLE dropped_parts (before TEXT NOT NULL, after TEXT NOT NULL, parts TEXT NOT NULL, PRIMARY KEY (before, after)) STRICT;

  -- An apply's number among those of its task.
  ALTER TABLE writes ADD COLUMN number INTEGER;
  UPDATE writes SET number = (SELECT count(*) FROM writes AS other
    WHERE other.task = writes.task AND other.undoes IS NULL AND other.id <= writes.id) WHERE undoes IS NULL;
  -- The identity of each real folder that was written to, as JSON.
  ALTER TABLE writes ADD COLUMN roots TEXT NOT NULL DEFAULT '{}';
  -- It was recovered while another directory stood in a folder's place, so its temporary files may still be in the first.
  ALTER TABLE writes ADD COLUMN untidy INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE writes DROP COLUMN exhausted;
  ALTER TABLE steps ADD COLUMN undone INTEGER NOT NULL DEFAULT 0;
  -- What the file carried, where it moved from and the like, as JSON.
  ALTER TABLE steps ADD COLUMN details TEXT NOT NULL DEFAULT '{}';
  UPDATE steps SET details = json_object(iif(before = 'folder', 'found', 'give'), json_object('mode', folder_mode))
    WHERE folder_mode NOTNULL;
  ALTER TABLE steps DROP COLUMN folder_mode;
  DROP INDEX steps_of_copy;
  CREATE INDEX steps_of_copy ON steps (owner, path);

  -- The times of the folders that an apply worked in, with a hash of the names that each held before it.
  CREATE TABLE folder_times (
    write INTEGER NOT NULL REFERENCES writes ON DELETE CASCADE,
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    path TEXT NOT NULL,
    names TEXT NOT NULL,
    times TEXT NOT NULL,
    PRIMARY KEY (write, owner, path)
  ) STRICT, WITHOUT ROWID;

  -- Stored files that some other database of this data folder may need, and until when they are kept. Null is for good.
  CREATE TABLE unknown_blobs (hash TEXT PRIMARY KEY, until INTEGER) STRICT, WITHOUT ROWID;
  `,
  FORMAT_3,
  FORMAT_4,
  FORMAT_5,
  FORMAT_6,
  FORMAT_7,
  FORMAT_8,
  FORMAT_9,
];
