export const COST = `
  -- What the request cost when it was made, in US dollars, and where that price came from. Both are null if it is unknown.
  ALTER TABLE usage ADD COLUMN cost REAL;
  ALTER TABLE usage ADD COLUMN price_source TEXT;
  -- The chat position at which the latest turn began. Unlike "turn", it stays when the turn ends.
  ALTER TABLE tasks ADD COLUMN last_turn INTEGER NOT NULL DEFAULT 0;
  -- A task without a row in these two tables follows the setting for all tasks. A null amount means no limit.
  CREATE TABLE cost_limits (task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE, usd REAL) STRICT;
  CREATE TABLE task_efforts (task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE, effort TEXT NOT NULL) STRICT;
`;
