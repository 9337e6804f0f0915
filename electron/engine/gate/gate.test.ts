import { rmSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { temporaryDirectory } from '../folders/testing/tree.ts';
import { Database } from '../store/database.ts';
import { openTestDatabase } from '../store/testing/database.ts';
import { Gate, TurnPostponed } from './gate.ts';

const tick = () => new Promise((resolve) => setImmediate(resolve));

function setUp(db = new Database(':memory:')) {
  db.run("INSERT INTO projects VALUES ('p', '[]')");
  db.run("INSERT INTO tasks (id, project, mode, isolation, created_at) VALUES ('t', 'p', 'ask', 'vm', 0)");
  const setting = { mode: 'ask', roots: [], cwd: '/home/agent' };
  const gate = new Gate(db, () => setting);
  const propose = (command) =>
    gate.propose({
      ...{ task: 't', agent: 'main', agentName: 'main', message: null, preview: null },
      ...{ kind: 'tool', tool: 'bash', arguments: { command }, subject: { class: 'command', tool: 'bash', command } },
    });
  return { db, gate, setting, propose };
}

/** Makes the nth write from now fail as on a full disk. Returns whether it has. */
function failWrite(db, nth) {
  let count = 0;
  const { run } = Database.prototype;
  db.run = (...args) => {
    if (++count === nth) throw new Error('database or disk is full');
    return run.apply(db, args);
  };
  return () => count >= nth;
}

test('no order of decisions, policy changes and crashes runs an action twice, or one that nobody allowed', async () => {
  const which = fc.nat(2);
  const operation = fc.oneof(
    fc.tuple(fc.constantFrom('approve', 'reject', 'attend', 'attend', 'prepared', 'prepared', 'finish'), which),
    fc.tuple(fc.constantFrom('crash', 'loosen', 'tighten', 'approve', 'attend', 'prepared'), which),
  );
  const totals = { runs: 0, unknown: 0 };
  const folder = temporaryDirectory();
  onTestFinished(() => rmSync(folder, { recursive: true }));
  let round = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(operation, { minLength: 10, maxLength: 50 }), async (operations) => {
      const file = join(folder, `${round++}.db`);
      const { db, gate, setting, propose } = setUp(openTestDatabase(file));
      const actions = [0, 1, 2].map((index) => ({
        ...propose(`touch ${index}`),
        runs: 0,
        wins: [],
        preparing: [],
        running: [],
      }));
      let engine = new AbortController();
      for (const [name, index] of operations) {
        const action = actions[index];
        if (name === 'approve' || name === 'reject') {
          try {
            gate.decide({ id: action.id, fingerprint: action.fingerprint, decision: name }, 'cli');
            action.wins.push(name);
          } catch (error) {
            expect(error.code).toBe('already_decided');
          }
        } else if (name === 'attend') {
          const run = () => {
            expect(action.wins[0] === 'approve' || (action.wins.length === 0 && setting.mode === 'sandbox')).toBe(true);
            action.runs++;
            return new Promise((resolve) => action.running.push(() => resolve({ state: 'done', output: '' })));
          };
          const prepare = () => new Promise((resolve) => action.preparing.push(resolve));
          gate.runWhenApproved(action.id, { prepare, run }, engine.signal).catch((error) => {
            if (!(error instanceof TurnPostponed)) action.error = error;
          });
        } else if (name === 'prepared' || name === 'finish') {
          for (const proceed of action[name === 'prepared' ? 'preparing' : 'running'].splice(0)) proceed();
        } else if (name === 'crash') {
          engine.abort(new TurnPostponed());
          engine = new AbortController();
          for (const each of actions) Object.assign(each, { preparing: [], running: [] });
          for (const open of gate.actions.listOpen()) if (open.state === 'running') gate.abandon(open, 'cancelled', '');
        } else {
          gate.changePolicy(() => Object.assign(setting, { mode: name === 'loosen' ? 'sandbox' : 'ask' }));
        }
        await tick();
      }
      for (const { id, runs, wins, error } of actions) {
        const { state } = gate.actions.get(id);
        expect(error).toBeUndefined();
        expect(wins.length).toBeLessThanOrEqual(1);
        expect(runs).toBe(['running', 'done', 'unknown'].includes(state) ? 1 : 0);
        totals.runs += runs;
        totals.unknown += Number(state === 'unknown');
      }
      expect(gate.audit.verify().ok).toBe(true);
      db.close();
      rmSync(file);
    }),
    { seed: 20261225, numRuns: 400 },
  );
  expect(totals.runs).toBeGreaterThan(100);
  expect(totals.unknown).toBeGreaterThan(10);
});

