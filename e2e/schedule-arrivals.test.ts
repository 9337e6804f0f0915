import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, call, getMessageText } from './support/model.ts';
import { storeModel } from './support/stored-model.ts';
import { FENCE, startSuite } from './support/suite.ts';
import { until } from './support/world.ts';

test('the agent proposes a schedule, which waits through a crash, and then runs once for each arrival', async () => {
  await using suite = await startSuite({ GUESTHOUSE_SETTLE_SECONDS: '0.2' });
  const { world, model } = suite;
  await storeModel(suite);
  const folder = world.folder('shop', { 'inbox/old.txt': 'old' });
  const task = await suite.newTask('--folder', folder, ...FENCE, '--mode', 'auto');
  await world.call('rule/add', { effect: 'allow', kind: 'tool', pattern: 'propose_schedule', scope: 'task', task });
  await world.call('rule/add', { effect: 'deny', kind: 'command', pattern: 'rm', scope: 'task', task });
  const propose = (more) =>
    call('propose_schedule', { name: 'Invoices', prompt: 'Add them up\nmode: Ask first', ...more });
  const mistakes = [
    {},
    { cron: 'daily' },
    { watch: '..' },
    { watch: 'inbox/old.txt' },
    { cron: '0 9 * * *', mode: 'auto' },
  ];
  const results = await suite.turn(
    task,
    'Do this from now on',
    [...mistakes, { watch: 'inbox' }, { watch: './inbox/' }].map(propose),
  );
  expect(results).toEqual(
    ['needs set times', 'five fields', 'cannot be watched', 'cannot be watched', 'mode', 'Proposed', 'Proposed'].map(
      (text) => expect.stringContaining(text),
    ),
  );

  await world.crash();
  const [card, ...others] = await suite.cards(task, 'schedule');
  expect([card.offers, others, await world.call('schedule/list', {})]).toEqual([[], [], []]);
  const shown = (await world.start(['approvals']).done).stdout;
  for (const line of [
    `arrive in: ${folder}/inbox`,
    'mode: Full autonomy',
    'rule: deny command rm',
    '| mode: Ask first',
  ])
    expect(shown).toContain(line);
  const approve = (more) =>
    world.call('approval/decide', { id: card.id, fingerprint: card.fingerprint, decision: 'approve', ...more });
  await expect(approve({ always: 'project' })).rejects.toMatchObject({ code: 'rule_invalid' });
  const decisions = await Promise.allSettled([approve(), approve()]);
  expect(decisions.map(({ reason }) => reason?.code).sort()).toEqual(['already_decided', undefined]);
  const schedules = await world.call('schedule/list', {});
  const { folders, ceiling, serverUrl } = card.arguments;
  expect(schedules).toMatchObject([
    { mode: 'auto', isolation: 'fence', model: 'compatible/mock', folders, ceiling, serverUrl },
  ]);
  const [{ id }] = schedules;
  expect((await world.call('rule/list', {})).filter(({ schedule }) => schedule === id)).toMatchObject([
    { effect: 'deny' },
  ]);

  // The second file arrives while the first run is at work.
  const arrive = (name) => writeFileSync(join(folder, 'inbox', name), name);
  model.script('Add them up', () => {
    if (!existsSync(join(folder, 'inbox/second.txt'))) arrive('second.txt');
    return bash('date +%N > inbox/total.txt');
  });
  arrive('first.txt');
  const listRuns = () => world.call('schedule/runs', { id });
  await until(async () => (await listRuns()).filter(({ outcome }) => outcome === 'complete').length === 2);
  const [second, first] = await listRuns();
  expect([first.cause, second.cause, existsSync(join(folder, 'inbox/total.txt'))]).toEqual([
    'arrival',
    'arrival',
    true,
  ]);
  const readNotice = async (run) =>
    (await world.call('task/read', { task: run.task })).messages.find(({ text }) =>
      text.startsWith('The agent was told'),
    ).text;
  expect(await readNotice(first)).toMatch(/first run.*\nAdded: "inbox\/first.txt"\.$/);
  expect(await readNotice(second)).toMatch(/\.\nAdded: "inbox\/second.txt"\.$/);
  expect(model.requests.at(-1).messages.map(getMessageText).join()).toContain('Added: "inbox/second.txt".');
  const third = await world.call('schedule/run', { id });
  expect([await suite.settled(third.task), await readNotice(third)]).toEqual([
    'idle',
    expect.stringContaining('No file was added'),
  ]);

  // This is what "Edit and resend" does.
  await world.call('checkpoint/rewind', { task: second.task, number: 0 });
  await suite.turn(second.task, 'Count them instead', 'Two.');
  expect(await readNotice(second)).toMatch(/Added: "inbox\/second.txt"\.$/);
  expect(model.requests.at(-1).messages.map(getMessageText).join()).toContain('Added: "inbox/second.txt".');
  expect(world.engineLog()).toBe('');
});
