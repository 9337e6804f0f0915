import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { connectExternalAgent } from './support/mcp.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';
import { isAlive, until } from './support/world.ts';

const NAME = 'outside agent (Test Editor)';

const suite = openSuite();
const cli = (...args) => suite.world.cli(...args);
const nextCard = () => until(async () => (await suite.cards(task))[0]);
const read = (id) => until(async () => (await suite.actions(task)).find((action) => action.id === id && action.output));

let folder = '';
let task = '';
let editor: Awaited<ReturnType<typeof connectExternalAgent>>;

beforeEach(async () => {
  folder = suite.folder('app', { 'a.txt': 'one\n' });
  editor = await connectExternalAgent(suite.world, ['--folder', folder, ...FENCE, ...MODEL]);
  [{ task }] = await cli('tasks');
});
afterEach(() => editor.client.close());

test("an outside agent gets the sandbox's tools and no others, under its own name", async () => {
  const names = (await editor.client.listTools()).tools.map(({ name }) => name);
  expect(names).toEqual(expect.arrayContaining(['bash', 'read_file', 'write_file', 'edit_file', 'finish']));
  expect(names.filter((name) => /delegate|plan|ask_user|approv|rule|mode|apply/.test(name))).toEqual([]);
  expect(editor.client.getInstructions()).toContain(`/work/app is a copy of ${folder}`);

  expect(await editor.use('bash', { command: 'whoami; pwd' })).toBe('agent\n/work/app\n[Exit status 0]');
  writeFileSync(join(folder, 'a.txt'), 'edited on the host\n');
  expect(await editor.use('read_file', { path: 'a.txt' })).toBe('1│edited on the host\n');
  expect(await editor.use('delegate', { prompt: 'Help' })).toMatch(/^error: .*no tool "delegate"/);
  expect(await editor.use('bash', {})).toMatch(/^error: .*not valid/);
  expect(await editor.use('write_file', { path: '/etc/motd', content: '' })).toMatch(/^error: .*outside the connected/);
  expect((await cli('audit', task, '--event', 'proposed')).map(({ actor }) => actor)).toEqual(Array(5).fill(NAME));
});

test('its changes wait for the user, whose reason for a no goes to it and not to a model', async () => {
  await editor.use('write_file', { path: 'b.txt', content: 'new\n' });
  const [offer] = await suite.cards(task, 'apply');
  expect(await editor.use('finish')).toContain("1 change is not in the user's folder");
  expect(existsSync(join(folder, 'b.txt'))).toBe(false);
  await cli('reject', offer.id, '--reason', 'Say more');
  expect(await editor.use('edit_file', { path: 'b.txt', old_text: 'new', new_text: 'more' })).toContain(
    'Their reason: Say more',
  );
  expect(suite.model.requests).toEqual([]);
  await cli('approve', (await suite.cards(task, 'apply'))[0].id);
  expect(readFileSync(join(folder, 'b.txt'), 'utf8')).toBe('more\n');
});

test('full autonomy applies only finished work, and nothing that always asks', async () => {
  await cli('mode', task, 'auto');
  await editor.use('bash', { command: 'echo c >c.txt; echo {} >.mcp.json' });
  expect(existsSync(join(folder, 'c.txt'))).toBe(false);
  expect(await editor.use('finish')).toMatch(/^Applied 1 of 1.*\n1 change is not/);
  expect(['c.txt', '.mcp.json'].map((name) => existsSync(join(folder, name)))).toEqual([true, false]);
});

test("a call waits for a decision with progress, through a turn of the task's own agent", async () => {
  await cli('mode', task, 'ask');
  const progress = [];
  const approved = editor.use('bash', { command: 'echo yes' }, { onprogress: ({ message }) => progress.push(message) });
  const card = await nextCard();
  expect(card).toMatchObject({ agent: NAME, arguments: { command: 'echo yes' } });
  expect(await suite.settled(task)).toBe('waiting');
  await until(() => progress.some((message) => message.includes(card.id)));
  await cli('send', task, 'Hello', '--detach');
  await until(async () => (await cli('checkpoints', task)).some(({ title }) => title === 'Hello'));
  await cli('approve', card.id);
  expect(await approved).toBe('yes\n[Exit status 0]');

  const rejected = editor.use('bash', { command: 'echo no' });
  await cli('reject', (await nextCard()).id, '--reason', 'Not now');
  expect(await rejected).toMatch(/^error: Not run: the user rejected it.*Not now/);
});

test('a call is withdrawn when it is cancelled or its client dies, and ended when it runs', async () => {
  await cli('mode', task, 'ask');
  const abort = new AbortController();
  editor.use('bash', { command: 'touch never' }, { signal: abort.signal }).catch(() => {});
  const { id } = await nextCard();
  abort.abort();
  expect(await read(id)).toMatchObject({ state: 'cancelled', output: expect.stringContaining('cancelled it') });

  const other = await connectExternalAgent(suite.world, [task], 'main\n\u202e', {
    versionNegotiation: { mode: { pin: '2026-07-28' } },
  });
  other.use('bash', { command: 'echo half >half.txt; echo begun; sleep 4321' }).catch(() => {});
  const running = await nextCard();
  expect(running.agent).toBe('outside agent (main⟨U+000A⟩⟨U+202E⟩)');
  await cli('approve', running.id);
  await suite.output(task, 'begun');
  other.use('bash', { command: 'touch never' }).catch(() => {});
  const waiting = await nextCard();
  process.kill(other.pid, 'SIGKILL');
  expect(await read(waiting.id)).toMatchObject({ state: 'cancelled', output: expect.stringContaining('went away') });
  expect(await suite.settled(task)).toBe('idle');
  expect((await read(running.id)).state).toBe('stopped');
  expect(await suite.world.sh(task, 'ps -eo args')).not.toContain('sleep 4321');
  expect(await suite.changes(task)).toEqual(['added half.txt']);
  expect(await suite.cards(task, 'apply')).toHaveLength(1);
});

test('Stop ends its calls, and after kill -9 of the engine each is told what became of it', async () => {
  await cli('mode', task, 'ask');
  const stopped = editor.use('bash', { command: 'touch never' });
  await nextCard();
  await cli('stop', task);
  expect(await stopped).toBe('error: Not run: the user stopped the task first.');

  const running = editor.use('bash', { command: 'echo started; sleep 4321' });
  await cli('approve', (await nextCard()).id);
  await suite.output(task, 'started');
  const waiting = editor.use('bash', { command: 'touch never' });
  await nextCard();
  await suite.world.crash();
  expect(await running).toMatch(/^error: Outcome unknown/);
  expect(await waiting).toMatch(/^error: Not run: Guesthouse was closed or cut off/);
  expect(await suite.cards(task)).toEqual([]);
  expect(await editor.use('nothing')).toContain('There is no tool');
  expect((await cli('audit', 'verify')).ok).toBe(true);
});

test('a new task that was never used goes with its client, and a wrong one is refused', async () => {
  const idle = await connectExternalAgent(suite.world, ['--folder', folder, ...FENCE]);
  expect(await cli('tasks')).toHaveLength(2);
  await idle.client.close();
  await until(() => !isAlive(idle.pid));
  expect(await cli('tasks')).toHaveLength(1);
  expect(await suite.world.start(['mcp', 't_none']).done).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringContaining('no task t_none'),
  });
  expect((await suite.world.start(['mcp', task, '--mode', 'auto']).done).status).toBe(2);
});
