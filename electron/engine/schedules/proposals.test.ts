import { mkdirSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { MAIN_AGENT } from '../../protocol/task.ts';
import { setTurnLimits } from '../agent/loop/limits.ts';
import { NEVER_ABORTED } from '../base/abort.ts';
import { makeTestFolder } from '../sandbox/testing/local.ts';
import { listSchedules } from '../store/tables/schedules.ts';
import { createScheduleTool, decideScheduleProposal } from './proposals.ts';
import { CALLER, openEngine, SERVER } from './testing/engine.ts';

async function openTask() {
  vi.stubEnv('GUESTHOUSE_KEYCHAIN', 'off');
  onTestFinished(() => void vi.unstubAllEnvs());
  const { engine, db } = await openEngine();
  const folder = makeTestFolder();
  const { id: task } = await engine.tasks.create(
    { folders: [{ path: folder, readOnly: true }], isolation: 'fence' },
    CALLER,
  );
  const action = { task, agent: MAIN_AGENT, agentName: 'main' };
  return {
    ...{ engine, db, folder, task },
    async propose(more = {}) {
      const request = { name: 'Report', prompt: 'Report', cron: '0 9 * * *', ...more };
      await createScheduleTool(() => engine).answer(request, { action, signal: NEVER_ABORTED });
      return engine.gate.actions.listOpen(task).at(-1);
    },
    decide: ({ id, fingerprint }, decision, reason = undefined) =>
      decideScheduleProposal(engine, { id, fingerprint, decision, reason }, 'cli'),
  };
}

test('an approval saves what the card showed, whatever the task and the default server have become', async () => {
  const { engine, db, folder, task, propose, decide } = await openTask();
  const card = await propose();
  engine.gate.changePolicy(() => db.run("UPDATE tasks SET mode = 'auto' WHERE id = ?", task));
  await engine.models.save({ provider: 'anthropic', url: 'http://127.0.0.1:9/other', name: 'other', key: 'key' }, {});
  await expect(decide({ ...card, fingerprint: 'another' }, 'approve')).rejects.toMatchObject({
    code: 'fingerprint_mismatch',
  });
  expect(listSchedules(db)).toEqual([]);
  expect((await decide(card, 'approve')).state).toBe('done');
  expect(listSchedules(db).map(({ settings }) => settings)).toMatchObject([
    {
      mode: 'sandbox',
      folders: [{ path: folder, readOnly: true }],
      model: 'compatible/mock',
      destination: { url: SERVER.url },
    },
  ]);
});

test('a card that is no longer true saves nothing, and the agent hears why it was rejected', async () => {
  const { engine, db, folder, task, propose, decide } = await openTask();
  for (const name of ['inbox', 'other']) mkdirSync(join(folder, name));
  setTurnLimits(db, null, { tokens: 1000 });
  const lower = await propose();
  setTurnLimits(db, null, { tokens: 2000 });
  const watching = await propose({ watch: 'inbox' });
  renameSync(join(folder, 'inbox'), join(folder, 'old'));
  symlinkSync('other', join(folder, 'inbox'));
  for (const card of [lower, watching]) await expect(decide(card, 'approve')).rejects.toThrow('Not saved');
  await decide(lower, 'reject', 'Too often');
  expect(listSchedules(db)).toEqual([]);
  expect(engine.chat.thread(task, MAIN_AGENT).at(-1).content).toMatch(/rejected the schedule "Report".*Too often/);
});

test('a link or a withheld folder cannot be watched, and only three proposals wait', async () => {
  const { folder, propose } = await openTask();
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(makeTestFolder(), join(folder, 'link'));
  for (const watch of ['link', 'node_modules', 'missing'])
    await expect(propose({ watch })).rejects.toThrow(`"${watch}" cannot be watched`);
  for (const name of ['a', 'b', 'c', 'c']) await propose({ name });
  await expect(propose({ name: 'd' })).rejects.toThrow('already wait');
});
