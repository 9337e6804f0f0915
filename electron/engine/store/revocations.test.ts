import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { temporaryDirectory } from '../folders/testing/tree.ts';
import { Gate } from '../gate/gate.ts';
import { Permits } from '../network/permit.ts';
import { Database } from './database.ts';
import { restoreDatabase } from './restore.ts';

test('restoring a backup brings back no permission that was revoked since', async () => {
  const home = temporaryDirectory();
  onTestFinished(() => rmSync(home, { recursive: true }));
  const open = () => {
    const db = new Database(join(home, 'guesthouse.db'));
    const gate = new Gate(db, () => ({ mode: 'sandbox', roots: [], cwd: '/' }));
    return { db, gate, permits: new Permits(gate, 't') };
  };
  const hosts = ['ruled', 'clicked', 'still-ruled', 'still-clicked'].map((name) => ({
    host: `${name}.test`,
    port: 443,
  }));
  const { db, gate, permits } = open();
  db.run("INSERT INTO projects VALUES ('p', '[]')");
  db.run("INSERT INTO tasks (id, project, mode, isolation, created_at) VALUES ('t', 'p', 'sandbox', 'vm', 0)");
  for (const target of hosts) {
    const card = gate.actions.get(permits.propose(target, null).waitsFor);
    gate.decide({ ...card, decision: 'approve', always: target.host.includes('ruled') ? 'project' : undefined }, 'cli');
  }
  db.run('VACUUM INTO ?', join(home, 'copy.db'));
  gate.rules.revoke(gate.rules.list()[0].id, 'cli');
  gate.grants.revoke(gate.grants.list()[0], 'cli');
  db.close();

  await restoreDatabase(home, join(home, 'copy.db'), async () => ({ [Symbol.dispose]() {} }));
  const after = open();
  expect(hosts.map((target) => after.permits.access(target).state)).toEqual(['asks', 'asks', 'allowed', 'allowed']);
  after.db.close();
});
