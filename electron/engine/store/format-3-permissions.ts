/** Decisions on the network get a table of their own, and a route can belong to an MCP server. */
export const PERMISSIONS = `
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
`;
