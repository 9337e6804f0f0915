import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { getTaskUsage } from '../agent/history/usage.ts';
import { getEffort } from '../agent/llm/effort/setting.ts';
import { ModelServers } from '../agent/llm/model-servers.ts';
import { getTurnLimits } from '../agent/loop/limits.ts';
import { Database } from './database.ts';
import { MIGRATIONS } from './migrations.ts';
import { getTask } from './tables/tasks.ts';

test('a task and a model server of format 5 open whole, and what the task has cost is unknown', () => {
  const folder = mkdtempDisposableSync(join(tmpdir(), 'guesthouse-'));
  onTestFinished(folder.remove);
  const file = join(folder.path, 'state.db');
  const old = new Database(file, MIGRATIONS.slice(0, 5));
  old.run("INSERT INTO projects VALUES ('p', '[]')");
  old.run(
    "INSERT INTO tasks (id, project, title, mode, isolation, created_at) VALUES ('t', 'p', 'Old', 'auto', 'vm', 0)",
  );
  for (const turn of [0, 4, 4])
    old.run("INSERT INTO usage VALUES ('t', ?, 'main', NULL, 'openai/gpt-5', 900, 100, 20, 1, 0, 128000, 1)", turn);
  old.run("INSERT INTO turn_limits VALUES ('t', 7, 0)");
  old.run("INSERT INTO model_servers VALUES ('s', 'work', 'anthropic', 'https://llm.test/v1', 'anthropic/a', 1)");
  old.close();

  const db = new Database(file);
  onTestFinished(() => db.close());
  expect(getTask(db, 't')).toMatchObject({ title: 'Old', mode: 'auto', planning: false });
  expect(getTaskUsage(db, 't')).toMatchObject({
    ...{ requests: 3, input: 2700, cached: 300, output: 60 },
    ...{ cost: { usd: null, unpriced: 3 }, turnCost: { usd: null, unpriced: 2 } },
  });
  expect(getTurnLimits(db, 't')).toEqual({ steps: 7, tokens: null, cost: null });
  expect(getEffort(db, 't')).toEqual({ level: 'auto', isDefault: true });
  expect(new ModelServers(db, null).all()).toMatchObject([
    { name: 'work', url: 'https://llm.test/v1', workspace: null, model: 'anthropic/a', isDefault: 1 },
  ]);
});
