import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { addTestAgent, readAgentSession, withSteps } from './support/acp-agent.ts';
import { FENCE, openSuite, startSuite } from './support/suite.ts';
import { filesIn, until } from './support/world.ts';

const suite = openSuite();
let agentFlags = [];
beforeEach(async () => {
  agentFlags = await addTestAgent(suite.world);
});

/** Makes a task of the test agent, with helpers that are bound to it. */
async function openTask(mode, { on = suite, flags = agentFlags } = {}) {
  const { world } = on;
  const folder = (on.folder ?? world.folder)('notes', { 'a.txt': 'one\ntwo\n' });
  const task = await on.newTask('--folder', folder, ...flags, ...FENCE, '--mode', mode);
  return bindTask(on, task, folder);
}

function bindTask(on, task, folder) {
  const { world } = on;
  const post = (text, ...steps) => world.call('task/send', { task, prompt: withSteps(text, ...steps) });
  const read = () => world.call('task/read', { task });
  const waitForCards = (count) => until(async () => ((await on.cards(task)).length === count ? on.cards(task) : null));
  return {
    ...{ task, folder, post, read, waitForCards },
    send: (text, ...steps) => post(text, ...steps).then(() => on.settled(task)),
    ended: async () => (await world.call('task/wait', { task, until: 'ended' })).state,
    decide: ({ id, fingerprint }, decision, more = {}) =>
      world.call('approval/decide', { id, fingerprint, decision, ...more }),
    session: () => readAgentSession(world, task),
    calls: async () => (await on.actions(task)).filter(({ kind }) => kind === 'tool'),
    error: async () => (await read()).task.error,
  };
}

const outline = (calls) => calls.map(({ tool, state }) => `${tool} ${state}`);

