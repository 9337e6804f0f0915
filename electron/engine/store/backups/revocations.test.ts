import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { temporaryDirectory } from '../../folders/testing/tree.ts';
import { Gate } from '../../gate/gate.ts';
import { NetworkPermissions } from '../../network/permissions.ts';
import { Database } from '../database.ts';
import { restoreDatabase } from './restore.ts';

test('restoring a backup brings back no permission that was revoked since', async () => {
  const home = temporaryDirectory();
  onTestFinished(() => rmSync(home, { recursive: true }));
  const open = () => {
    const db = new Database(join(home, 'guesthouse.db'));
    const gate = new Gate(db, () => ({ mode: 'sandbox', roots: [], cwd: '/' }));
    return { db, gate, permits: new NetworkPermissions(gate, 't') };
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
  db.run("UPDATE tasks SET mode = 'auto'");
  db.run("INSERT INTO copies (task, name, path, read_only) VALUES ('t', 'notes', '/notes', 0)");
  db.run(`INSERT INTO routes VALUES ('c', 'api', 29001, '{"readOnly":false}', NULL, NULL)`);
  db.run("INSERT INTO mcp_servers VALUES ('off', 'a', NULL, 1, 'd', '{}'), ('on', 'b', NULL, 1, 'e', '{}')");
  db.run("INSERT INTO overrides (folder, path, choice) VALUES ('/app', '.env', 'include')");
  db.run('VACUUM INTO ?', join(home, 'copy.db'));
  gate.rules.revoke(gate.rules.list()[0].id, 'cli');
  gate.grants.revoke(gate.grants.list()[0], 'cli');
  gate.addRule({ effect: 'deny', kind: 'host', pattern: 'denied.test', scope: 'everywhere', origin: '' }, 'cli');
  db.execute(`UPDATE tasks SET mode = 'edits'; UPDATE copies SET read_only = 1;
    UPDATE routes SET terms = '{"readOnly":true}', project = 'p';
    UPDATE mcp_servers SET enabled = id = 'on'; UPDATE overrides SET choice = 'exclude'`);
  for (const id of ['on', 'off'])
    gate.audit.append({ task: null, action: null, event: 'server', actor: 'cli', tool: null, detail: { id } });
  db.close();

  await restoreDatabase(home, join(home, 'copy.db'), async () => ({ [Symbol.dispose]() {} }));
  const after = open();
  expect(hosts.map((target) => after.permits.describeAccess(target).state)).toEqual([
    'asks',
    'asks',
    'allowed',
    'allowed',
  ]);
  expect(after.permits.describeAccess({ host: 'denied.test', port: 443 }).state).toBe('refused');
  const sql =
    'SELECT mode, terms, routes.project, mcp_servers.id, choice, read_only FROM tasks, copies, routes, mcp_servers, overrides WHERE enabled';
  expect(after.db.all(sql)).toEqual([
    { mode: 'edits', terms: '{"readOnly":true}', project: 'p', id: 'on', choice: 'exclude', read_only: 1 },
  ]);
  after.db.close();
});
