import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ModelServers } from '../../agent/llm/model-servers.ts';
import { temporaryDirectory } from '../../folders/testing/tree.ts';
import { Database } from '../database.ts';
import { MIGRATIONS } from '../migrations.ts';

test('a model server of format 5 is kept, without a workspace', () => {
  const base = temporaryDirectory();
  onTestFinished(() => rmSync(base, { recursive: true }));
  const old = new Database(join(base, 'state.db'), MIGRATIONS.slice(0, 5));
  old.run("INSERT INTO model_servers VALUES ('s', 'work', 'anthropic', 'https://llm.test/v1', 'anthropic/a', 1)");
  old.close();

  const db = new Database(join(base, 'state.db'));
  onTestFinished(() => db.close());
  expect(new ModelServers(db, null).all()).toEqual([
    {
      id: 's',
      name: 'work',
      provider: 'anthropic',
      url: 'https://llm.test/v1',
      workspace: null,
      model: 'anthropic/a',
      isDefault: 1,
    },
  ]);
});
