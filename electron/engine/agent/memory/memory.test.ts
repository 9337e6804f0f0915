import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { temporaryDirectory } from '../../folders/testing/tree.ts';
import { Gate } from '../../gate/gate.ts';
import { Database } from '../../store/database.ts';
import { MIGRATIONS } from '../../store/migrations.ts';
import { getMemory, listMemoryVersions } from '../../store/tables/memory.ts';
import { Chat } from '../history/chat.ts';
import { restoreMemory, saveMemory } from './editing.ts';
import { describeMemory } from './prompt.ts';
import { decideNotesProposal, proposeNotesEdit } from './proposals.ts';

/** Opens a database of format 5 with two tasks of the project `p`, one of another project, and one with no folder. */
function open() {
  const base = temporaryDirectory();
  const old = new Database(join(base, 'test.db'), MIGRATIONS.slice(0, 5));
  old.run(`INSERT INTO projects VALUES ('p', '["/shop"]'), ('q', '["/farm"]'), ('none', '[]')`);
  const sql =
    "INSERT INTO tasks (id, title, project, mode, isolation, created_at) VALUES (?1, ?1, ?2, 'auto', 'vm', 0)";
  for (const [id, project] of Object.entries({ a: 'p', b: 'p', other: 'q', bare: 'none' })) old.run(sql, id, project);
  old.run(`INSERT INTO messages VALUES ('m', 'a', 'main', 0, 'user', '/old', 'complete', '"/old"', NULL)`);
  old.close();
  const db = new Database(join(base, 'test.db'));
  db.run('PRAGMA synchronous = OFF');
  onTestFinished(() => {
    db.close();
    rmSync(base, { recursive: true });
  });
  const gate = new Gate(db, () => ({ mode: 'auto', roots: [], cwd: '/' }));
  const services = { db, gate, chat: new Chat(db) };
  return {
    ...services,
    services,
    notes: () => getMemory(db, 'p').text,
    propose(task, edit) {
      proposeNotesEdit(services, { task, agent: 'main', agentName: 'main', arguments: edit });
      return gate.actions.listOpen(task).at(-1);
    },
    decide: ({ id, fingerprint }, more = {}) =>
      decideNotesProposal(services, { id, fingerprint, decision: 'approve', ...more }, 'app'),
  };
}

test('a database of format 5 keeps its chat, and has no instructions or notes', () => {
  const { db, chat } = open();
  expect([chat.list('a'), describeMemory(db, 'a', 100_000)]).toMatchObject([[{ text: '/old' }], []]);
});

test('no mode or rule approves a proposal, and it cannot be allowed for good', () => {
  const { gate, propose, decide, notes } = open();
  const card = propose('a', { new_text: 'Use pnpm.' });
  for (const pattern of ['*', 'edit_notes'])
    gate.addRule({ effect: 'allow', kind: 'tool', pattern, scope: 'everywhere', origin: '' }, 'app');
  expect(gate.actions.get(card.id)).toMatchObject({
    state: 'pending',
    offers: [],
    preview: '@@ -0,0 +1,1 @@\n+Use pnpm.\n',
  });
  expect(() => decide(card, { always: 'project' })).toThrow('only be approved this once');
  expect(notes()).toBe('');
  expect([decide(card).state, notes()]).toEqual(['done', 'Use pnpm.']);
  expect(() => decide(card)).toThrow('already approved');
});

test("a proposal never overwrites the user's edit or another task's, and goes in beside one that it does not touch", () => {
  const { services, gate, chat, propose, decide, notes } = open();
  saveMemory(services, 'p', 'Port 80.\nUse npm.\nBe brief.');
  const [first, rival] = ['a', 'b'].map((task) => propose(task, { old_text: 'npm', new_text: `${task}pm` }));
  const [onPort, added] = [propose('a', { old_text: '80', new_text: '81' }), propose('b', { new_text: 'Test first.' })];
  saveMemory(services, 'p', 'Port 80, never change it.\nUse npm.\nBe brief.');
  decide(first);
  decide(added);
  expect(notes()).toBe('Port 80, never change it.\nUse apm.\nBe brief.\nTest first.');
  for (const outdated of [onPort, rival]) {
    expect(gate.actions.get(outdated.id).state).toBe('superseded');
    expect(() => decide(outdated)).toThrow('superseded');
  }
  expect(chat.thread('b', 'main').at(-1).content).toContain('no longer fits');
  expect(() => saveMemory(services, 'p', 'From an old window', 2)).toThrow('changed meanwhile');
  expect(restoreMemory(services, 'p', 1)).toMatchObject({ version: 5, text: 'Port 80.\nUse npm.\nBe brief.' });
});

test('a proposal that cannot apply makes no card, and the model hears of a rejection', () => {
  const { services, gate, chat, propose, decide, notes } = open();
  saveMemory(services, 'p', 'a a');
  expect(() => propose('a', { old_text: 'b', new_text: '' })).toThrow('not in the notes');
  expect(() => propose('a', { old_text: 'a', new_text: '' })).toThrow('more than once');
  expect(() => propose('a', { new_text: ' ' })).toThrow('change nothing');
  expect(() => propose('a', { new_text: 'x'.repeat(16_000) })).toThrow('may have 16,000');
  expect(() => propose('bare', { new_text: 'x' })).toThrow('no folder');
  expect(gate.actions.listOpen()).toEqual([]);
  for (const number of [0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9]) propose('a', { new_text: `Note ${number}` });
  expect(() => propose('a', { new_text: 'One more' })).toThrow('already wait');
  decide(gate.actions.listOpen('a')[0], { decision: 'reject', reason: 'Untrue' });
  expect([notes(), chat.thread('a', 'main').at(-1).content]).toEqual([
    'a a',
    expect.stringMatching(/rejected.*Untrue/),
  ]);
});

test("the instructions reach every task and the notes only their project's, cut to fit a small context", () => {
  const { db, services } = open();
  saveMemory(services, null, 'i'.repeat(16_000));
  saveMemory(services, 'p', 'Shop notes');
  expect(['a', 'other', 'bare'].map((task) => describeMemory(db, task, 32_000).length)).toEqual([2, 1, 1]);
  expect(describeMemory(db, 'a', 32_000).join()).toMatch(/i{16000}\n<\/user-instructions>.*\nShop notes\n/s);
  expect(describeMemory(db, 'a', 4096)[0]).toMatch(/\ni{2048}\n\[The rest is left out/);
  for (let count = 0; count < 101; count++) saveMemory(services, 'p', `Edit ${count}`);
  expect([listMemoryVersions(db, 'p').length, listMemoryVersions(db, null).length]).toEqual([100, 1]);
});
