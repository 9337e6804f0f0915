import { join, resolve } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { makeTestFolder } from '../../sandbox/testing/local.ts';
import { createEngine } from '../../server/engine.ts';
import { listRuns } from '../../store/tables/schedule-runs.ts';
import { openTestDatabase } from '../../store/testing/database.ts';
import { scriptedAgent } from '../../tasks/testing/scripted-agent.ts';
import { addSchedule, viewSchedule } from '../schedules.ts';

export const CALLER = { client: 'cli', variables: {} };
export const SERVER = { provider: 'compatible', url: 'http://127.0.0.1:9/v1' };

/** Sets the clock and the zone for one test. Timers stay real, so that real sandboxes work. */
export function useClock(time, zone = 'UTC') {
  vi.stubEnv('TZ', zone);
  vi.stubEnv('GUESTHOUSE_KEYCHAIN', 'off');
  vi.useFakeTimers({ toFake: ['Date'], now: Date.parse(time), shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers().unstubAllEnvs());
}

/**
 * The whole engine in this process, with real fences and an agent that runs `script`. A second call with the same `home`
 * is a restart.
 */
export async function openEngine({
  script = undefined,
  home = makeTestFolder(),
  hasModel = true,
  isRestored = false,
} = {}) {
  const db = openTestDatabase(join(home, 'guesthouse.db'));
  db.execute('PRAGMA synchronous = OFF');
  const appRoot = resolve(import.meta.dirname, '../../../..');
  const settings = {
    home,
    cache: join(home, 'cache'),
    appRoot,
    idleSeconds: 600,
    bootSeconds: 60,
    approvalSeconds: 60,
  };
  const agent = scriptedAgent(script);
  const engine = createEngine(settings, db, () => {}, agent);
  const { tasks, scheduler } = engine;
  tasks.recover({});
  scheduler.recover(isRestored);
  const close = () => Promise.all([scheduler.shutDown(), tasks.shutDown()]);
  onTestFinished(close);
  if (hasModel) await engine.models.save({ ...SERVER, name: 'mock' }, {});

  /** One second of the engine's life, after the clock has been set to `time`. */
  async function tick(time = undefined) {
    if (time) vi.setSystemTime(Date.parse(time));
    scheduler.tick();
    await scheduler.settle();
  }
  const until = (check) => db.waitUntil(() => check() || undefined, NEVER_ABORTED);

  return {
    ...{ engine, db, home, agent, close, tick, until },
    add: (input = {}) =>
      addSchedule(engine, { prompt: 'Report', cron: '0 9 * * *', folders: [], isolation: 'fence', ...input }, CALLER),
    view: (id) => viewSchedule(engine, id),
    /** Oldest first. */
    runs: (id) => listRuns(db, id).reverse(),
    /** Ticks at `time`, lets the runs end, and ticks again so that they are tidied. */
    async runAt(time) {
      await tick(time);
      await until(() => !tasks.all().some((task) => task.isWorking));
      await tick();
    },
  };
}
