/** The third migration: what is withheld, decisions on the network, and named model servers. */
export const FORMAT_3 = `
  -- What a search for secrets found in some contents. Without a kind, it found none.
  CREATE TABLE searched_contents (id TEXT PRIMARY KEY, kind TEXT, line INTEGER) STRICT, WITHOUT ROWID;
  -- The path is a name that counts in every subfolder.
  ALTER TABLE overrides ADD COLUMN anywhere INTEGER NOT NULL DEFAULT 0;
  -- The inode and birth time of what is kept out, by which it is known after a move.
  ALTER TABLE overrides ADD COLUMN identity TEXT;
  -- The path was kept out after the task had worked on it. "=" in guest then stands for nothing.
  ALTER TABLE paths ADD COLUMN withheld INTEGER NOT NULL DEFAULT 0;
  CREATE INDEX withheld_paths ON paths (owner) WHERE withheld;

  -- Whether a version that the machine saw held a secret. Null when it was never searched.
  ALTER TABLE starting_paths ADD COLUMN secret INTEGER;
  -- The real files that a task's machine has seen, where its copies no longer tell.
  CREATE TABLE seen_files (
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    root TEXT NOT NULL,
    path TEXT NOT NULL,
    secret INTEGER,
    PRIMARY KEY (task, root, path)
  ) STRICT, WITHOUT ROWID;
  INSERT OR IGNORE INTO seen_files SELECT task, path, facts ->> 'seenPrivate', NULL FROM copies WHERE facts ->> 'seenPrivate' NOTNULL;
  UPDATE copies SET facts = json_remove(facts, '$.seenPrivate');
  INSERT OR IGNORE INTO seen_files
    SELECT trash.task, copies.path, iif(parent = '', '', parent || '/') || paths.name, NULL
    FROM trash JOIN tasks AS holder ON holder.trash = trash.id JOIN copies ON copies.task = holder.id JOIN paths ON owner = copies.id
    WHERE kind = 'folder' AND base != 'folder' AND trash.task NOT IN (SELECT task FROM owed_machines WHERE kept IS NULL);
  INSERT OR IGNORE INTO seen_files
    SELECT tasks.id, root, path, NULL
    FROM tasks JOIN starting_points AS points USING (project, isolation) JOIN starting_paths ON point = points.id
    WHERE tasks.created_at >= points.created_at AND tasks.id NOT IN (SELECT task FROM owed_machines WHERE kept IS NULL);

  -- What a person decided on a network card, for as long as it holds.
  CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    -- The card. A rewind can hand it to a holder, and the trash can delete it.
    action TEXT NOT NULL,
    effect TEXT NOT NULL,
    kind TEXT NOT NULL,
    -- As JSON: each host:port that the card listed, or the id of its route.
    targets TEXT NOT NULL,
    -- As JSON: the ids of the ask rules that were in force when it was decided.
    ask_rules TEXT NOT NULL,
    reason TEXT,
    decided_by TEXT NOT NULL,
    created_at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX grants_of_task ON grants (task);

  -- Earlier decisions carry over, but not those of tasks in the trash, those on routes that are gone, or an "Always allow".
  -- The log shows the last kind by the rule that was added straight after the card's outcome.
  INSERT INTO grants
  SELECT 'g_' || lower(hex(randomblob(6))), task, actions.id, iif(state = 'done', 'allow', 'deny'),
    CASE WHEN subject ->> '$.route' NOTNULL THEN 'route' WHEN subject ->> '$.together' NOTNULL THEN 'packages' ELSE 'host' END,
    coalesce(subject ->> '$.together',
      json_array(coalesce(subject ->> '$.route.id', (subject ->> '$.host') || ':' || (subject ->> '$.port')))),
    verdict ->> '$.rules', reason, decided_by, actions.created_at
  FROM actions JOIN tasks ON tasks.id = task
  WHERE kind = 'network' AND decided_by != 'gate' AND (state = 'rejected' OR (state = 'done' AND tasks.trash IS NULL))
    AND (subject ->> '$.route' IS NULL OR subject ->> '$.route.id' IN (SELECT id FROM routes))
    AND actions.id NOT IN (
      SELECT outcome.action FROM audit AS outcome JOIN audit AS next ON next.seq = outcome.seq + 1
      WHERE outcome.event = 'outcome' AND outcome.tool = 'network' AND outcome.action NOTNULL AND next.event = 'rule'
        AND next.task = outcome.task AND next.detail ->> '$.change' = 'added' AND next.detail ->> '$.effect' = 'allow')
  ORDER BY actions.position;

  UPDATE traffic SET reason = 'It was not decided in time.' WHERE reason LIKE 'The user has not decided yet.%';

  -- For a route that carries the secrets of an MCP server: the revision of that server's definition.
  ALTER TABLE routes ADD COLUMN revision TEXT;

  -- A server's key is not in the database. It is the secret that has the server's id for a name.
  CREATE TABLE model_servers (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    provider TEXT NOT NULL,
    url TEXT NOT NULL,
    -- The model that was last chosen on it, as provider/name.
    model TEXT,
    -- New tasks with a model of its provider get this server.
    is_default INTEGER NOT NULL
  ) STRICT;
  -- The address that a key from a variable belongs to, by the key's SHA-256.
  CREATE TABLE variable_keys (hash TEXT PRIMARY KEY, url TEXT NOT NULL) STRICT, WITHOUT ROWID;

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
      (SELECT value FROM settings WHERE name = 'model' AND value GLOB provider || '/*'), 1
    FROM usual_addresses JOIN settings ON name = 'url/' || provider WHERE coalesce(nullif(value, ''), url) NOTNULL;
  UPDATE tasks SET model_url = coalesce(stored.url, usual.url), model_server = stored.id,
      model_unsure = tasks.position > 0 OR coalesce(stored.url, usual.url) NOTNULL
    FROM usual_addresses AS usual LEFT JOIN model_servers AS stored ON stored.id = usual.provider
    WHERE tasks.model GLOB usual.provider || '/*';
  DROP TABLE usual_addresses;
  DELETE FROM settings WHERE name GLOB 'url/*';
`;
