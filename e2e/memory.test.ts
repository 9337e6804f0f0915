import { existsSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect, test } from 'vitest';
import { bash, call, getMessageText } from './support/model.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';
import { CLI } from './support/world.ts';

const suite = openSuite();

const SUMMARY_PROMPT = 'Write the hand-over notes';
const textOf = (request) => request.messages.map(getMessageText).join('\n');
const lastRequest = () => textOf(suite.model.requests.at(-1));
const readTask = (task) => suite.world.call('task/read', { task });

/** A request for a summary quotes earlier prompts, whose scripts must not answer it. */
function expectSummaryNext() {
  suite.model.reset();
  suite.model.script(SUMMARY_PROMPT, 'A tale was told.');
}

/** A model's step that waits until the test lets it answer. */
function holdStep(answer) {
  const [reached, released] = [Promise.withResolvers(), Promise.withResolvers()];
  const step = () => {
    reached.resolve();
    return released.promise;
  };
  return { step, reached: reached.promise, release: () => released.resolve(answer) };
}

test('instructions, commands and notes reach the agent, and a note waits without holding up an automatic run', async () => {
  const { world, model } = suite;
  const folder = suite.folder('shop', { '.claude/commands/build.md': 'Build the $1 edition.' });
  await world.cli('instructions', 'set', 'Answer in Welsh.');
  await world.cli('prompts', 'add', 'greet', 'Greet $ARGUMENTS warmly.');
  expect((await world.cli('commands', '--folder', folder)).slice(0, 2)).toMatchObject([
    { name: 'greet' },
    { name: 'build' },
  ]);
  const note = call('edit_notes', { new_text: 'Use pnpm.\u202e' });
  model.script('Build the winter edition.', [note, call('delegate', { prompt: 'Do the part' })], bash('touch made'));
  const run = await world.start([
    'run',
    ...MODEL,
    ...FENCE,
    '--mode',
    'auto',
    '--folder',
    folder,
    '/build winter',
    '--json',
  ]).done;
  const { task, outcome } = JSON.parse(run.stdout);
  expect([run.status, outcome, existsSync(join(folder, 'made'))]).toEqual([0, 'complete', true]);
  expect(run.stderr).toContain("A change to the project's notes waits");
  expect(model.requests.map((request) => textOf(request).includes('Answer in Welsh.'))).toEqual([
    true,
    true,
    true,
    true,
  ]);
  expect((await world.cli('show', task)).messages[0]).toMatchObject({
    text: '/build winter',
    expansion: 'Build the winter edition.',
  });

  await world.crash();
  expect((await world.start(['approvals']).done).stdout).toContain('| +Use pnpm.⟨U+202E⟩');
  expect((await world.cli('notes', task)).text).toBe('');
  await world.cli('approve', (await suite.cards(task, 'notes'))[0].id);

  // The editor is overtaken by another edit, so its text is kept in a file instead.
  const EDITOR = `"${process.execPath}" "${CLI}" notes set ${task} Overtaken; echo Mine >`;
  const edit = await world.start(['notes', 'edit', task], { env: { EDITOR, VISUAL: '' } }).done;
  const kept = /Your text is in (.*)\.$/m.exec(edit.stderr)[1];
  expect([edit.status, readFileSync(kept, 'utf8')]).toEqual([3, 'Mine\n']);
  rmSync(dirname(kept), { recursive: true });
  await world.cli('notes', 'restore', task, '1');
  expect(await world.cli('notes', 'history', task)).toMatchObject([
    { version: 3 },
    { text: 'Overtaken' },
    { proposedIn: '/build winter' },
  ]);

  await world.call('folder/add', { task, path: suite.folder('more') });
  await world.cli('send', task, '/greet Ann');
  expect(lastRequest()).toMatch(/<project-notes>\nUse pnpm.*Greet Ann warmly\./s);
  await world.cli('send', task, '/tmp is full');
  expect(getMessageText(model.requests.at(-1).messages.at(-1))).toMatch(/^\/tmp is full/);
});

