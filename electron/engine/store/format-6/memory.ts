export const MEMORY = `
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
`;
