export const MODELS = `
  -- A server's key is not in the database. It is the secret that has the server's id for a name.
  CREATE TABLE model_servers (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    provider TEXT NOT NULL,
    url TEXT NOT NULL,
    -- The model that was last chosen on it, as provider/name.
    model TEXT,
    -- New tasks with a model of its provider get this server.
    is_default INTEGER NOT NULL,
    -- It was its provider's only server when it was added, so a key in a variable with no address is taken to be its own.
    takes_variable INTEGER NOT NULL
  ) STRICT;

  -- The only address that the task's conversation is sent to. Null until it has been given one, and for a local model.
  ALTER TABLE tasks ADD COLUMN model_url TEXT;
  -- The stored server that had this address. It is no foreign key, since the id must outlive a server that is removed.
  ALTER TABLE tasks ADD COLUMN model_server TEXT;
  -- The task is older than these columns, and may have used an address from a variable, of which there is no record.
  ALTER TABLE tasks ADD COLUMN model_unsure INTEGER NOT NULL DEFAULT 0;

  CREATE TEMP TABLE usual_addresses (provider TEXT, url TEXT);
  INSERT INTO usual_addresses VALUES
    ('anthropic', 'https://api.anthropic.com/v1'),
    ('openai', 'https://api.openai.com/v1'),
    ('google', 'https://generativelanguage.googleapis.com/v1beta'),
    ('compatible', NULL);
  -- A provider's key was stored under the provider's name, so that becomes the id.
  INSERT INTO model_servers
    SELECT provider, provider, provider, coalesce(nullif(value, ''), url),
      (SELECT value FROM settings WHERE name = 'model' AND value GLOB provider || '/*'), 1, 1
    FROM usual_addresses JOIN settings ON name = 'url/' || provider WHERE coalesce(nullif(value, ''), url) NOTNULL;
  UPDATE tasks SET model_url = coalesce(stored.url, usual.url), model_server = stored.id,
      model_unsure = tasks.position > 0 OR coalesce(stored.url, usual.url) NOTNULL
    FROM usual_addresses AS usual LEFT JOIN model_servers AS stored ON stored.id = usual.provider
    WHERE tasks.model GLOB usual.provider || '/*';
  DROP TABLE usual_addresses;
  DELETE FROM settings WHERE name GLOB 'url/*';
`;
