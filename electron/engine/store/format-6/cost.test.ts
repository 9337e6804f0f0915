import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { getTaskUsage } from '../../agent/history/usage.ts';
import { getEffort } from '../../agent/llm/effort/setting.ts';
import { getTurnLimits } from '../../agent/loop/limits.ts';
import { temporaryDirectory } from '../../folders/testing/tree.ts';
import { Database } from '../database.ts';
import { MIGRATIONS } from '../migrations.ts';

test('a task of format 5 keeps its tokens and limits, and what it cost is unknown', () => {
  const base = temporaryDirectory();
  onTestFinished(() => rmSync(base, { recursive: true }));
  const old = new Database(join(base, 'state.db'), MIGRATIONS.slice(0, 5));
  old.run("INSERT INTO projects VALUES ('p', '[]')");
  old.run("INSERT INTO tasks (id, project, mode, isolation, created_at) VALUES ('t', 'p', 'auto', 'vm', 0)");
  for (const turn of [0, 4, 4])
    old.run("INSERT INTO usage VALUES ('t', ?, 'main', NULL, 'openai/gpt-5', 900, 100, 20, 1, 0, 128000, 1)", turn);
  old.run("INSERT INTO turn_limits VALUES ('t', 7, 0)");
  old.close();

  const db = new Database(join(base, 'state.db'));
  onTestFinished(() => db.close());
  expect(getTaskUsage(db, 't')).toMatchObject({
    ...{ requests: 3, input: 2700, cached: 300, output: 60 },
    ...{ cost: { usd: null, unpriced: 3 }, turnCost: { usd: null, unpriced: 2 } },
  });
  expect(getTurnLimits(db, 't')).toEqual({ steps: 7, tokens: null, cost: null });
  expect(getEffort(db, 't')).toEqual({ level: 'auto', isDefault: true });
});
