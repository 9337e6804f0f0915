export const TOOLS = `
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
