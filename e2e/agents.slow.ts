// Runs the four vendors' real programs in a real VM, against the mock provider. To run one of them:
//   npm run test:slow -- agents -t codex
import { expect, test } from 'vitest';
import { VENDOR_AGENT_NAMES } from '../electron/protocol/agents.ts';
import { KEY } from './support/model.ts';
import { startSuite } from './support/suite.ts';
import { GUIDE, scriptVendorModel, USAGE, VENDORS } from './support/vendor-agents.ts';
import { filesIn, git, HOST_REGISTRIES, until } from './support/world.ts';

const NOTES = '/work/project/notes.txt';
const WRITABLE_FOLDERS = '/home /root /work /tmp /var /etc /run /dev/shm';

/** Gives a task of one agent, in the mode that asks, with the means to drive it. */
async function openTask(suite, name) {
  const { world } = suite;
  const { model, tools, files } = VENDORS[name];
  const project = world.folder('project', { ...files, 'notes.txt': 'one\ntwo\nthree\n' });
  git(project, 'init', '-q');
  git(project, 'add', '.');
  git(project, 'commit', '-qm', 'Start');
  const second = world.folder('second', { 'other.txt': 'other\n' });
  const flags = ['--agent', name, '--model', model, '--mode', 'ask', '--folder', project, '--folder', second];
  const { task } = await world.cli('new', ...flags);
  const script = scriptVendorModel(suite.model);
  const read = () => world.call('task/read', { task });
  async function waitFor(expected) {
    if ((await suite.settled(task)) === expected) return;
    const {
      task: { state, error },
      messages,
      actions,
    } = await read();
    const latest = { error, messages: messages.slice(-2), actions: actions.slice(-2) };
    throw new Error(`The task is ${state}, and not ${expected}: ${JSON.stringify(latest)}`);
  }
  return {
    ...{ suite, task, tools, script, project, second, read, waitFor },
    cli: world.cli,
    sh: (command) => world.sh(task, command),
    async send(prompt, ...answers) {
      script.queue = answers;
      await world.call('task/send', { task, prompt, attachments: [] });
    },
    /** Waits until the turn needs a decision, and gives the only card of a call. */
    async nextCard() {
      await waitFor('waiting');
      const cards = (await world.cli('approvals', task)).filter(({ kind }) => kind !== 'apply');
      expect(cards).toHaveLength(1);
      return cards[0];
    },
  };
}

/**
 * Lists the files, and the processes' environments and command lines, that hold a text. The text travels in hex, so the
 * search does not find itself. The image and the agent's program are read-only, and are left out.
 */
async function search({ sh }, text) {
  const pattern = Buffer.from(text).toString('hex').replace(/../g, '\\x$&');
  const places = `${WRITABLE_FOLDERS} /proc/[0-9]*/environ /proc/[0-9]*/cmdline`;
  const found = await sh(`sudo rg -uuu -l --no-messages '${pattern}' ${places} || true`);
  return found.split('\n').filter(Boolean);
}

async function greet({ send, waitFor, script, read }) {
  await send('Say hello.', 'Hello from the model.');
  await waitFor('idle');
  expect((await read()).messages.findLast(({ role }) => role === 'assistant').text).toContain('Hello from the model.');
  expect(script.lastText()).toContain(GUIDE);
}

async function editFiles({ suite, task, tools, send, nextCard, waitFor, cli, project, second }) {
  const reading = tools.read ? [tools.read(NOTES)] : [];
  await send(
    'Edit the notes.',
    ...reading,
    tools.edit(NOTES, 'two', 'four'),
    tools.write('/work/second/new.txt', 'new\n'),
  );
  const edit = await nextCard();
  expect(edit).toMatchObject({ tool: 'edit_file', preview: '@@ -1,3 +1,3 @@\n one\n-two\n+four\n three\n' });
  expect(await suite.changes(task)).toEqual([]);
  await cli('approve', edit.id);
  const write = await nextCard();
  expect(write).toMatchObject({ tool: 'write_file', arguments: { path: '/work/second/new.txt', content: 'new\n' } });
  await cli('approve', write.id);
  await waitFor('idle');
  const actions = (await suite.actions(task)).filter(({ kind }) => kind === 'tool');
  expect(actions.map(({ tool, state, verdict }) => [tool, state, verdict.source === 'unasked'])).toEqual(
    [...reading.map(() => 'read_file'), 'edit_file', 'write_file'].map((tool) => [tool, 'done', false]),
  );

  expect(await suite.changes(task)).toEqual(['modified project/notes.txt', 'added second/new.txt']);
  expect(filesIn(project)['notes.txt']).toBe('one\ntwo\nthree\n');
  await cli('apply', task);
  expect([filesIn(project)['notes.txt'], filesIn(second)['new.txt']]).toEqual(['one\nfour\nthree\n', 'new\n']);
}

/** With an agent's own sandbox on, sudo would fail. */
async function runCommand({ suite, task, tools, script, send, nextCard, waitFor, cli }) {
  const command = `echo "user $(sudo id -u)" 'is root!'`;
  await send('Run a command.', tools.run(command));
  const card = await nextCard();
  expect(card).toMatchObject({ tool: 'bash', arguments: { command } });
  await cli('approve', card.id);
  await waitFor('idle');
  expect(script.lastText('tool')).toContain('user 0 is root!');
  const action = (await suite.actions(task)).find(({ id }) => id === card.id);
  expect(action).toMatchObject({ state: 'done', output: expect.stringContaining('user 0 is root!') });
}

