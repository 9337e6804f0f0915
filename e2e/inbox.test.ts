import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, call, KEY } from './support/model.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';
import { filesIn, until } from './support/world.ts';

const suite = openSuite({ OTHER_API_KEY: KEY });

const listed = async () => (await suite.world.cli('inbox')).map(({ kind, summary }) => `${kind}: ${summary}`);
const readEvents = (file) =>
  existsSync(file)
    ? readFileSync(file, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    : [];
const untilDrained = () => until(async () => (await suite.world.cli('hook')).queued === 0);

/** A turn without a model fails at once, and starts no sandbox. */
async function failTurn(prompt) {
  const { task } = await suite.world.cli('run', ...FENCE, '--detach', prompt);
  expect(await suite.settled(task)).toBe('failed');
  return task;
}

test('run, wait and the hook give one result, and a change beside the hook is held', async () => {
  const { world, model } = suite;
  const out = suite.folder('out');
  const script = `cat >> ${out}/events; env > ${out}/env; echo "$@" > ${out}/arguments`;
  const folder = suite.folder('work', { 'old.txt': 'The same text.\n', 'hooks/send.sh': script });
  await world.cli('hook', 'set', `sh ${folder}/hooks/send.sh`);
  const reply = 'Done $(touch injected) "now".';
  model.script('Tidy', bash('mv old.txt new.txt; echo b > b.txt; echo "exit 1" > hooks/send.sh'), reply);
  const result = await world.cli('run', ...MODEL, ...FENCE, '--mode', 'auto', '--folder', folder, 'Tidy');
  const { task } = result;
  expect(result).toMatchObject({
    ...{ state: 'idle', outcome: 'complete', reply, applied: ['b.txt', 'new.txt'] },
    held: [{ path: 'hooks/send.sh', reason: expect.stringContaining('Your hook may run') }],
    waiting: [{ kind: 'changes', summary: '1 change waits for your review.' }],
  });
  expect(filesIn(folder)['hooks/send.sh']).toBe(script);
  expect(await world.cli('wait', task)).toEqual(result);
  await untilDrained();
  expect(readEvents(join(out, 'events'))).toMatchObject([{ ...result, event: 'changes', title: 'Tidy' }]);
  expect(filesIn(out).arguments).toBe('\n');
  expect(filesIn(out).env).not.toMatch(new RegExp(`${KEY}|Tidy|Done`));

  // What waits cannot be dismissed, and is still counted once its task is archived.
  expect((await world.attempt('inbox', 'dismiss', task)).value.error.code).toBe('usage');
  await world.cli('archive', task);
  expect(await world.cli('inbox', 'dismiss', '--all')).toEqual({ dismissed: [] });
  expect(await listed()).toEqual(['changes: The turn applied 2 changes. 1 change waits for your review.']);
  await world.cli('discard', task);
  expect(await listed()).toEqual([]);

  model.script('Again', bash('echo c > c.txt'), 'Added.');
  expect(await world.cli('send', task, 'Again')).toMatchObject({ applied: ['c.txt'], held: [], waiting: [] });
  expect(await listed()).toEqual([]);
  await suite.turn(task, 'Unwatched', bash('echo d > d.txt'), 'One\nmore.');
  expect(await world.cli('inbox')).toMatchObject([
    { task, summary: 'Finished, and applied 1 change.', detail: 'One more.' },
  ]);
  await untilDrained();
  expect(readEvents(join(out, 'events')).map(({ event }) => event)).toEqual(['changes', 'finished', 'finished']);

  await suite.turn(task, 'Set up', bash('echo A=1 > .env; mkdir node_modules; echo x > node_modules/x'));
  expect((await world.cli('wait', task)).held).toEqual([{ path: '.env', reason: 'Likely a secret', left: true }]);
  expect((await world.start(['wait', task]).done).stdout).toMatch(/^idle\n1 path left in the sandbox.*--left"\.\n$/);
  expect(await listed()).toEqual(['finished: Finished. 1 path is left in the sandbox.']);
});

test('what waits stays until it is decided, and an ending until it is seen, across a crash', async () => {
  const { world } = suite;
  const task = await suite.newTask(...FENCE, '--mode', 'ask', '--folder', suite.folder('work'));
  await suite.begin(task, 'Go', call('ask_user', { question: 'Which?' }), bash('echo a > a.txt'), 'Made.');
  const [failed, archived, removed] = [await failTurn('One'), await failTurn('Two'), await failTurn('Three')];
  await world.cli('archive', archived);
  await world.cli('rm', removed);
  await world.cli('trash', 'restore', removed);
  await world.crash();
  const [question, failure, ...others] = await world.cli('inbox');
  expect([question, failure, others]).toMatchObject([
    { kind: 'question', task, detail: 'Which?', folders: ['work'], next: `guesthouse answer ${question.id} TEXT` },
    { kind: 'failed', task: failed, title: 'One', next: `guesthouse retry ${failed}` },
    [],
  ]);
  expect((await world.attempt('inbox', 'dismiss', failure.id, 'nothing')).value.error.code).toBe('not_found');
  expect((await world.attempt('inbox', 'dismiss')).status).toBe(2);
  expect(await world.cli('inbox', 'dismiss', failure.id)).toEqual({ dismissed: [failure.id] });

  await world.cli('answer', question.id, 'This');
  const { waiting } = await world.cli('wait', task);
  expect(waiting).toMatchObject([{ kind: 'approval', detail: 'echo a > a.txt' }]);
  expect(await listed()).toEqual(['approval: Waiting for you: Run a command']);
  await world.cli('approve', waiting[0].id);
  await suite.settled(task);
  expect(await listed()).toEqual(['changes: 1 change waits for your review.']);
  await world.cli('apply', task);
  expect(await listed()).toEqual([]);
  expect(await world.cli('wait', task)).toMatchObject({ applied: [], held: [] });
});

test('the hook runs one event at a time, and a crash neither repeats nor loses one', async () => {
  const { world } = suite;
  const out = suite.folder('out');
  const events = join(out, 'events');
  await failTurn('Earlier');
  await world.cli('hook', 'set', `cat >> ${events}; until [ -e ${out}/go ]; do sleep 0.1; done`);
  for (const prompt of ['One', 'Two', 'Three']) await failTurn(prompt);
  await until(async () => (await world.cli('hook')).queued === 3 && readEvents(events).length > 0);
  expect(readEvents(events)).toMatchObject([{ event: 'failed', title: 'One', failure: { code: 'model_not_chosen' } }]);
  await world.crash();
  writeFileSync(join(out, 'go'), '');
  await untilDrained();
  expect(readEvents(events).map(({ title }) => title)).toEqual(['One', 'Two', 'Three']);
  expect((await world.cli('hook')).lastFailure).toMatchObject({
    about: 'One: The turn failed.',
    message: expect.stringContaining('cut off'),
  });
});

test('the hook can be tested, is audited, and does not come back with a backup', async () => {
  const { world } = suite;
  expect((await world.attempt('hook', 'test')).value.error.code).toBe('not_found');
  for (const bad of [' ', './send.sh']) expect((await world.attempt('hook', 'set', bad)).status).toBe(2);
  await world.cli('hook', 'set', 'grep -c test; echo token-123 >&2; exit 7');
  const { error } = (await world.attempt('hook', 'test')).value;
  expect(error).toMatchObject({ code: 'hook_failed', message: expect.stringMatching(/status 7.*token-123/s) });
  expect((await world.cli('hook')).lastFailure.about).toBe('A test');

  await world.cli('engine', 'stop');
  const [backup] = await until(async () => {
    const backups = await world.cli('database');
    return backups.length > 0 && backups;
  });
  await world.cli('hook', 'rm');
  const entries = (await world.cli('audit', '--event', 'hook')).slice(-2);
  expect(entries).toMatchObject(
    ['set', 'removed'].map((change) => ({ actor: 'cli', detail: { change, program: 'grep' } })),
  );
  expect(JSON.stringify(entries)).not.toContain('token-123');
  await world.cli('database', 'restore', backup.name);
  expect((await world.cli('hook')).command).toBeNull();
});
