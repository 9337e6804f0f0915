import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { temporaryDirectory } from '../folders/testing/tree.ts';
import { Audit } from '../gate/audit.ts';
import { Gate } from '../gate/gate.ts';
import { NetworkPermissions } from '../network/permissions.ts';
import { listTaskRoutes } from '../network/routes/table.ts';
import { toNetworkTarget } from '../network/routes/terms.ts';
import { Database } from './database.ts';
import { MIGRATIONS } from './migrations.ts';
import { nextPosition } from './tables/tasks.ts';

/** Rows as the second format's gate wrote them. */
function writeFormat2(path) {
  const db = new Database(path, MIGRATIONS.slice(0, 2));
  const audit = new Audit(db);
  db.run("INSERT INTO projects VALUES ('p', '[]')");
  for (const id of ['t', 'removed'])
    db.run("INSERT INTO tasks (id, project, mode, isolation, created_at) VALUES (?, 'p', 'sandbox', 'vm', 0)", id);
  db.run("INSERT INTO trash VALUES ('e', 'removed', 'task', '', 0)");
  db.run("UPDATE tasks SET trash = 'e' WHERE id = 'removed'");
  const terms = { upstream: 'https://api.test', auth: { kind: 'bearer' }, readOnly: false, npm: null, pip: null };
  db.run("INSERT INTO routes VALUES ('c_now', 'api', 29001, ?, NULL)", JSON.stringify(terms));
  const decided = (host, { task = 't', state = 'done', by = 'cli', reason = null, always = false, ...more } = {}) => {
    const position = nextPosition(db, task);
    const [action, subject] = [
      `a_${task}${position}`,
      { class: 'network', host, port: 443, packageSource: false, ...more },
    ];
    db.run(
      "INSERT INTO actions VALUES (?, ?, 'main', 'main', ?, NULL, 'network', 'network', '{}', '', ?, ?, ?, '[]', NULL, ?, ?, '', 0)",
      ...[action, task, position, JSON.stringify(subject), state],
      ...[JSON.stringify({ effect: 'ask', source: 'mode', rules: [], reason: '' }), by, reason],
    );
    audit.append({ task, action, event: 'outcome', actor: 'gate', tool: 'network', detail: { state } });
    const detail = { change: 'added', effect: 'allow', kind: 'host', pattern: `${host}:443` };
    if (always) audit.append({ task, action: null, event: 'rule', actor: by, tool: null, detail });
  };
  decided('clicked.test');
  decided('always.test', { always: true });
  decided('ruled.test', { by: 'gate' });
  decided('refused.test', { state: 'rejected', reason: 'No' });
  decided('npm.test', { packageSource: true, together: ['npm.test:443', 'pip.test:443'] });
  for (const id of ['c_earlier', 'c_now']) decided('api.test', { route: { id, name: 'api' } });
  decided('trashed.test', { task: 'removed' });
  db.close();
}

test('an upgrade keeps clicks and refusals, and drops what lay behind a revoked "Always allow"', () => {
  const home = temporaryDirectory();
  onTestFinished(() => rmSync(home, { recursive: true }));
  writeFormat2(join(home, 'guesthouse.db'));
  const db = new Database(join(home, 'guesthouse.db'));
  const gate = new Gate(db, () => ({ mode: 'sandbox', roots: [], cwd: '/' }));
  const permits = new NetworkPermissions(gate, 't');

  expect(gate.grants.list().map(({ effect, kind, label, reason }) => [effect, kind, label, reason])).toEqual([
    ['allow', 'host', 'clicked.test:443', null],
    ['deny', 'host', 'refused.test:443', 'No'],
    ['allow', 'packages', 'npm.test:443, pip.test:443', null],
    ['allow', 'route', 'api', null],
  ]);
  const targets = ['clicked', 'always', 'ruled', 'refused', 'pip', 'api'].map((name) => ({
    host: `${name}.test`,
    port: 443,
  }));
  expect(
    [...targets, toNetworkTarget(listTaskRoutes(db, 't')[0])]
      .map((target) => permits.describeAccess(target).state)
      .join(' '),
  ).toBe('allowed asks asks refused allowed asks allowed');
  expect([gate.grants.listByTask('removed'), gate.audit.verify().ok]).toEqual([[], true]);
  db.close();
});
