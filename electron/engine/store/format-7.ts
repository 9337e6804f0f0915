/** The seventh migration: tasks that an ACP agent drives. */
export const FORMAT_7 = `
  -- The ACP agent, as JSON. Null for Guesthouse's own.
  ALTER TABLE tasks ADD COLUMN agent TEXT;
  -- The task's present sandbox has held the token of an agent's sign-in.
  ALTER TABLE tasks ADD COLUMN signed_in INTEGER NOT NULL DEFAULT 0;

  -- "command" is a JSON array.
  CREATE TABLE custom_agents (name TEXT PRIMARY KEY, command TEXT NOT NULL) STRICT;

  -- The ACP session in a task's sandbox.
  CREATE TABLE agent_sessions (
    task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    session TEXT NOT NULL,
    -- The last message that it was sent. Once that has left the chat, the session knows what was rewound.
    message TEXT NOT NULL REFERENCES messages ON DELETE CASCADE,
    -- The chat position up to which the session is known to have saved everything.
    saved_through INTEGER NOT NULL,
    -- What it was last told about the task.
    briefing TEXT NOT NULL
  ) STRICT;
  CREATE INDEX agent_sessions_of_message ON agent_sessions (message);

  -- The notes of these layouts may hold instructions that the user has since reworded, which must no longer be sent.
  DELETE FROM request_layouts WHERE layout ->> 'amended' IS NOT NULL;
`;
