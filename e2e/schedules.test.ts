import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash } from './support/model.ts';
import { storeModel } from './support/stored-model.ts';
import { FENCE, MODEL, openSuite, startSuite } from './support/suite.ts';

const suite = openSuite();
/** No test lasts until then, so only "schedules run" starts a run. */
const RARELY = ['--cron', '0 0 29 2 *'];

test('a schedule takes the flags of a new task, and an edit keeps what it does not name', async () => {
  const { cli } = suite.world;
  await storeModel(suite);
  const [folder, reference] = [suite.folder('invoices'), suite.folder('prices')];
  const flags = [
    '--folder',
    folder,
    '--read-only',
    reference,
    '--mode',
    'edits',
    '--max-steps',
    '9',
    '--effort',
    'low',
  ];
  const { id } = await cli('schedules', 'add', ...RARELY, ...FENCE, ...flags, 'Summarise the new invoices');
  await cli('schedules', 'edit', id, '--name', 'Invoices', '--max-tokens', '1234');
  expect(await cli('schedules', 'pause', id)).toMatchObject({ id, pause: { by: 'user' } });
  expect(await cli('schedules')).toMatchObject([{ id, name: 'Invoices', cron: RARELY[1], obstacle: null }]);

  const { task } = await cli('schedules', 'run', id);
  expect(await cli('wait', task)).toMatchObject({ outcome: 'complete' });
  expect(await cli('show', task)).toMatchObject({
    ...{ title: 'Invoices', mode: 'edits', isolation: 'fence', model: 'compatible/mock', effort: { level: 'low' } },
    folders: [
      { path: folder, readOnly: false },
      { path: reference, readOnly: true },
    ],
    limits: { steps: 9, tokens: 1234 },
  });
  expect(await cli('schedules', 'resume', id)).toMatchObject({ pause: null });
  expect((await cli('schedules', 'show', id)).runs).toMatchObject([{ task, cause: 'user', outcome: 'complete' }]);

  await cli('schedules', 'rm', id);
  expect(await cli('schedules')).toEqual([]);
  expect(await suite.world.attempt('schedules', 'run', id)).toMatchObject({ value: { error: { code: 'not_found' } } });
  expect(await cli('tasks')).toMatchObject([{ task }]);
});

test('"always" on the card of a run can hold for the later runs of its schedule, and for no other task', async () => {
  const { cli } = suite.world;
  await storeModel(suite);
  const flags = [...FENCE, '--folder', suite.folder('notes'), '--mode', 'ask'];
  const { id } = await cli('schedules', 'add', ...RARELY, ...flags, 'Count');
  suite.model.script('Count', bash('seq 3'));
  const first = await cli('schedules', 'run', id);
  expect(await suite.settled(first.task)).toBe('waiting');
  await cli('approve', (await suite.cards(first.task))[0].id, '--always', '--scope', 'schedule');
  expect(await suite.settled(first.task)).toBe('idle');

  expect(await suite.settled((await cli('schedules', 'run', id)).task)).toBe('idle');
  expect(await suite.begin(await suite.newTask(...flags), 'Count', bash('seq 3'))).toBe('waiting');
});

test('a run waits at the card of a host, across a crash, and its log shows the rule that let it go on', async () => {
  const { cli } = suite.world;
  await storeModel(suite);
  const flags = [...FENCE, '--folder', suite.folder('rates')];
  const { id } = await cli('schedules', 'add', ...RARELY, ...flags, 'Fetch the rates');
  const bystander = await suite.newTask(...flags);
  suite.model.script('Fetch the rates', bash('curl -s http://rates.test'));
  suite.model.script('The user has now allowed rates.test:80', 'I may try again.');
  const { task } = await cli('schedules', 'run', id);
  expect(await suite.settled(task)).toBe('waiting');
  await suite.world.crash();
  expect([await suite.settled(task), suite.model.requests.length]).toEqual(['waiting', 1]);
  const [card] = await suite.cards(task, 'network');
  const [rule] = (await cli('approve', card.id, '--always', '--scope', 'schedule')).rules;
  expect(await cli('wait', task)).toMatchObject({ outcome: 'complete' });
  expect((await cli('show', task)).messages.at(-1).text).toBe('I may try again.');

  await cli('rules', 'revoke', rule.id);
  const changesIn = async (each) => (await cli('audit', each, '--event', 'rule')).map(({ detail }) => detail.change);
  expect([await changesIn(task), await changesIn(bystander)]).toEqual([['added', 'revoked'], []]);
});

test("a run never uses a terminal's variables, not even those that started the engine", async () => {
  await using own = await startSuite();
  const { world, model } = own;
  const { status, stdout, stderr } = await world.start(['schedules', 'add', ...RARELY, ...FENCE, ...MODEL, 'Report'])
    .done;
  expect([status, stderr]).toEqual([
    0,
    expect.stringContaining('It cannot run. No server is stored for compatible/mock'),
  ]);
  const { value } = await world.attempt('schedules', 'run', stdout.trim());
  expect([value.error.code, model.requests]).toEqual(['model_not_configured', []]);
});

test('a restored backup loses no schedule and no restriction of one, and pauses them all', async () => {
  await using own = await startSuite();
  const { cli } = own.world;
  const add = async (name) => (await cli('schedules', 'add', ...RARELY, ...FENCE, name)).id;
  const removed = await add('Removed since');
  await cli('engine', 'stop');
  const backup = join(own.world.base, 'backup.db');
  copyFileSync(join(own.world.home, 'guesthouse.db'), backup);
  await cli('schedules', 'rm', removed);
  const id = await add('Added since');
  await cli('rules', 'add', 'deny', 'command', 'rm', '--schedule', id);

  await cli('database', 'restore', backup);
  expect(await cli('schedules')).toMatchObject([removed, id].map((id) => ({ id, pause: { by: 'restore' } })));
  expect(await cli('rules')).toMatchObject([{ effect: 'deny', scope: 'schedule', schedule: id }]);
});
