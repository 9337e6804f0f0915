/** The sixth migration: requests' layouts and costs, Plan first, instructions and notes, and the user's changes. */
export const FORMAT_6 = `
  -- The Anthropic workspace that requests act in.
  ALTER TABLE model_servers ADD COLUMN workspace TEXT;

  -- How an agent's conversation is laid out for the model, as JSON, from the request that ended with this message on.
  CREATE TABLE request_layouts (
    message TEXT PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    layout TEXT NOT NULL
  ) STRICT;

  -- What the request cost when it was made, in US dollars, and where that price came from. Both are null if it is unknown.
  ALTER TABLE usage ADD COLUMN cost REAL;
  ALTER TABLE usage ADD COLUMN price_source TEXT;
  -- The chat position at which the latest turn began. Unlike "turn", it stays when the turn ends.
  ALTER TABLE tasks ADD COLUMN last_turn INTEGER NOT NULL DEFAULT 0;
  -- A task without a row in these two tables follows the setting for all tasks. A null amount means no limit.
  CREATE TABLE cost_limits (task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE, usd REAL) STRICT;
  CREATE TABLE task_efforts (task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE, effort TEXT NOT NULL) STRICT;

  -- Plan first is on, so the gate lets the task's agents only read.
  ALTER TABLE tasks ADD COLUMN planning INTEGER NOT NULL DEFAULT 0;

  -- A project's notes or, with no project, the user's instructions. The highest version is the one in force.
  CREATE TABLE memory_versions (
    project TEXT REFERENCES projects,
    version INTEGER NOT NULL,
    text TEXT NOT NULL,
    -- The title of the task whose agent proposed it. Null for the user's own edit.
    proposed_in TEXT,
    saved_at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX memory_of_project ON memory_versions (project, version);

  CREATE TABLE saved_prompts (
    name TEXT PRIMARY KEY,
    description TEXT NOT NULL,
    argument_hint TEXT NOT NULL,
    text TEXT NOT NULL
  ) STRICT;

  -- What the model was sent in place of a slash command.
  CREATE TABLE command_expansions (
    message TEXT PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    text TEXT NOT NULL
  ) STRICT;

  -- One for each /compact message.
  CREATE TABLE compaction_requests (
    message TEXT PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    -- The chat position at which it was carried out. Null until then.
    done_at INTEGER,
    -- The estimated tokens in the context afterwards. Null if nothing was summarised.
    tokens_left INTEGER
  ) STRICT;

  -- What scans found changed in a real folder, for the model. "told_at" is the position of the message that told it, so a
  -- row counts as untold again while that message is rewound. The path '' stands for the listing of the top level.
  CREATE TABLE user_changes (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    path TEXT NOT NULL,
    before TEXT,
    after TEXT,
    told_at INTEGER
  ) STRICT;
  CREATE INDEX user_changes_of_copy ON user_changes (owner, told_at);
  CREATE UNIQUE INDEX new_user_changes ON user_changes (owner, path) WHERE told_at IS NULL;
`;
