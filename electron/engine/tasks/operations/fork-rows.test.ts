import { expect, test } from 'vitest';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import { Chat } from '../../agent/history/chat.ts';
import { TASK, World } from '../../folders/testing/world.ts';
import { Gate } from '../../gate/gate.ts';
import { addPicture, listPictures } from '../../store/tables/pictures.ts';
import { FORKED_TABLES, forkRows } from './fork-rows.ts';

/**
 * The journal would let a fork undo. The grants, the traffic, the branch and the trash are not its own, drafts are the
 * window's, a fork of a run is no run, and a fork is no news for the inbox.
 */
const LEFT_BEHIND = [
  'writes',
  'steps',
  'folder_times',
  'grants',
  'host_waits',
  'traffic',
  'views',
  'trash',
  'trashed_paths',
  'branches',
  'schedule_runs',
  'turn_endings',
];

test("every table of a task's is either forked or left behind on purpose", () => {
  using world = new World();
  const sql = `SELECT DISTINCT tables.name FROM sqlite_schema AS tables, pragma_foreign_key_list(tables.name) AS keys
    WHERE keys."table" IN ('tasks', 'copies', 'messages', 'actions')`;
  const owned = world.stores.db.all<{ name: string }>(sql).map(({ name }) => name);
  expect(owned.sort()).toEqual([...FORKED_TABLES, ...LEFT_BEHIND].sort());
});

test("a fork's subagents and pictures are its own, and it gets no open action and no permission", async () => {
  using world = await World.with({ a: 'one' });
  const { db } = world.stores;
  const [chat, gate] = [new Chat(db), new Gate(db, () => world.policy)];
  const message = chat.addPrompt(TASK, MAIN_AGENT, 'Go', 'complete');
  const propose = (kind, tool, effect, agent = MAIN_AGENT) =>
    gate.propose(
      { task: TASK, agent, agentName: agent, message, kind, tool, arguments: {}, subject: null, preview: null },
      { effect, source: 'mode', rules: [], reason: '' },
    );
  const delegation = propose('tool', 'delegate', 'deny');
  chat.addPrompt(TASK, delegation.id, 'Brief', 'complete');
  addPicture(
    db,
    { action: propose('tool', 'view', 'deny', delegation.id).id },
    { mediaType: 'image/png', bytes: Buffer.from('x') },
  );
  propose('network', 'network', 'allow');
  propose('apply', 'apply', 'ask');
  propose('tool', 'bash', 'allow');
  for (const effect of ['allow', 'deny'] as const)
    gate.rules.add({ effect, kind: 'host', pattern: `${effect}.test`, scope: 'task', task: TASK, origin: '' }, 'cli');

  for (const twin of ['first', 'second']) forkRows(db, TASK, twin);
  for (const gone of [TASK, 'first']) db.run('DELETE FROM tasks WHERE id = ?', gone);
  const [request, brief] = chat.list('second');
  const [delegate, view, ...others] = gate.actions.listByTask('second');
  expect([delegate.message, brief.agent, view.agent, others]).toEqual([request.id, delegate.id, delegate.id, []]);
  expect(listPictures(db, view.id)).toHaveLength(1);
  expect(gate.rules.listInForce('second').map(({ pattern }) => pattern)).toEqual(['deny.test']);
  expect(db.all('SELECT name FROM all_paths')).toEqual([{ name: 'a' }]);
});
