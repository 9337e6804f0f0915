import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { bash, call, getMessageText } from './support/model.ts';
import { FENCE, openSuite } from './support/suite.ts';
import { createWorld, filesIn } from './support/world.ts';

// The engine is killed under tasks in a fence. crash.vm.test.ts covers what a crash does to a VM and its disk.

const suite = openSuite();
let folder: string;
let task: string;
const cli = (...args) => suite.world.cli(...args);
const commit = (message) => bash(`git commit -m "${message}"`);

/** Changes the database while no engine runs. */
function tamper(world, sql) {
  const database = new DatabaseSync(join(world.home, 'guesthouse.db'));
  database.exec(sql);
  database.close();
}

beforeEach(async () => {
  folder = suite.folder('app', { 'notes.txt': 'notes\n', 'gone.txt': 'gone\n' });
  task = await suite.newTask('--folder', folder, '--mode', 'edits', ...FENCE);
});
afterEach(async () => expect((await cli('audit', 'verify')).ok).toBe(true));

test('waiting approvals come back a day after kill -9, and decided in any order each runs once, in order', async () => {
  await suite.begin(task, 'Three calls', [
    call('write_file', { path: 'log', content: 'auto\n' }),
    bash('echo first >> log'),
    bash('echo second >> log'),
  ]);
  const [first, second] = await suite.cards(task);
  await cli('approve', second.id);
  await cli('send', task, 'A word in between', '--detach');
  await suite.world.crash();
  tamper(suite.world, 'UPDATE actions SET created_at = created_at - 86400000');

  expect(await suite.cards(task)).toEqual([first]);
  expect(await suite.settled(task)).toBe('waiting');
  expect((await cli('engine', 'status')).vms).toEqual([]);
  const asked = suite.model.requests.length;
  await cli('approve', first.id);
  expect(await suite.settled(task)).toBe('idle');

  expect(await suite.world.sh(task, 'cat log')).toBe('auto\nfirst\nsecond\n');
  const next = suite.model.requests[asked].messages.slice(-4);
  expect(next.map(({ role }) => role)).toEqual(['tool', 'tool', 'tool', 'user']);
  expect(getMessageText(next[3])).toBe('A word in between');
});

test('a crash mid-command keeps the next card and the rule that was made before it, and the command is not run again', async () => {
  await suite.begin(task, 'Commit', [
    commit('Add token\n\nghp_dummy0123456789abcdef0123'),
    bash('echo once >> once; sync; echo under-way; sleep 600'),
    bash('echo never > never'),
  ]);
  const [first, second, third] = await suite.cards(task);
  await cli('approve', first.id, '--always');
  await cli('rules', 'add', 'allow', 'command', 'git  commit', '--task', task);
  await cli('approve', second.id);
  await suite.output(task, 'under-way');
  await suite.world.crash();

  expect((await suite.cards(task)).map(({ id }) => id)).toEqual([third.id]);
  expect((await cli('stop', task)).state).toBe('idle');
  expect(await cli('rules')).toMatchObject([{ pattern: 'git commit' }]);

  await suite.turn(task, 'Commit again', commit('Another message'));
  const { messages } = suite.model.requests.at(-1);
  const results = messages
    .slice(messages.findIndex((message) => getMessageText(message) === 'Commit'))
    .filter(({ role }) => role === 'tool')
    .map(getMessageText);
  expect(results.slice(1, 3)).toEqual([expect.stringContaining('Outcome unknown'), expect.stringContaining('Not run')]);
  expect(await suite.world.sh(task, 'cat once; ls never 2>/dev/null || true')).toBe('once\n');
});

test("a subagent's approval comes back, one of two rival decisions wins, and the turn is carried to its end", async () => {
  suite.model.script('Inner brief', bash('echo inner >> inner'), ([result]) => `Inner: ${result}`);
  suite.model.script('Outer brief', call('delegate', { prompt: 'Inner brief' }), ([result]) => `Outer: ${result}`);
  await suite.begin(task, 'Delegate twice', call('delegate', { prompt: 'Outer brief' }));
  const [card] = await suite.cards(task);
  expect(card.agent).toBe('subagent 2');
  await suite.world.crash();

  expect(await suite.cards(task)).toEqual([card]);
  const [approve, reject] = await Promise.all(
    ['approve', 'reject'].map((decision) => suite.world.attempt(decision, card.id)),
  );
  expect([approve.status, reject.status].sort()).toEqual([0, 3]);
  expect(await suite.settled(task)).toBe('idle');
  const ran = approve.status === 0;
  expect(suite.model.resultsAfter('Delegate twice')).toEqual([
    `Outer: Inner: ${ran ? '[Exit status 0]' : 'Not run: the user rejected it.'}`,
  ]);
  expect(await suite.world.sh(task, 'cat inner 2>/dev/null || true')).toBe(ran ? 'inner\n' : '');
});

test('a turn that is cut off with nothing waiting reads as interrupted, and is not taken up by itself', async () => {
  await cli('mode', task, 'sandbox');
  suite.model.script('Long work', bash('echo so far > partial.txt; sync; echo under-way; sleep 600'));
  await cli('send', task, 'Long work', '--detach');
  await suite.output(task, 'under-way');
  await suite.world.crash();
  const asked = suite.model.requests.length;

  expect(await cli('wait', task)).toMatchObject({ state: 'failed', outcome: 'interrupted' });
  const { messages, actions } = await cli('show', task);
  expect(messages.at(-1).text).toContain('interrupted');
  expect(actions.findLast(({ kind }) => kind === 'tool').state).toBe('unknown');
  expect(suite.model.requests).toHaveLength(asked);
  expect((await cli('engine', 'status')).vms).toEqual([]);
  expect(await suite.changes(task)).toContain('added partial.txt');
});

test('an apply approval and the undo of an apply both survive a crash', async () => {
  const before = filesIn(folder);
  await suite.world.sh(task, 'echo task > notes.txt; rm gone.txt; mkdir made; ln -s ../notes.txt made/link');
  await suite.turn(task, 'Finish');
  const [card] = await suite.cards(task, 'apply');
  await suite.world.crash();
  expect(await suite.cards(task, 'apply')).toEqual([card]);
  expect((await cli('approve', card.id)).applied).toHaveLength(3);
  expect(readFileSync(join(folder, 'made/link'), 'utf8')).toBe('task\n');
  await suite.world.crash();
  await cli('undo', task);
  expect(filesIn(folder)).toEqual(before);
  expect(await suite.changes(task)).toHaveLength(3);
});

test('a changed entry of the audit log is found', async () => {
  await using world = createWorld();
  for (const command of ['rm', 'mv', 'cp', 'ln']) await world.cli('rules', 'add', 'deny', 'command', command);
  await world.cli('engine', 'stop');
  tamper(world, "DROP TRIGGER audit_is_never_changed; UPDATE audit SET actor = 'app' WHERE seq = 3");
  expect(await world.attempt('audit', 'verify')).toMatchObject({
    status: 1,
    value: { ok: false, problem: 'Entry 3 was changed.' },
  });
});
