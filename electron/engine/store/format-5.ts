/**
 * The fifth migration: the copies of one folder share the ledger rows that only mirror the real folder. The rows of older
 * copies stay in `paths`.
 */
export const FORMAT_5 = `
  -- A list holds the entries of one real directory as some scan found them. It never changes.
  CREATE TABLE shared_entries (
    list INTEGER NOT NULL,
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    stamp TEXT,
    time REAL,
    links TEXT,
    PRIMARY KEY (list, name)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX linked_entries ON shared_entries (links) WHERE links NOTNULL;

  CREATE TABLE directories (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    path TEXT NOT NULL,
    -- The copy has each entry of this list, unless it has a row of that name in paths.
    list INTEGER,
    -- The sandbox holds those entries, with their times.
    sent INTEGER NOT NULL DEFAULT 0,
    -- While the real directory and its rules have this digest, a scan has nothing to record in it.
    digest TEXT,
    -- As JSON: the positions, among the directory's names, of the withheld entries that each scan must still report.
    withheld_at TEXT,
    PRIMARY KEY (owner, path)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX directories_by_list ON directories (list) WHERE list NOTNULL;
  CREATE TRIGGER unused_lists_are_deleted AFTER DELETE ON directories
    WHEN old.list NOTNULL AND NOT EXISTS (SELECT 1 FROM directories WHERE list = old.list)
    BEGIN DELETE FROM shared_entries WHERE list = old.list; END;

  -- The shared entries that each copy has, in the form of rows of paths.
  CREATE VIEW shared_paths AS
    SELECT owner, path AS parent, name, version AS base, '=' AS copy, '=' AS host, iif(sent, '=', NULL) AS guest, stamp,
      0 AS undone, 0 AS pulled, NULL AS cause, time, NOT sent AS time_unsent, links, 0 AS withheld
    FROM directories CROSS JOIN shared_entries USING (list)
    WHERE NOT EXISTS (SELECT 1 FROM paths
      WHERE paths.owner = directories.owner AND paths.parent = directories.path AND paths.name = shared_entries.name);

  -- A row of paths without any version only hides a shared entry.
  CREATE VIEW all_paths AS
    SELECT * FROM paths WHERE (base, copy, host, guest) IS NOT (NULL, '=', '=', '=') UNION ALL SELECT * FROM shared_paths;
`;
