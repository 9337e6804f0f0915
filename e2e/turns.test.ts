import { join } from 'node:path';
import { expect, test } from 'vitest';
import { addTestAgent, readAgentSession, withSteps } from './support/acp-agent.ts';
import { bash, call, getMessageText } from './support/model.ts';
import { FENCE, openSuite } from './support/suite.ts';
import { filesIn, until } from './support/world.ts';

const suite = openSuite();
const NO_CREDIT = { error: { message: 'Pay up' }, status: 402 };
const hang = () => new Promise(() => {});
const lastSent = () => suite.model.requests.at(-1).messages.map(getMessageText);
const send = (task, prompt) => suite.world.call('task/send', { task, prompt });
const read = (task) => suite.world.call('task/read', { task });
const queued = async (task) =>
  (await read(task)).messages.flatMap(({ state, text }) => (state === 'queued' ? text : []));

async function beginHanging(task, prompt) {
  suite.model.script(prompt, hang);
  await send(task, prompt);
  await until(() => suite.model.requests.length > 0 && lastSent().at(-1).includes(prompt));
}

test("Retry keeps a failed turn's work and a failed subagent's, runs no call again, and applies at the end", async () => {
  const { world, model } = suite;
  const folder = suite.folder('notes');
  const task = await suite.newTask('--folder', folder, ...FENCE, '--mode', 'auto');
  model.script('The part', bash('echo part >> log.txt'), NO_CREDIT);
  const steps = [bash('echo main >> log.txt'), call('delegate', { prompt: 'The part' }), NO_CREDIT];
  expect([await suite.begin(task, 'Build it', ...steps), filesIn(folder)]).toEqual(['failed', {}]);
  for (const script of ['true', 'echo mine >> log.txt']) {
    await world.sh(task, script);
    const { from } = await world.call('checkpoint/rewind', { task, number: 0 });
    expect((await read(task)).task).toMatchObject({ state: 'idle', outcome: null });
    await world.call('checkpoint/rewind', { task, number: from });
    expect((await read(task)).task).toMatchObject({ state: 'failed', error: { code: 'model_no_credit' } });
  }
  expect(await world.cli('inbox')).not.toContainEqual(expect.objectContaining({ task, kind: 'failed' }));
  expect(await world.cli('retry', task)).toMatchObject({ outcome: 'complete', reply: 'Done.' });
  expect(filesIn(folder)).toEqual({ 'log.txt': 'main\npart\nmine\n' });
  expect(lastSent().slice(-2).join()).toMatch(/done: bash .*echo part.*go on from where you were/s);
  expect((await world.attempt('retry', task)).value.error.message).toContain('Only a failed or interrupted turn');

  model.mock.nextRequestError(402);
  await send(task, '/compact');
  expect(await suite.settled(task)).toBe('failed');
  model.reset();
  await world.cli('retry', task);
  expect([model.requests.length, (await read(task)).messages.at(-2).role]).toEqual([1, 'summary']);
});

test('a follow-up that Stop or a crash leaves unread stays queued, until it is sent or deleted', async () => {
  const { world, model } = suite;
  const task = await suite.newTask(...FENCE);
  await beginHanging(task, 'First');
  const file = join(suite.folder('files', { 'a.txt': 'a' }), 'a.txt');
  await world.cli('send', task, 'Never mind', '--attach', file, '--detach');
  await send(task, '/compact');
  expect((await world.attempt('unqueue', task)).status).toBe(2);
  expect((await world.start(['stop', task]).done).stderr).toContain('has not read 2 queued messages');
  expect((await world.start(['show', task]).done).stdout).toContain('user (queued, not read yet): Never mind');
  expect(await world.cli('unqueue', task)).toEqual({ task, removed: 2 });
  expect(await world.call('file/list', { task })).toEqual([]);

  await beginHanging(task, 'Second');
  await send(task, 'After the stop');
  await world.cli('stop', task);
  model.script('After the stop', 'Read it.');
  expect([await queued(task), (await world.cli('continue', task)).reply]).toEqual([['After the stop'], 'Read it.']);

  model.script('The part', bash('sleep 600'));
  model.script('Third', ['Starting.', call('delegate', { prompt: 'The part' })]);
  await send(task, 'Third');
  await until(async () =>
    (await suite.actions(task)).some(({ tool, state }) => tool === 'bash' && state === 'running'),
  );
  await send(task, 'After the crash');
  await world.crash();
  expect(await world.call('task/wait', { task, until: 'ended' })).toMatchObject({ outcome: 'interrupted', reply: '' });
  expect(await queued(task)).toEqual(['After the crash']);
  await world.cli('retry', task);
  expect([await queued(task), lastSent().at(-1)]).toEqual([[], 'After the crash']);
  expect(lastSent().join()).toMatch(/Outcome unknown.*unknown: bash .*sleep 600/s);
  expect(lastSent().join()).not.toContain('Never mind');
});

