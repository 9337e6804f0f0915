import { expect, onTestFinished, test, vi } from 'vitest';
import { Database } from '../store/database.ts';
import { Audit } from './audit.ts';

const DAY_MS = 24 * 60 * 60 * 1000;

/** Makes a log of ten old entries, of which the third is a rule's, and five recent ones. Each takes about 10 KB. */
function createLog() {
  vi.useFakeTimers({ toFake: ['Date'] });
  const db = new Database(':memory:');
  onTestFinished(() => {
    vi.useRealTimers();
    db.close();
  });
  const audit = new Audit(db);
  for (let seq = 1; seq <= 15; seq++) {
    if (seq === 11) vi.setSystemTime(Date.now() + 366 * DAY_MS);
    const detail = { text: 'x'.repeat(9740) };
    audit.append({
      task: 't',
      action: null,
      event: seq === 3 ? 'rule' : 'outcome',
      actor: 'main',
      tool: 'trim',
      detail,
    });
  }
  const tamper = (sql) => db.execute(`DROP TRIGGER audit_is_never_cut; DROP TRIGGER audit_is_never_changed; ${sql}`);
  return { db, audit, tamper, left: () => db.column('SELECT seq FROM audit ORDER BY seq') };
}

test('only old entries of a large log are trimmed, never a permission, and the rest still verifies', () => {
  const { db, audit, left } = createLog();
  audit.trim('gate');
  expect(left()).toHaveLength(15);
  audit.trim('gate', 115_000);
  expect(left()).toEqual([3, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]);
  audit.trim('gate', 0);
  audit.trim('gate', 0);
  expect(left()).toEqual([3, 11, 12, 13, 14, 15, 16, 17]);
  expect(audit.verify()).toMatchObject({ ok: true, entries: 8, trimmedThrough: 10 });
  expect(() => db.run('DELETE FROM audit')).toThrow('append-only');
});

test.each([
  'DELETE FROM audit WHERE seq = 3',
  "UPDATE audit SET actor = 'app' WHERE seq = 3",
  'DELETE FROM audit WHERE seq = 11',
  'DELETE FROM audit WHERE seq = 16',
  `DELETE FROM audit WHERE seq = 11; UPDATE audit SET detail =
    json_set(detail, '$.through', 11, '$.hash', (SELECT previous FROM audit WHERE seq = 12)) WHERE seq = 16`,
])('a trimmed log is broken after: %s', (sql) => {
  const { audit, tamper } = createLog();
  audit.trim('gate', 0);
  tamper(sql);
  expect(audit.verify().ok).toBe(false);
});

test('a trim does not hide an edit', () => {
  const { audit, tamper } = createLog();
  tamper("UPDATE audit SET actor = 'app' WHERE seq = 5");
  audit.trim('gate', 0);
  expect(audit.verify().problem).toBe('Entry 5 was changed.');
});

/** Makes a log in which the user approves one command of the task `t`, and a rule from elsewhere allows another. */
function createDecisions() {
  const db = new Database(':memory:');
  onTestFinished(() => db.close());
  const audit = new Audit(db);
  const log = (task, action, event, actor, detail) => audit.append({ task, action, event, actor, tool: null, detail });
  const propose = (action, command) => log('t', action, 'proposed', 'main', { kind: 'tool', arguments: { command } });
  log('other', null, 'rule', 'app', { change: 'added', id: 'r_used' });
  log('other', null, 'rule', 'app', { change: 'added', id: 'r_unused' });
  propose('a_asked', 'echo "Publish" 100%');
  propose('a_ruled', 'ls');
  log('t', 'a_ruled', 'verdict', 'gate', { effect: 'allow', rules: ['r_used'] });
  log('t', 'a_asked', 'decided', 'cli', { decision: 'approve' });
  log(null, null, 'rule', 'cli', { change: 'revoked', id: 'r_used' });
  const find = (filter) => audit.list(filter).entries.map(({ event, actor, subject }) => [event, actor, subject]);
  return { audit, propose, find };
}

test.each(['"publish" 100%', 'a_asked'])('a search for %s finds who decided, and on what', (text) => {
  const { audit, find } = createDecisions();
  expect(find({ text })).toEqual([
    ['proposed', 'main', 'echo "Publish" 100%'],
    ['decided', 'cli', 'echo "Publish" 100%'],
  ]);
  expect(find({ text, event: 'decided' })).toHaveLength(1);
  expect(audit.verify().ok).toBe(true);
});

test("a task's log shows who added and revoked the rule that it used, even once the task is gone", () => {
  expect(createDecisions().find({ task: 't', event: 'rule' })).toEqual([
    ['rule', 'app', null],
    ['rule', 'cli', null],
  ]);
});

test('a proposal whose arguments are of the wrong type can still be listed', () => {
  const { propose, find } = createDecisions();
  propose('a_odd', { toString: 1 });
  expect(find({ action: 'a_odd' })).toEqual([['proposed', 'main', '{"toString":1}']]);
});
