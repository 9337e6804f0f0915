import { afterAll, beforeAll } from 'vitest';
import { startModel } from './model.ts';
import { createWorld, until } from './world.ts';

export const MODEL = ['--model', 'compatible/mock'];
export const FENCE = ['--isolation', 'fence'];

/** A mock model and an engine for one test file. The fields are there once the tests run. */
export function openSuite(variables = {}) {
  const suite = {
    /** Starts a turn with these answers, and gives the state that it settles in. */
    async begin(task, prompt, ...steps) {
      suite.model.script(prompt, ...steps);
      await suite.world.call('task/send', { task, prompt, attachments: [] });
      return suite.settled(task);
    },
    /** Runs a turn that needs no decision, and gives the tool results that the model saw. */
    async turn(task, prompt, ...steps) {
      const state = await suite.begin(task, prompt, ...steps);
      if (state !== 'idle')
        throw new Error(`The turn is ${state}: ${JSON.stringify(await suite.world.cli('show', task)).slice(-1500)}`);
      return suite.model.resultsAfter(prompt);
    },
    settled: async (task) => (await suite.world.call('task/wait', { task, until: 'settled' })).state,
    cards: async (task, kind = 'tool') =>
      (await suite.world.cli('approvals', task)).filter((card) => card.kind === kind),
    actions: async (task) => (await suite.world.call('task/read', { task })).actions,
    async changes(task) {
      const { changes, incomplete, problem } = await suite.world.call('changes/list', { task, refresh: true });
      if (incomplete) throw new Error(`The list of changes is incomplete: ${problem}`);
      return changes.map(({ kind, name, conflict }) => `${kind} ${name}${conflict ? '!' : ''}`);
    },
    /** Waits until a running command has printed `text`. */
    output: (task, text) =>
      until(async () =>
        (await suite.actions(task)).some((action) => action.state === 'running' && action.output.includes(text)),
      ),
  };
  beforeAll(async () => {
    suite.model = await startModel();
    suite.world = createWorld({ ...suite.model.env, ...variables });
  });
  afterAll(async () => {
    await suite.world.dispose();
    await suite.model.stop();
  });
  return suite;
}