test('a message answers the waiting question, and its attachment is sent too', async () => {
  const { world } = suite;
  const task = await suite.newTask(...FENCE);
  const ask = (question) => call('ask_user', { question });
  expect(await suite.begin(task, 'Add it up', ask('Which year?'), ask('Which file?'))).toBe('waiting');
  await send(task, '2026');
  expect([await suite.settled(task), await queued(task)]).toEqual(['waiting', []]);
  expect(lastSent().at(-1)).toBe('The user answered: 2026');
  const file = join(suite.folder('files', { 'a.txt': 'a' }), 'a.txt');
  const { status, stderr } = await world.start(['send', task, 'This one', '--attach', file]).done;
  expect([status, stderr]).toEqual([0, expect.not.stringContaining('guesthouse answer')]);
  expect(lastSent().slice(-2)).toEqual(['The user answered: This one', expect.stringContaining('attachments/a.txt')]);
});

test('a model that is chosen while another hangs takes the request over', async () => {
  const task = await suite.newTask(...FENCE);
  await beginHanging(task, 'Think');
  suite.model.script('Think', 'Quick.');
  await suite.world.cli('model', task, 'compatible/local-coder');
  expect([await suite.settled(task), suite.model.requests.at(-1).model]).toEqual(['idle', 'local-coder']);
});

test('a step limit is a pause, which is continued and not retried', async () => {
  const { world } = suite;
  const task = await suite.newTask(...FENCE);
  await world.cli('limits', task, '--max-steps', '1');
  expect(await suite.begin(task, 'Work', bash('true'))).toBe('paused');
  expect((await world.start(['tasks']).done).stdout).toContain('paused (step limit)');
  expect((await world.attempt('retry', task)).value.error.message).toContain(`guesthouse continue ${task}`);
});

test('a title follows the first request through rewinds, unless the user chose it', async () => {
  const { world } = suite;
  const task = await suite.newTask(...FENCE);
  const titleAt = async (checkpoint, id = task) => {
    await world.call('checkpoint/rewind', { task: id, number: checkpoint });
    return (await read(id)).task.title;
  };
  await suite.turn(task, 'My password is hunter2');
  expect(await titleAt(0, (await world.cli('fork', task)).task)).toBe('');
  expect(await titleAt(0)).toBe('');
  await suite.turn(task, 'Sort the files');
  expect((await read(task)).task.title).toBe('Sort the files');
  expect(await titleAt(1)).toBe('My password is hunter2');
  await world.call('task/rename', { task, title: 'Mine' });
  expect(await titleAt(0)).toBe('Mine');
});

test('an ACP agent that crashed is told on Retry what it had done, and without a sign-in nothing is hidden', async () => {
  const { world } = suite;
  const task = await suite.newTask(
    '--folder',
    suite.folder('notes'),
    ...(await addTestAgent(world)),
    ...FENCE,
    '--mode',
    'ask',
  );
  const lookalike = 'ya29.0123456789abcdefghij';
  const command = `echo ${lookalike} >> log.txt`;
  await send(task, withSteps('Build it', { say: lookalike }, { run: command }, { crash: 'Boom' }));
  await suite.settled(task);
  const [card] = await suite.cards(task);
  expect([card.arguments.command, (await read(task)).messages[1].text]).toEqual([command, lookalike]);
  await send(task, 'And then this');
  await world.cli('approve', card.id);
  expect([await suite.settled(task), await queued(task)]).toEqual(['failed', ['And then this']]);
  expect(await world.cli('retry', task)).toMatchObject({ outcome: 'complete' });
  const { prompts } = await readAgentSession(world, task);
  expect(prompts.at(-1).text).toMatch(/log.txt"}: done.*go on from where you were.*And then this/s);
  expect(await world.sh(task, 'cat log.txt')).toBe(`${lookalike}\n`);
});
