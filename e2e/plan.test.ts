import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { bundleReferenceServer } from './support/mcp.ts';
import { bash, call, getMessageText } from './support/model.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';
import { runCliOnTerminal } from './support/terminal.ts';
import { CLI, filesIn } from './support/world.ts';

const suite = openSuite();
const propose = (plan) => call('propose_plan', { plan });
const REFUSED = expect.stringContaining('Plan first is on');
const lastPrompt = () => getMessageText(suite.model.requests.at(-1).messages.at(-1)).trim();

test('a planning turn only reads, through a crash and for subagents, until the edited plan is accepted', async () => {
  const { world, model } = suite;
  const folder = suite.folder('notes', { 'a.txt': 'one\n' });
  for (const tool of ['*', 'propose_plan']) await world.cli('rules', 'add', 'allow', 'tool', tool);
  const write = call('write_file', { path: 'early.txt', content: 'x' });
  model.script(
    'Tidy up',
    [call('read_file', { path: 'a.txt' }), write, call('delegate', { prompt: 'Look around' })],
    [propose('1. Add b.txt'), bash('touch early.txt')],
  );
  model.script('Look around', [bash('touch early.txt'), propose('Mine')]);
  const first = await world.cli('run', ...MODEL, ...FENCE, '--mode', 'auto', '--folder', folder, '--plan', 'Tidy up');
  const { task } = first;
  expect(first).toMatchObject({ state: 'waiting', plan: { text: '1. Add b.txt' } });
  expect(model.resultsAfter('Tidy up')).toEqual([expect.stringContaining('one'), REFUSED, 'Done.']);
  expect(model.resultsAfter('Look around')).toEqual([REFUSED, expect.stringContaining('Only the main agent')]);

  await world.crash();
  await world.cli('mode', task, 'sandbox');
  await world.cli('mode', task, 'auto');
  expect(await world.cli('plan', 'show', task)).toEqual({ task, planning: true, plan: first.plan });
  // This time the model answers in plain text.
  model.script('Name it c', write, '1. Add c.txt');
  const second = await world.cli('plan', 'revise', task, 'Name it c');
  expect([second.plan.text, model.resultsAfter('Name it c')]).toEqual(['1. Add c.txt', [REFUSED]]);

  const file = join(world.base, 'plan.md');
  writeFileSync(file, ' \n');
  expect((await world.attempt('plan', 'accept', task, '--file', file)).status).toBe(2);
  expect((await world.attempt('plan', 'accept', task, '--fingerprint', first.plan.fingerprint)).status).toBe(3);
  expect(await suite.changes(task)).toEqual([]);

  model.script('Add d.txt', bash('echo new > d.txt'));
  const asked = model.requests.length;
  const editing = world.start(['plan', 'accept', task, '--edit', '--json'], {
    env: { VISUAL: 'sed -i s/c.txt/d.txt/' },
  });
  expect(JSON.parse((await editing.done).stdout)).toMatchObject({ state: 'idle', outcome: 'complete' });
  expect(getMessageText(model.requests[asked].messages.at(-1))).toBe(
    'Carry out my edited plan, in place of yours:\n\n1. Add d.txt',
  );
  expect(filesIn(folder)).toEqual({ 'a.txt': 'one\n', 'd.txt': 'new\n' });
  expect(model.requests.at(-1).tools).toEqual(model.requests[0].tools);
  expect(
    (await world.cli('audit', task, '--event', 'mode', '--text', 'Plan first')).map(({ detail }) => detail.planning),
  ).toEqual([true, false]);

  // Once the plan is accepted, a plan is neither needed nor waited for.
  expect(await suite.turn(task, 'Go on', propose('More'))).toEqual([expect.stringContaining('Plan first is off')]);
  await world.cli('rewind', task, '1');
  expect((await world.cli('plan', 'show', task)).planning).toBe(false);
  await world.cli('rewind', task, '0');
  expect((await world.cli('plan', 'show', task)).planning).toBe(true);
});

test('no message, Stop, rejection or fork lets the work begin', async () => {
  const { world, model } = suite;
  const task = await suite.newTask(...FENCE, '--plan');
  const states = async () => (await suite.actions(task)).map(({ state }) => state);
  // A plan that was written before the model had read a queued message is not put to the user.
  model.script('Also this', propose('Both'));
  await suite.begin(task, 'Plan this', async () => {
    await world.call('task/send', { task, prompt: 'Also this' });
    return propose('One');
  });
  expect(await states()).toEqual(['denied', 'pending']);

  expect(await suite.begin(task, 'Shorter', propose('Short'))).toBe('waiting');
  expect(await states()).toEqual(['denied', 'superseded', 'pending']);
  expect((await world.cli('stop', task)).state).toBe('idle');
  const { task: fork } = await world.cli('fork', task);
  for (const each of [task, fork])
    expect(await world.cli('plan', 'show', each)).toEqual({ task: each, planning: true, plan: null });

  await suite.begin(task, 'Once more', propose('Again'));
  const asked = model.requests.length;
  await world.cli('plan', 'off', task);
  const [{ id, fingerprint }] = await suite.cards(task);
  await expect(world.call('approval/decide', { id, fingerprint, decision: 'approve', reason: 'Fine' })).rejects.toThrow(
    'without a remark',
  );
  await world.cli('reject', id);
  expect(await world.cli('show', task)).toMatchObject({ state: 'idle', outcome: 'stopped', planning: true });
  expect(model.requests).toHaveLength(asked);

  model.script('Just do it', bash('echo worked'));
  await world.cli('send', task, '--no-plan', 'Just do it');
  expect(lastPrompt()).toContain('worked');
});

