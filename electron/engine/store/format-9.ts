/** The ninth migration: containers. From here on, a task's isolation can also be "container". */
export const FORMAT_9 = `
  -- A null stands for the default. "image" is JSON: its name, the digest that it is pinned to, and what was found in it.
  CREATE TABLE container_settings (
    project TEXT PRIMARY KEY REFERENCES projects ON DELETE CASCADE,
    runtime TEXT,
    machine TEXT,
    image TEXT,
    memory_mb INTEGER
  ) STRICT, WITHOUT ROWID;
`;