test('restoring a backup keeps the instructions, notes and prompts that were written since, and Plan first', async () => {
  const { world } = suite;
  const task = await suite.newTask(...FENCE, '--folder', suite.folder('old'));
  await world.cli('notes', 'set', task, 'A wrong note');
  await world.cli('prompts', 'add', 'total', 'Add it up.');
  const backup = join(world.base, 'backup.db');
  {
    using database = new DatabaseSync(join(world.home, 'guesthouse.db'), { readOnly: true });
    database.prepare('VACUUM INTO ?').run(backup);
  }
  const later = suite.folder('later');
  await world.call('memory/save', { project: await suite.newTask(...FENCE, '--folder', later), text: 'A later note' });
  await world.call('memory/save', { project: task, text: '' });
  await world.call('memory/save', { text: 'Be brief.' });
  await world.call('prompt/save', { name: 'total', text: 'Add it up twice.', overwrite: true });
  await world.call('task/configure', { task, planning: true });

  await world.cli('database', 'restore', backup);
  expect((await world.cli('instructions')).text).toBe('Be brief.');
  expect(await world.cli('notes', 'history', task)).toMatchObject([
    { version: 2, text: '' },
    { version: 1, text: 'A wrong note' },
  ]);
  expect((await world.cli('notes', await suite.newTask(...FENCE, '--folder', later))).text).toBe('A later note');
  expect((await world.cli('prompts', 'show', 'total')).text).toBe('Add it up twice.');
  expect((await world.cli('plan', 'show', task)).planning).toBe(true);
  await world.cli('database', 'dismiss');
});

test('/compact starts no sandbox, can be stopped, cut off and rewound, and waits its turn in a turn or a pause', async () => {
  const { world, model } = suite;
  const task = await suite.newTask(...FENCE, '--folder', suite.folder('farm'));
  const send = (prompt) => world.call('task/send', { task, prompt });
  expect(await world.attempt('send', task, '/compact')).toMatchObject({ status: 2 });
  await suite.turn(task, 'Tell a tale', `Long tale. ${'And on. '.repeat(400)}`);
  const before = (await readTask(task)).task.usage.context.used;

  for (const [interrupt, outcome] of [
    [() => world.cli('stop', task), 'stopped'],
    [() => world.crash(), 'interrupted'],
  ]) {
    const held = holdStep('Too late.');
    model.script(SUMMARY_PROMPT, held.step);
    await send('/compact');
    await held.reached;
    await interrupt();
    held.release();
    expect((await world.cli('wait', task)).outcome).toBe(outcome);
  }
  expectSummaryNext();
  expect((await world.start(['send', task, '/compact keep the names']).done).stdout).toBe('A tale was told.\n');
  expect(lastRequest()).toMatch(/Long tale.*keep the names$/s);
  const compacted = (await readTask(task)).task;
  expect([compacted.state, compacted.sandbox.state]).toEqual(['idle', 'off']);
  expect(compacted.usage.context.used).toBeLessThan(before - 500);

  await world.call('checkpoint/rewind', { task, number: 3 });
  expect((await readTask(task)).task.usage.context.used).toBe(before);
  const held = holdStep('Second tale.');
  model.script('Another', held.step);
  await send('Another');
  await held.reached;
  expect(lastRequest()).toContain('Long tale');
  expect(lastRequest()).not.toContain('/compact');
  expectSummaryNext();
  await send('/compact');
  held.release();
  expect((await world.call('task/wait', { task, until: 'ended' })).reply).toBe('A tale was told.');
  expect([model.requests.length, lastRequest()]).toEqual([1, expect.stringContaining('Second tale.')]);

  await world.call('model/limit', { task, steps: 2 });
  expect(await suite.begin(task, 'Work', bash('echo first'), bash('echo second'))).toBe('paused');
  expect(lastRequest()).not.toContain('Long tale');
  expect((await send('/compact')).state).toBe('paused');
  expectSummaryNext();
  await world.cli('continue', task);
  expect(model.requests.at(-1).messages.slice(1).map(getMessageText)).toEqual([
    expect.stringContaining('A tale was told.'),
    '',
    expect.stringContaining('second'),
  ]);
});