test("turning Plan first on refuses a waiting call, and an accepted plan runs in the task's own mode", async () => {
  const { world, model } = suite;
  const task = await suite.newTask(...FENCE, '--mode', 'ask');
  await suite.begin(task, 'Clean up', bash('touch x'));
  model.script('Wait, plan it', propose('Touch y'));
  expect((await world.cli('send', task, '--plan', 'Wait, plan it')).plan.text).toBe('Touch y');
  expect((await suite.actions(task))[0]).toMatchObject({ state: 'denied', output: REFUSED });
  model.script('Carry out this plan:\n\nTouch y', bash('touch y'));
  await world.cli('plan', 'accept', task, '--detach');
  expect(await suite.settled(task)).toBe('waiting');
  expect(await suite.cards(task)).toMatchObject([{ arguments: { command: 'touch y' } }]);
});

test('a plan waits through /compact and beside a note, and an edit of it that comes too late is kept', async () => {
  const { world, model } = suite;
  const task = await suite.newTask(...FENCE, '--folder', suite.folder('shop'), '--mode', 'auto');
  await suite.turn(task, 'Hello');
  await world.cli('send', task, '--plan', '/compact');
  expect((await world.cli('plan', 'show', task)).planning).toBe(true);

  await world.cli('prompts', 'add', 'move', 'Move the $1.');
  const scratch = call('write_file', { path: '/tmp/scratch.txt', content: 'x' });
  model.script('Move the prices.', [call('edit_notes', { new_text: 'Prices are in pounds.' }), scratch], async () => {
    await world.call('task/send', { task, prompt: '/compact' });
    return '1. Move them.';
  });
  const planned = await world.start(['send', task, '/move prices', '--json']).done;
  expect(JSON.parse(planned.stdout)).toMatchObject({ state: 'waiting', plan: { text: '1. Move them.' } });
  expect(planned.stderr).toContain("A change to the project's notes waits");
  expect(model.resultsAfter('Move the prices.')).toEqual([expect.stringContaining('Proposed'), REFUSED]);
  expect((await world.cli('send', task, '/compact')).plan.text).toBe('1. Move them.');

  // The plan is accepted elsewhere while the editor is open.
  model.reset();
  model.script('Write the hand-over notes', 'A move was planned.');
  const VISUAL = `"${process.execPath}" "${CLI}" plan accept ${task}; echo Mine >`;
  const late = await world.start(['plan', 'accept', task, '--edit'], { env: { VISUAL } }).done;
  const kept = /Your text is in (.*)\.$/m.exec(late.stderr)[1];
  expect([late.status, readFileSync(kept, 'utf8')]).toEqual([3, 'Mine\n']);
  rmSync(dirname(kept), { recursive: true });
  expect(model.requests.at(-1).messages.map(getMessageText).join()).toMatch(
    /A move was planned.*Carry out this plan:\n\n1\. Move them\./s,
  );
  expect(await suite.cards(task, 'notes')).toHaveLength(1);
});

test('on a terminal, /compact asks about the plan that waits, which can be edited there', async () => {
  const { world, model } = suite;
  const task = await suite.newTask(...FENCE, '--plan');
  await suite.begin(task, 'Plan this', propose('Add a.txt'));
  const terminal = runCliOnTerminal(
    { ...world, env: { ...world.env, VISUAL: 'sed -i s/a.txt/b.txt/' } },
    'send',
    task,
    '/compact',
  );
  await terminal.shows('[e]dit and accept');
  terminal.type('e\n');
  expect(await terminal.status).toBe(0);
  expect(getMessageText(model.requests.at(-1).messages.at(-1))).toContain('in place of yours:\n\nAdd b.txt');
});

test('the tools of an MCP server are offered while planning, so that the list stays the same, and are refused', async () => {
  const { world, model } = suite;
  const folder = suite.folder('app');
  await bundleReferenceServer(folder);
  const task = await suite.newTask(...FENCE, '--folder', folder, '--plan');
  await world.cli('mcp', 'add', 'everything', '--task', task, '--', 'node', 'everything.mjs');
  await world.cli('mcp', 'test', 'everything', '--task', task);
  const echo = call('mcp__everything__echo', { message: 'hello' });
  await suite.begin(task, 'Plan an echo', [echo, call('mcp__everything__list_resources', {})], propose('Say hello'));
  expect(model.resultsAfter('Plan an echo')).toEqual([REFUSED, REFUSED]);
  model.script('Say hello', echo);
  await world.cli('plan', 'accept', task);
  expect(model.resultsAfter('Say hello')).toEqual([expect.stringContaining('Echo: hello')]);
  expect(model.requests.at(-1).tools).toEqual(model.requests[0].tools);
});