test('its words, thoughts, plan and calls appear in the chat, and its changes are applied and undone', async () => {
  const { task, folder, send, read, calls, session } = await openTask('sandbox');
  const state = await send(
    'Tidy up',
    { think: 'Where to begin?' },
    { plan: { Edit: 'in_progress', Check: 'pending' } },
    { say: 'I will ' },
    { say: 'edit it.' },
    { write: { 'a.txt': 'one\n2\n' } },
    { run: 'echo made > b.txt; echo printed', unasked: true },
    { say: 'Done.' },
  );
  expect(state).toBe('idle');
  const { messages } = await read();
  expect(messages.slice(1).map(({ role, text }) => `${role}: ${text}`)).toEqual([
    'reasoning: Where to begin?',
    'assistant: I will edit it.',
    'assistant: Done.',
  ]);
  const [plan, edit, command] = await calls();
  expect(plan.arguments.steps).toEqual([
    { text: 'Edit', status: 'active' },
    { text: 'Check', status: 'pending' },
  ]);
  expect(edit).toMatchObject({ tool: 'edit_file', state: 'done', agentName: 'tester', verdict: { source: 'mode' } });
  expect(edit.preview).toContain('-two\n+2');
  expect(command).toMatchObject({ tool: 'bash', state: 'done', output: 'printed\n', verdict: { source: 'unasked' } });
  const eventsOf = async ({ id }) =>
    (await suite.world.call('audit/list', { action: id })).entries.map(({ event }) => event);
  expect(await eventsOf(edit)).toEqual(['proposed', 'verdict', 'started', 'outcome']);
  expect(await eventsOf(command)).toEqual(['reported']);
  await expect(suite.world.cli('approve', command.id)).rejects.toThrow(/tester did not ask.*nobody approved it/);
  expect((await session()).prompts[0].text).toMatch(/copies of the user's folders:\n- \/work\/notes\n[\s\S]*Tidy up/);

  expect(await suite.changes(task)).toEqual(['modified notes/a.txt', 'added notes/b.txt']);
  expect(filesIn(folder)).toEqual({ 'a.txt': 'one\ntwo\n' });
  await suite.world.cli('apply', task);
  expect(filesIn(folder)).toEqual({ 'a.txt': 'one\n2\n', 'b.txt': 'made\n' });
  await suite.world.cli('undo', task);
  expect(filesIn(folder)).toEqual({ 'a.txt': 'one\ntwo\n' });
});

test('a request is a card. A reason for rejecting it reaches the agent at once, and Always allow makes a rule of ours', async () => {
  const { task, send, decide, ended, session, calls } = await openTask('ask');
  expect(await send('Go', { run: 'touch x' }, { run: 'touch workaround', unasked: true })).toBe('waiting');
  await decide((await suite.cards(task))[0], 'reject', { reason: 'Call it y.' });
  expect(await ended()).toBe('idle');
  expect((await session()).prompts[1].text).toMatch(/touch x.*rejected.*Their reason: Call it y\./);
  expect(await suite.changes(task)).toEqual([]);

  expect(await send('Again', { run: 'touch y' }, { run: 'touch z' })).toBe('waiting');
  await decide((await suite.cards(task))[0], 'approve', { always: 'task' });
  expect(await ended()).toBe('idle');
  expect((await calls()).map(({ state, verdict }) => `${state} ${verdict.source}`)).toEqual([
    'rejected mode',
    'done rule',
    'done rule',
  ]);
  // One process has served all three prompts, and was told about the task only once.
  const { prompts } = await session();
  expect(new Set(prompts.map(({ pid }) => pid)).size).toBe(1);
  expect(prompts.map(({ text }) => text.includes('You work for the user'))).toEqual([true, false, false]);
});

test('rules and the floor hold for what it asks, also through a link and for each file of a patch', async () => {
  const { task, send, calls, session } = await openTask('sandbox');
  const addRule = (kind, pattern) =>
    suite.world.call('rule/add', { effect: 'deny', kind, pattern, scope: 'task', task });
  await addRule('command', 'rm');
  await addRule('path', 'notes/a.txt');
  await suite.world.sh(task, 'ln -s a.txt link');
  await send('Remove', {
    call: { title: 'rm', kind: 'execute', rawInput: { command: ['/bin/bash', '-lc', 'rm a.txt'] } },
  });
  await send('Patch', { write: { 'new.txt': 'new\n', link: 'changed\n' } });
  await send('Read-only', { write: { '/work/agent-program/x': 'x' } });
  await send('Only always', { run: 'touch x', options: [{ kind: 'allow_always', optionId: 'allow', name: 'Always' }] });
  await send('Long', { call: { title: 'Read', kind: 'read', locations: [{ path: 'x/'.repeat(9000) }] } });
  expect(outline(await calls())).toEqual([
    'bash denied',
    'write_file cancelled',
    'edit_file denied',
    'write_file denied',
    'bash denied',
    'read_file denied',
  ]);
  expect((await session()).prompts[1].text).toContain('A rule denies the command "rm"');
  expect(await suite.changes(task)).toEqual(['added notes/link']);
  // A command that the agent does not spell out might be the denied one.
  expect(await send('Vague', { call: { title: 'Clean up', kind: 'execute' } })).toBe('waiting');
});

test('an approved edit does not run if the user has changed the file since the card was made', async () => {
  const { task, folder, send, decide, ended, calls } = await openTask('ask');
  await send('Write', { write: { 'new.txt': 'from the agent\n' } });
  writeFileSync(join(folder, 'new.txt'), 'from the user\n');
  await until(async () => (await suite.world.sh(task, 'cat new.txt || true')) !== '');
  await decide((await suite.cards(task))[0], 'approve');
  expect(await ended()).toBe('idle');
  expect(outline(await calls())).toEqual(['write_file superseded']);
  expect(await suite.changes(task)).toEqual([]);
});

test('rejecting one of two cards leaves the other to be decided', async () => {
  const { task, post, waitForCards, decide, ended, session } = await openTask('ask');
  await post('Both', { together: [{ run: 'touch x' }, { run: 'touch y' }] });
  const cards = await waitForCards(2);
  await decide(cards[0], 'reject', { reason: 'Not that one.' });
  expect(await suite.settled(task)).toBe('waiting');
  await decide(cards[1], 'approve');
  expect(await ended()).toBe('idle');
  expect(await suite.changes(task)).toEqual(['added notes/y']);
  expect((await session()).prompts[1].text).toContain('Not that one.');
});

test('a slash command that was sent meanwhile waits until the agent has had the reason for a rejection', async () => {
  const { task, send, decide, ended, session } = await openTask('ask');
  await send('Go', { run: 'touch x' });
  await suite.world.call('task/send', { task, prompt: '/compact' });
  await decide((await suite.cards(task))[0], 'reject', { reason: 'Call it y.' });
  expect(await ended()).toBe('idle');
  expect((await session()).prompts).toMatchObject([
    {},
    { text: expect.stringContaining('Call it y.') },
    { text: '/compact' },
  ]);
});

test('the work of a call is listed while the turn goes on', async () => {
  const { task, send } = await openTask('ask');
  expect(await send('Go', { run: 'touch x', unasked: true }, { run: 'touch y' })).toBe('waiting');
  expect((await suite.world.call('changes/list', { task })).changes).toMatchObject([{ name: 'notes/x' }]);
});

test('a call that does not wait for its answer loses its card, and is shown as unasked', async () => {
  const { task, post, waitForCards, calls } = await openTask('ask');
  await post('Go', { run: 'until [ -e /tmp/go ]; do sleep 0.05; done', impatient: true }, { hang: true });
  await waitForCards(1);
  await suite.world.sh(task, 'touch /tmp/go');
  await waitForCards(0);
  expect(await calls()).toMatchObject([{ state: 'cancelled' }, { state: 'done', verdict: { source: 'unasked' } }]);
});

test('at its own limit on steps the turn is paused, and nothing is applied unasked', async () => {
  const { task, folder, send, ended } = await openTask('auto');
  expect(await send('Go', { write: { 'b.txt': 'b' } }, { end: 'max_turn_requests' })).toBe('paused');
  expect(filesIn(folder)).not.toHaveProperty(['b.txt']);
  await suite.world.call('task/continue', { task });
  expect(await ended()).toBe('idle');
  expect(filesIn(folder)).toHaveProperty(['b.txt']);
});

test('Stop ends its command, keeps its changes, and the session goes on. A follow-up is sent after the prompt', async () => {
  const { task, post, send, ended, calls, session, read } = await openTask('sandbox');
  await post('Long', { run: 'touch begun; echo waiting; exec sleep 600' });
  await suite.output(task, 'waiting');
  const { id } = await session();
  await suite.world.cli('stop', task);
  expect(await calls()).toMatchObject([{ state: 'stopped', output: expect.stringContaining('waiting') }]);
  expect(await suite.world.sh(task, 'cat /proc/*/comm')).not.toMatch(/^sleep$/m);
  expect(await suite.changes(task)).toEqual(['added notes/begun']);

  await post('Wait', { run: 'echo open; until [ -e /tmp/go ]; do sleep 0.05; done' });
  await suite.output(task, 'open');
  await post('And then', { say: 'Followed.' });
  await suite.world.sh(task, 'touch /tmp/go');
  expect(await ended()).toBe('idle');
  expect((await read()).messages.at(-1).text).toBe('Followed.');
  expect(await session()).toMatchObject({
    id,
    prompts: [{}, { text: expect.stringContaining('The user stopped the turn') }, {}],
  });
  await suite.world.call('task/send', { task, prompt: '/compact now' });
  await ended();
  expect((await session()).prompts.at(-1).text).toBe('/compact now');
  expect(await send('Last')).toBe('idle');
});

test('attachments are in the sandbox, and a picture is in the prompt', async () => {
  const { task, session } = await openTask('sandbox');
  const png = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
  const files = suite.folder('attached', { 'list.txt': 'milk\n', 'dot.png': Buffer.from(png, 'base64') });
  const prompt = withSteps('Look', { run: 'cp ~/attachments/list.txt .' });
  await suite.world.cli('send', task, '--attach', join(files, 'list.txt'), '--attach', join(files, 'dot.png'), prompt);
  await suite.settled(task);
  expect((await session()).prompts[0].text).toMatch(/attachments\/list\.txt[\s\S]*<image\/png>/);
  expect(await suite.changes(task)).toEqual(['added notes/list.txt']);
});

test('a card outlasts a crash, and its approval is used once, in the same session', async () => {
  const { task, send, decide, ended, calls, session, read } = await openTask('ask');
  await send('First', { say: 'Noted.' });
  await send('Second', { run: 'echo once >> log' });
  const { id } = await session();
  await suite.world.crash();
  await decide((await suite.cards(task))[0], 'approve');
  expect(await ended()).toBe('idle');
  expect(await calls()).toMatchObject([{ state: 'done', decidedBy: 'cli' }]);
  expect(await suite.world.sh(task, 'cat log')).toBe('once\n');
  const after = await session();
  expect(after.id).toBe(id);
  expect(after.prompts[2].text).not.toContain('Noted.');
  // A session that was cut off may have lost the user's instructions too.
  expect(after.prompts[2].text).toContain('You work for the user');
  expect(JSON.stringify((await read()).messages)).not.toContain('Replayed.');

  await send('Third', { run: 'touch never' });
  await suite.world.cli('engine', 'stop');
  await decide((await suite.cards(task))[0], 'reject', { reason: 'Leave it.' });
  expect(await ended()).toBe('idle');
  expect((await session()).prompts.at(-1).text).toMatch(/touch never.*rejected.*Their reason: Leave it\./);
});

test('a card outlasts the sleep of its sandbox, which waits for the calls that run', async () => {
  await using sleepy = await startSuite({ GUESTHOUSE_IDLE_SECONDS: '1' });
  const flags = await addTestAgent(sleepy.world);
  const { task, post, waitForCards, decide, ended, calls, read } = await openTask('ask', { on: sleepy, flags });
  const watcher = await sleepy.world.connect();
  await sleepy.world.call('rule/add', { effect: 'allow', kind: 'command', pattern: 'sleep', scope: 'task', task });
  await post('Go', { together: [{ run: 'sleep 2' }, { run: 'touch x' }] });
  await waitForCards(1);
  await until(async () => (await read()).task.sandbox.state === 'off');
  expect((await read()).task.state).toBe('waiting');
  expect(outline(await calls())).toEqual(['bash done', 'bash pending']);
  await decide((await sleepy.cards(task))[0], 'approve');
  expect(await ended()).toBe('idle');
  expect((await calls())[1]).toMatchObject({ state: 'done', decidedBy: 'cli' });
  expect(await sleepy.changes(task)).toEqual(['added notes/x']);
  watcher.close();
});

test('after a rewind it has a new session, which is told only what was kept. A fork goes on by itself', async () => {
  const { task, folder, send, session } = await openTask('sandbox');
  await send('Kept request', { say: 'Kept reply.' });
  await send('Regretted request', { write: { 'b.txt': 'b' } });
  const before = await session();
  const fork = bindTask(suite, (await suite.world.cli('fork', task)).task, folder);

  await suite.world.cli('rewind', task, '1');
  await send('New request');
  const { id, prompts } = await session();
  expect(id).not.toBe(before.id);
  expect(prompts).toEqual([
    { pid: expect.any(Number), text: expect.stringMatching(/Kept request[\s\S]*You: Kept reply\.[\s\S]*New request/) },
  ]);
  expect(prompts[0].text).not.toMatch(/Regretted|b\.txt/);
  expect(await suite.changes(task)).toEqual([]);

  await fork.send('In the fork');
  expect(await fork.session()).toMatchObject({
    id: before.id,
    prompts: [{}, {}, { text: expect.not.stringContaining('<recap>') }],
  });
});

test('an agent that cannot load its session is told the conversation in a new one', async () => {
  const { task, send, session, read } = await openTask('sandbox');
  await send('Remember the word quince', { say: 'I will.' });
  await suite.world.cli('stop', task);
  await suite.world.sh(task, 'rm -r ~/.test-agent');
  expect(await send('Which word?')).toBe('idle');
  expect((await session()).prompts).toMatchObject([{ text: expect.stringMatching(/quince[\s\S]*Which word\?/) }]);
  expect((await read()).messages.at(-1).text).toContain('could not load its earlier session');
});

test('added instructions join the session, and text that the user takes out ends it', async () => {
  const { send, session } = await openTask('sandbox');
  await send('First', { say: 'Yes.' });
  await suite.world.call('memory/save', { text: 'The door code is 4711.' });
  await send('Second');
  expect((await session()).prompts).toMatchObject([{}, { text: expect.stringContaining('4711') }]);
  await suite.world.call('memory/save', { text: 'Be brief.' });
  await send('Third');
  const { prompts } = await session();
  expect(prompts).toMatchObject([{ text: expect.stringMatching(/Be brief\.[\s\S]*First[\s\S]*Third/) }]);
  expect(prompts[0].text).not.toContain('4711');
});

test('a host that the agent needs in order to start is a card, and the request still arrives whole', async () => {
  const start = 'curl -s http://agent.test/ >/dev/null; exec node /work/agent-program/agent.mjs';
  await suite.world.call('agent/add', { name: 'tester', command: ['sh', '-c', start], replace: true });
  const { task, send, decide, ended, read } = await openTask('sandbox');
  expect(await send('Go', { say: 'Started.' })).toBe('waiting');
  await decide((await suite.cards(task, 'network'))[0], 'reject');
  expect(await ended()).toBe('idle');
  expect((await read()).messages.at(-1).text).toBe('Started.');
});

test('its turn waits at the card of a host that it missed, with nothing applied, and it is told the answer', async () => {
  const { task, folder, send, decide, ended, read, session } = await openTask('sandbox');
  await send('Go', { run: 'echo empty > rates.txt; curl -s -m 1 http://rates.test/' }, { say: 'No rates.' });
  await until(async () => (await read()).messages.at(-1).text === 'No rates.');
  expect(await suite.settled(task)).toBe('waiting');
  expect(filesIn(folder)).not.toHaveProperty(['rates.txt']);
  await decide((await suite.cards(task, 'network'))[0], 'approve');
  expect(await ended()).toBe('idle');
  expect((await session()).prompts.at(-1).text).toContain('The user has now allowed rates.test:80.');
});

const badUpdate = {
  jsonrpc: '2.0',
  method: 'session/update',
  params: { sessionId: 's', update: { sessionUpdate: 'plan' } },
};

test('an agent that crashes or sends nonsense fails the turn with the cause, and its changes stay', async () => {
  const { task, send, error } = await openTask('auto');
  const causes = [
    [{ crash: 'Out of cheese.' }, /tester ended with exit status 3[\s\S]*Out of cheese\./],
    [{ print: 'Welcome!' }, /no ACP message: "Welcome!"/],
    [{ print: JSON.stringify(badUpdate) }, /session\/update that breaks the protocol \(entries: /],
    [{ print: 'x', times: 17_000_000 }, /a message of over 16/],
    [{ fail: 'No such thing' }, /answered session\/prompt with an error: No such thing/],
  ];
  for (const [index, [step, cause]] of causes.entries()) {
    expect(await send('Work', { write: { [`${index}.txt`]: 'x' } }, step)).toBe('failed');
    expect(await error()).toEqual({ code: 'agent_failed', message: expect.stringMatching(cause) });
    expect(await suite.changes(task)).toHaveLength(index + 1);
  }
  expect(await suite.cards(task, 'apply')).toHaveLength(1);
  await send('Sign in', { fail: 'Authentication required', code: -32000 });
  expect((await error()).code).toBe('agent_sign_in_needed');
  expect(await send('Again', { say: 'Back.' })).toBe('idle');
});

test('an agent that hangs is ended, and the turn fails', async () => {
  await using impatient = await startSuite({ GUESTHOUSE_AGENT_SILENCE_SECONDS: '2' });
  const { send, error } = await openTask('sandbox', { on: impatient, flags: await addTestAgent(impatient.world) });
  expect(await send('Work', { hang: true })).toBe('failed');
  expect((await error()).message).toContain('tester sent nothing for 2 seconds, and was ended');
});

test('a missing program and a removed agent are named', async () => {
  await suite.world.call('agent/add', { name: 'Absent', command: ['no-such-program'] });
  const { send, error } = await openTask('sandbox', { flags: ['--agent', 'absent'] });
  await send('Go');
  expect((await error()).message).toMatch(
    /absent ended: its program was not found in the sandbox[\s\S]*no-such-program/,
  );
  await suite.world.call('agent/remove', { name: 'absent' });
  await send('Go');
  expect((await error()).message).toContain('There is no agent "absent"');
});

test('what the gate could not enforce for such a task is refused', async () => {
  const { task } = await openTask('sandbox');
  await expect(suite.world.call('task/configure', { task, planning: true })).rejects.toThrow('Plan first could not');
  await expect(suite.world.call('task/isolate', { task, isolation: 'none', yes: true })).rejects.toThrow('full access');
  const create = (params) => suite.world.call('task/create', { folders: [], ...params });
  await expect(create({ agent: 'tester', isolation: 'none' })).rejects.toThrow('full access');
  await expect(create({ agent: 'Claude', isolation: 'fence' })).rejects.toThrow('only in a virtual machine');
});