/** Of the four, only opencode offers an unknown model a tool for planning. */
async function plan({ suite, task, tools, send, waitFor }) {
  if (!tools.plan) return;
  await send('Make a plan.', tools.plan('Count the lines'));
  await waitFor('idle');
  const steps = [{ text: 'Count the lines' }];
  expect((await suite.actions(task)).at(-1)).toMatchObject({ tool: 'plan', arguments: { steps } });
}

async function refuse({ tools, script, send, nextCard, waitFor, cli, sh }) {
  await send('Change it again.', tools.edit(NOTES, 'four', 'five'));
  await cli('reject', (await nextCard()).id, '--reason', 'Four is my lucky number.');
  await waitFor('idle');
  expect(script.lastText('user')).toContain('Four is my lucky number.');
  expect(await sh(`cat ${NOTES}`)).toBe('one\nfour\nthree\n');
}

/** A recap is part of a user's message, so only the agent's own session has earlier replies and results in their roles. */
async function restart({ script, send, waitFor, cli }) {
  await cli('engine', 'stop');
  await send('Are you still there?');
  await waitFor('idle');
  expect(script.lastText('user')).toContain('Are you still there?');
  expect(script.lastText('assistant')).toContain('Hello from the model.');
  expect(script.lastText('tool')).toContain('user 0 is root!');
  expect(script.lastText('user')).not.toContain('Hello from the model.');
}

/** Claude Code refuses a long `sleep`, so Perl does the waiting. */
async function stop({ suite, task, tools, send, nextCard, waitFor, cli, sh, read }) {
  const isSleeping = async () => (await sh('pgrep -fx "perl -e sleep" || true')) !== '';
  await send('Wait a while.', tools.run('perl -e sleep'));
  const card = await nextCard();
  await cli('approve', card.id);
  await until(isSleeping);
  await cli('stop', task);
  await waitFor('idle');
  expect((await read()).task.outcome).toBe('stopped');
  expect((await suite.actions(task)).find(({ id }) => id === card.id).state).toBe('stopped');
  expect(await isSleeping()).toBe(false);
}

async function rewind(context) {
  const { task, script, send, waitFor, cli } = context;
  const secret = 'marzipan-lighthouse';
  const checkpoint = (await cli('checkpoints', task)).at(-1).number;
  await send(`The password is ${secret}.`, `I will remember ${secret}.`);
  await waitFor('idle');
  expect(await search(context, secret)).not.toEqual([]);

  await cli('rewind', task, String(checkpoint));
  const before = script.requests.length;
  await send('What do you remember?');
  await waitFor('idle');
  expect(script.lastText()).toContain('Edit the notes.');
  expect(JSON.stringify(script.requests.slice(before))).not.toContain(secret);
  expect(await search(context, secret)).toEqual([]);
}

/** The agent is still running. The mock accepts only the key, so each answer so far shows that the relay added it. */
async function searchForKey(context) {
  expect(await search(context, KEY)).toEqual([]);
  const decoy = 'decoy-key-77ab';
  await context.sh(
    `echo ${decoy} >~/.decoy; DECOY=${decoy} setsid sh -c 'sleep 600; : ${decoy}' </dev/null >/dev/null 2>&1 &`,
  );
  const kinds = (await search(context, decoy)).map((path) => path.split('/').at(-1));
  expect(new Set(kinds)).toEqual(new Set(['.decoy', 'environ', 'cmdline']));
}

async function checkTotals({ suite, task, script, read, sh, project }) {
  const { usage } = (await read()).task;
  // A request that is cancelled before its answer ends may be counted by estimate, or not at all.
  const answered = script.requests.length;
  expect(usage.requests).toBeGreaterThanOrEqual(answered - 2);
  expect(usage.input).toBeGreaterThanOrEqual((answered - 2) * USAGE.input);
  expect(usage.output).toBeGreaterThanOrEqual((answered - 2) * USAGE.output);
  expect(await suite.world.call('network/list', { task })).toEqual([]);
  expect((await suite.actions(task)).filter(({ kind }) => kind === 'network')).toEqual([]);
  expect(await suite.changes(task)).toEqual([]);
  expect(await sh('git -C /work/project status --porcelain --ignored')).toBe(' M notes.txt\n');
  expect(Object.keys(filesIn(project))).not.toContain('.git/opencode');
  expect(suite.world.engineLog()).toBe('');
}

const STEPS = [greet, editFiles, runCommand, plan, refuse, restart, stop, rewind, searchForKey, checkTotals];

test.for(VENDOR_AGENT_NAMES)('%s', async (name) => {
  await using suite = await startSuite(HOST_REGISTRIES);
  const context = await openTask(suite, name);
  for (const step of STEPS) {
    const began = Date.now();
    await step(context);
    console.log(`${name}: ${step.name} took ${Math.round((Date.now() - began) / 1000)} s`);
  }
});
