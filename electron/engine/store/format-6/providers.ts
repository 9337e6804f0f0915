export const PROVIDERS = `
  -- The Anthropic workspace that requests act in.
  ALTER TABLE model_servers ADD COLUMN workspace TEXT;

  -- How an agent's conversation is laid out for the model, as JSON, from the request that ended with this message on.
  CREATE TABLE request_layouts (
    message TEXT PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    layout TEXT NOT NULL
  ) STRICT;
`;