test('when any write of a decision fails, nothing is decided, no rule is made and nothing runs', async () => {
  for (let nth = 1; ; nth++) {
    const { db, gate, propose } = setUp();
    const { id, fingerprint } = propose('npm test');
    let runs = 0;
    const run = async () => ({ state: 'done', output: String(++runs) });
    const carried = gate.runWhenApproved(id, { run }, new AbortController().signal).catch(() => {});
    const failed = failWrite(db, nth);
    try {
      gate.decide({ id, fingerprint, decision: 'approve', always: 'project' }, 'cli');
      await carried;
    } catch {
      await tick();
      expect([gate.actions.get(id).state, gate.rules.list()]).toEqual(['pending', []]);
    }
    expect(runs).toBe(['running', 'done'].includes(gate.actions.get(id).state) ? 1 : 0);
    expect(gate.audit.verify().ok).toBe(true);
    if (!failed()) return expect(nth).toBeGreaterThan(6);
  }
});

test("a deny rule overtakes a person's yes that has not started, and an ask rule does not", () => {
  const { gate, propose } = setUp();
  const { id, fingerprint } = propose('rm x');
  gate.decide({ id, fingerprint, decision: 'approve' }, 'cli');
  const add = (effect) =>
    gate.addRule({ effect, kind: 'command', pattern: 'rm', scope: 'everywhere', origin: 'test' }, 'cli');
  add('ask');
  expect(gate.actions.get(id).state).toBe('approved');
  add('deny');
  expect(gate.actions.get(id).state).toBe('denied');
});

describe('the audit log', () => {
  function filled() {
    const parts = setUp();
    for (const command of ['echo "one"', 'echo 100%', 'echo \ud800']) parts.propose(command);
    return parts;
  }

  test('refuses updates and deletions, as do the arguments of an action', () => {
    const { db } = filled();
    expect(() => db.run("UPDATE audit SET actor = 'x'")).toThrow('append-only');
    expect(() => db.run('DELETE FROM audit')).toThrow('append-only');
    expect(() => db.run("UPDATE actions SET arguments = '{}'")).toThrow('never changes');
  });

  test.each([
    ["UPDATE audit SET detail = '{}' WHERE seq = 2", 'Entry 2 was changed.'],
    ['UPDATE audit SET at = 0 WHERE seq = 6', 'Entry 6 was changed.'],
    ['DELETE FROM audit WHERE seq = 3', 'Entry 3 is missing.'],
    ['DELETE FROM audit WHERE seq > 4', 'The entries after 4 are missing.'],
  ])('notices %s', (sql, problem) => {
    const { db, gate } = filled();
    expect(gate.audit.verify()).toMatchObject({ ok: true, entries: 6 });
    for (const trigger of ['audit_is_never_changed', 'audit_is_never_cut']) db.run(`DROP TRIGGER ${trigger}`);
    db.run(sql);
    expect(gate.audit.verify()).toMatchObject({ ok: false, problem });
  });

  test('filters by literal text, and pages both ways', () => {
    const { gate } = filled();
    const found = (filter) => gate.audit.list(filter).entries.map(({ seq }) => seq);
    // An action's verdict is found with its proposal.
    expect(found({ text: '"ONE"' })).toEqual([1, 2]);
    expect(found({ text: '%' })).toEqual([3, 4]);
    expect(found({ text: "' OR 1 --" })).toEqual([]);
    expect(found({ event: 'verdict', after: 2 })).toEqual([4, 6]);
    expect(found({ newestFirst: true, before: 5, limit: 2 })).toEqual([4, 3]);
    expect([gate.audit.list({ limit: 5 }).more, gate.audit.list({ limit: 6 }).more]).toEqual([true, false]);
  });
});
