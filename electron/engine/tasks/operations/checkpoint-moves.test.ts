import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import { Chat } from '../../agent/history/chat.ts';
import { currentHead, recordHead } from '../../folders/git/work/heads.ts';
import { currentCheckpoint, listCheckpoints, nextCheckpoint } from '../../folders/history/checkpoints.ts';
import { TASK, World } from '../../folders/testing/world.ts';
import { deleteRewind } from './checkpoint-moves.ts';
import { forkRows } from './fork-rows.ts';

const FILES = ['a', 'b', 'new'];
const step = fc.oneof(
  fc.record({ file: fc.constantFrom(...FILES), deletes: fc.boolean(), commits: fc.boolean(), endsTurn: fc.boolean() }),
  fc.record({ rewind: fc.nat() }),
  fc.record({ rewind: fc.nat() }),
  fc.record({ empty: fc.nat() }),
);

test('every checkpoint that is listed can be reached from any other, with its own files, commit and chat', async () => {
  const play = async (steps) => {
    using world = await World.plain({ a: 'one', b: 'two' });
    const { db } = world.stores;
    const chat = new Chat(db);
    world.copy.updateFacts({ git: { commit: 'host', branch: 'main' } });
    const now = () => ({
      files: FILES.map((path) => world.copy.ledger.get(path).copy),
      head: currentHead(world.copy),
      chat: chat.list(TASK).map(({ text }) => text),
    });
    const states = new Map([[0, now()]]);
    for (const [index, each] of steps.entries()) {
      const before = now();
      if ('file' in each) {
        chat.addPrompt(TASK, MAIN_AGENT, `request ${index}`, 'complete');
        await world.agent({ [each.file]: each.deletes ? null : `text ${index}` });
        if (each.commits) recordHead(world.copy, `commit ${index}`);
        if (each.endsTurn) world.checkpoint();
        if (each.endsTurn) states.set(currentCheckpoint(db, TASK), now());
      } else if ('rewind' in each) {
        const listed = listCheckpoints(db, TASK);
        const { number } = listed[each.rewind % listed.length];
        states.set(world.rewind(number).from, before);
        expect(now()).toEqual(states.get(number));
        // As the sandbox would.
        world.send();
        db.run('DELETE FROM heads WHERE checkpoint < 0');
      } else {
        const entry = world.trash()[each.empty % world.trash().length];
        if (entry) deleteRewind(db, TASK, entry.id);
        expect(now()).toEqual(before);
      }
      world.clean();
      const owners = listCheckpoints(db, TASK).flatMap(({ trash }) => trash ?? []);
      expect(new Set(world.trash().map(({ id }) => id))).toEqual(new Set(owners));
    }
  };
  await fc.assert(fc.asyncProperty(fc.array(step, { minLength: 8, maxLength: 16 }), play), { seed: 13, numRuns: 40 });
});

test('a fork has no rewound turn, and the commit that was made since the last checkpoint', async () => {
  using world = await World.plain({ a: 'one' });
  const { db } = world.stores;
  world.copy.updateFacts({ git: { commit: 'host', branch: 'main' } });
  new Chat(db).addPrompt(TASK, MAIN_AGENT, 'rewound', 'complete');
  recordHead(world.copy, 'rewound');
  world.checkpoint();
  world.rewind(0);
  db.run('DELETE FROM heads WHERE checkpoint < 0');
  recordHead(world.copy, 'since');

  forkRows(db, TASK, 'twin');
  expect([new Chat(db).list('twin'), nextCheckpoint(db, 'twin')]).toEqual([[], 1]);
  expect(db.all('SELECT checkpoint, head FROM heads WHERE owner != ?', world.copy.id)).toEqual([
    { checkpoint: 1, head: 'since' },
  ]);
});
