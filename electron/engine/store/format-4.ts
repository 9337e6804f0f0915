/** The fourth migration: a task's commits and its branch. `repository` is '' or the path of a submodule. */
export const FORMAT_4 = `
  CREATE TABLE repositories (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    repository TEXT NOT NULL,
    -- As JSON: what the sandbox was last given of the user's repository.
    given TEXT NOT NULL,
    -- The task's present sandbox has it.
    present INTEGER NOT NULL,
    -- As JSON: the task's HEAD, branches and stashes, as they were last collected.
    refs TEXT,
    -- The sandbox's digest of them.
    stamp TEXT,
    -- Why they could not be collected at the last try.
    problem TEXT,
    PRIMARY KEY (owner, repository)
  ) STRICT;

  -- The commits that were made in the sandbox. Parents have lower numbers than their children.
  CREATE TABLE commits (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    repository TEXT NOT NULL,
    id TEXT NOT NULL,
    number INTEGER NOT NULL,
    -- Separated by spaces.
    parents TEXT NOT NULL,
    -- The author's date, in git's raw format.
    date TEXT NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (owner, repository, id)
  ) STRICT;
  -- What each changed, against its first parent. A deleted file has no mode and no blob.
  CREATE TABLE commit_files (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    repository TEXT NOT NULL,
    id TEXT NOT NULL,
    path TEXT NOT NULL,
    mode TEXT,
    blob TEXT,
    -- The user's version that the task was working on, and when that was.
    base TEXT,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (owner, repository, id, path)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX commit_files_by_blob ON commit_files (owner, repository, path, blob);
  -- Their objects, as packs in the store of files.
  CREATE TABLE commit_packs (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    repository TEXT NOT NULL,
    version TEXT NOT NULL,
    PRIMARY KEY (owner, repository, version)
  ) STRICT;

  -- The task's branch in the real repository. Both columns are JSON.
  CREATE TABLE branches (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    repository TEXT NOT NULL,
    branch TEXT,
    -- What it is about to be. It is written before the ref, in case of a crash between the two.
    intended TEXT,
    PRIMARY KEY (owner, repository)
  ) STRICT;

  -- Work of the task that is no change any more, and is not in its own journal either.
  CREATE TABLE earlier_work (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    path TEXT NOT NULL,
    -- 'applied' by the task that this one was forked from, or 'delivered' to the folder by way of the branch. 'returned' says
    -- that all the path's work up to then has become a change again.
    kind TEXT NOT NULL,
    before TEXT,
    after TEXT,
    created_at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX earlier_work_of_copy ON earlier_work (owner);
`;
