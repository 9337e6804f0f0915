import { readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { FolderImageStore } from '../../electron/engine/folders/image/store.ts';
import { until } from '../support/world.ts';
import { findLeaks, findStrayFiles, findStrayProcesses, MIN_SAMPLES, measureGrowth } from './checks.ts';
import { IDLE_SECONDS, listFilesChangedBefore, startSoakHarness } from './harness.ts';
import { scheduleKill } from './kill.ts';
import { createSimulatedUser } from './simulated-user.ts';

const ROUND_SECONDS = 600;
/** Cleaning up takes time, so a file or process counts as left behind only after this long. */
const GRACE_SECONDS = 20;

/** Returns the problems that `check` still finds after the grace period. */
const findLastingProblems = (check) => until(() => check().length === 0, GRACE_SECONDS).then(() => [], check);

function assertNoProblems(problems) {
  if (problems.length > 0) throw new Error(problems.slice(0, 20).join('\n'));
}

async function withRoundTimeout(work) {
  const { promise, reject } = Promise.withResolvers();
  const timer = setTimeout(() => reject(new Error(`It did not end in ${ROUND_SECONDS} s.`)), ROUND_SECONDS * 1000);
  return Promise.race([work, promise]).finally(() => clearTimeout(timer));
}

/** Runs the rounds of a plan, and throws at the first round that fails a check. */
export async function runSoak(plan, onRound = () => {}) {
  const harness = await startSoakHarness();
  const { home, base } = harness.world;
  const lanes = [];
  const tally = { kills: [], samples: [], closed: [] };
  const tasks = () => lanes.map(({ task }) => task);
  const images = new FolderImageStore(home, []);
  const leftFiles = (time) =>
    findStrayFiles({
      data: listFilesChangedBefore(home, time),
      temporary: listFilesChangedBefore(harness.temporary, time),
      tasks: tasks(),
      images: tasks()
        .flatMap((task) => images.listFilesOf(join(home, 'tasks', task)))
        .map((file) => relative(home, file)),
    });
  const waker = setInterval(() => {
    for (const { task, staysAwake } of lanes)
      if (staysAwake && harness.stateOf(task) === 'ready') harness.call('task/warm', { task }).catch(() => {});
  }, IDLE_SECONDS * 250);

  async function close(lane) {
    const { facts, problems } = await lane.close();
    tally.closed.push(facts);
    assertNoProblems(problems);
  }

  async function playRound({ number, kill, lanes: plans }) {
    for (const [index, { isNew }] of plans.entries()) {
      if (isNew && lanes[index]) await close(lanes[index]);
      if (isNew || !lanes[index]) lanes[index] = await createSimulatedUser(harness, `work-${number}-${index}`);
    }
    const tokenOf = (index) => `r${number}-${index}`;
    const trap = kill && (await scheduleKill(harness, kill, lanes[kill.lane].task, tokenOf(kill.lane)));
    // A killed engine's leftover files are looked for at once, because the task's next start would delete them.
    const swept = trap?.outcome.then(({ at }) =>
      kill.victim === 'engine' ? findLastingProblems(() => leftFiles(at - 10)) : [],
    );
    swept?.catch(() => {});
    const whileWaiting = (index) => () => index === kill?.lane && trap.whileWaiting();
    const playing = Promise.all(
      lanes.map((lane, index) => lane.play(tokenOf(index), plans[index], whileWaiting(index))),
    );
    await Promise.allSettled([playing]);
    const outcome = await trap?.finish();
    await playing;
    if (outcome) {
      tally.kills.push({ victim: kill.victim, when: outcome.when });
      assertNoProblems([...findStrayProcesses({ processes: outcome.survivors, tasks: [] }), ...(await swept)]);
    }
    // A new engine answers while it is still recovering an apply. `storage/clean` waits for that recovery, and starts
    // no VM.
    if (kill?.victim === 'engine') await harness.call('storage/clean', {});
    // The keep-awake timer may have restarted a VM that had just died, and a boot can outlast the grace period.
    await until(() => tasks().every((task) => harness.stateOf(task) !== 'starting'));
    for (const lane of lanes) assertNoProblems((await lane.judge()).problems);

    const { pid } = await harness.session();
    const others = () => harness.processes().filter((each) => each.pid !== pid);
    const now = Date.now();
    assertNoProblems(
      await findLastingProblems(() => [
        ...findStrayProcesses({ processes: others(), tasks: tasks() }),
        ...leftFiles(now),
      ]),
    );
    assertNoProblems(readFileSync(join(home, 'engine.log'), 'utf8').match(/^.*\n {4}at .*/m) ?? []);
    tally.samples.push(await harness.sample());
    harness.model.requests.length = 0;
    harness.model.mock.clearRequests();
    return outcome;
  }

  async function end() {
    for (const lane of lanes.splice(0)) await close(lane);
    await harness.call('storage/clean', { quota: 0 });
    const audit = await harness.call('audit/verify', {});
    assertNoProblems(audit.ok ? [] : [audit.problem]);
    await harness.world.cli('engine', 'stop');
    assertNoProblems(
      await findLastingProblems(() => [
        ...findStrayProcesses({ processes: harness.processes(), tasks: [] }),
        ...leftFiles(),
      ]),
    );
    const lives = Object.values(Object.groupBy(tally.samples, ({ pid }) => pid));
    const longest = lives.sort((a, b) => b.length - a.length)[0];
    const isJudged = longest.length >= MIN_SAMPLES;
    assertNoProblems(isJudged ? findLeaks(longest) : []);
    return { ...tally, life: longest.length, growth: isJudged ? measureGrowth(longest) : null };
  }

  let place = '';
  let keep = true;
  try {
    for (const round of plan) {
      place = `Round ${round.number}, with the kill ${JSON.stringify(round.kill)}`;
      onRound(round, await withRoundTimeout(playRound(round)), tally.samples.at(-1));
    }
    place = 'After the last round';
    const result = await withRoundTimeout(end());
    keep = false;
    return result;
  } catch (error) {
    throw new Error(`${place}:\n${error.message}\nIts folders are kept in ${base}.`, { cause: error });
  } finally {
    clearInterval(waker);
    await harness.stop(keep);
  }
}
