import { existsSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { startModel } from './model.ts';
import { resetEngine } from './reset.ts';
import { createWorld, until } from './world.ts';

export const MODEL = ['--model', 'compatible/mock'];
export const FENCE = ['--isolation', 'fence'];

/** Returns helpers that run turns with a mock model. The caller must add `model` and `world` to the returned object. */
function turnHelpers() {
  const suite = {
    /** Creates a task with the mock model, and gives its id. */
    newTask: async (...flags) => (await suite.world.cli('new', ...MODEL, ...flags)).task,
    /**
     * Starts a turn in which the model answers with `steps`, and returns the task's state once the turn ends or waits.
     */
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
  return suite;
}

/** Starts a mock model and a world for one test. */
export async function startSuite(variables = {}) {
  const model = await startModel();
  const world = createWorld({ ...model.env, ...variables });
  const dispose = () => world.dispose().finally(model.stop);
  return Object.assign(turnHelpers(), { model, world, [Symbol.asyncDispose]: dispose });
}

/**
 * Gives the tests of a file one mock model and one world, in the fields `model` and `world`. After each test, the engine
 * must have logged nothing, and both are reset. Tests that share a VM, to save its start, name its task in `sharedTask`.
 */
export function openSuite(variables = {}) {
  let finished = 0;
  const suite = Object.assign(turnHelpers(), {
    /** Makes a folder in a place that no other test has. */
    folder: (name, files = {}) => suite.world.folder(join(`test-${finished}`, name), files),
  });
  beforeAll(async () => {
    suite.model = await startModel();
    suite.world = createWorld({ ...suite.model.env, ...variables });
  });
  afterEach(async () => {
    const { world, model, sharedTask } = suite;
    finished++;
    model.reset();
    if (!existsSync(world.home)) return;
    await resetEngine(world, sharedTask);
    const log = world.engineLog();
    truncateSync(join(world.home, 'engine.log'));
    expect(log).toBe('');
  });
  afterAll(async () => {
    await suite.world.dispose();
    await suite.model.stop();
  });
  return suite;
}
