import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { loadCopies } from '../folders/copy.ts';
import { toFileStamp } from '../folders/host/folder.ts';
import { scanHost } from '../folders/host/scan.ts';
import { WithholdingRules } from '../folders/host/withholding/rules.ts';
import { SECRET_RULES_VERSION } from '../folders/secrets/cache.ts';
import { trustNewStamps } from '../folders/testing/settled.ts';
import { temporaryDirectory, writeTree } from '../folders/testing/tree.ts';
import { BlobStore } from './blobs.ts';
import { Database } from './database.ts';
import { MIGRATIONS } from './migrations.ts';

test('a ledger of format 4 keeps its paths, and a new task takes its hashes but not its changes', async () => {
  trustNewStamps();
  const base = temporaryDirectory();
  onTestFinished(() => rmSync(base, { recursive: true }));
  writeTree(base, { 'app/a': 'a' });
  const [file, root] = [join(base, 'state.db'), join(base, 'app')];
  const old = new Database(file, MIGRATIONS.slice(0, 4));
  old.run("INSERT INTO projects VALUES ('p', '[]')");
  for (const [id, facts] of Object.entries({ old: { searchedWith: SECRET_RULES_VERSION }, new: {} })) {
    old.run("INSERT INTO tasks (id, project, mode, isolation, created_at) VALUES (?, 'p', 'auto', 'vm', 0)", id);
    old.run("INSERT INTO copies VALUES (NULL, ?, 'app', ?, 0, ?)", id, root, JSON.stringify(facts));
  }
  // This is not the file's real hash, so a scan that read the file would replace it.
  const [stored, mine] = ['file:644:1:00', 'file:644:1:11'];
  const sql = `INSERT INTO paths (owner, parent, name, base, copy, host, guest, stamp, undone, pulled)
    VALUES (1, '', 'a', ?, ?, '=', '=', ?, 0, 0)`;
  old.run(sql, stored, mine, toFileStamp(statSync(join(root, 'a'))));
  old.close();

  const db = new Database(file);
  onTestFinished(() => db.close());
  const scan = async (task) => {
    const [copy] = loadCopies({ db, blobs: new BlobStore(join(base, 'blobs')) }, task);
    await scanHost(copy, await WithholdingRules.load(copy.host, []));
    return copy.ledger.children('');
  };
  expect(await scan('old')).toMatchObject([{ path: 'a', base: stored, copy: mine, host: stored, guest: mine }]);
  expect(await scan('new')).toMatchObject([{ path: 'a', base: stored, copy: stored, host: stored, guest: null }]);
});
