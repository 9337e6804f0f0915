import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Database } from '../../store/database.ts';
import { MIGRATIONS } from '../../store/migrations.ts';
import { githubToken } from '../testing/secrets.ts';
import { temporaryDirectory, writeTree } from '../testing/tree.ts';
import { findExposure } from './seen-files.ts';

test('what the machines of format 2 have seen is still known, and is searched for secrets', async () => {
  const base = temporaryDirectory();
  onTestFinished(() => rmSync(base, { recursive: true }));
  writeTree(base, { 'app/a.py': githubToken(), 'app/.guesthouseignore': 'notes\n' });
  const [file, root] = [join(base, 'state.db'), join(base, 'app')];
  const old = new Database(file, MIGRATIONS.slice(0, 2));
  old.run("INSERT INTO projects VALUES ('p', '[]')");
  for (const [id, created] of Object.entries({ saw: 1, removed: 1, holder: 1, earlier: 1, cloned: 9 }))
    old.run(
      "INSERT INTO tasks (id, project, mode, isolation, created_at) VALUES (?, 'p', 'auto', 'vm', ?)",
      id,
      created,
    );
  old.run(
    `INSERT INTO copies VALUES (1, 'saw', 'app', ?, 0, '{"seenPrivate":"notes"}'), (2, 'holder', 'hr', '/hr', 0, '{}')`,
    root,
  );
  old.execute(`
    INSERT INTO trash VALUES ('x', 'removed', 'folder', 'The folder', 0);
    UPDATE tasks SET trash = 'x' WHERE id = 'holder';
    INSERT INTO paths (owner, parent, name, base, undone, pulled) VALUES (2, '', 'pay', 'file:644:1:00', 0, 0);
    INSERT INTO starting_points VALUES ('s', 'p', 'vm', NULL, 'Kept', '[]', 5)`);
  old.run("INSERT INTO starting_paths VALUES ('s', ?, 'a.py')", root);
  old.close();

  const db = new Database(file);
  onTestFinished(() => db.close());
  const exposed = (machine) => findExposure(db, machine, [root]);
  expect(await exposed({ task: 'saw' })).toContain(join(root, 'notes'));
  expect(await exposed({ task: 'removed' })).toContain('the folder /hr');
  expect(await exposed({ task: 'cloned' })).toContain(join(root, 'a.py'));
  expect(await exposed({ point: 's' })).toContain(join(root, 'a.py'));
  expect(await exposed({ task: 'earlier' })).toBeNull();
  writeTree(root, { 'a.py': 'clean' });
  expect(await exposed({ point: 's' })).toBeNull();
});
