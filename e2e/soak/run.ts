import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../support/world.ts';
import { FEWEST_SAMPLES, growthOf, leaks, strayFiles, strayProcesses } from './checks.ts';
import { ambush } from './kill.ts';
import { openLane } from './lane.ts';
import { filesBefore, IDLE_SECONDS, startRig } from './rig.ts';

const ROUND_SECONDS = 600;
/** Cleaning up takes time, so a file or process counts as left behind only after this long. */
const GRACE_SECONDS = 20;

/** Returns the problems that `check` still finds after the grace period. */
const lasting = (check) => until(() => check().length === 0, GRACE_SECONDS).then(() => [], check);

function demand(problems) {
  if (problems.length > 0) throw new Error(problems.slice(0, 20).join('\n'));
}

async function inTime(work) {
  const { promise, reject } = Promise.withResolvers();
  const timer = setTimeout(() => reject(new Error(`It did not end in ${ROUND_SECONDS} s.`)), ROUND_SECONDS * 1000);
  return Promise.race([work, promise]).finally(() => clearTimeout(timer));
}

/** Runs the rounds of a plan, and throws at the first round that fails a check. */
export async function soak(plan, onRound = () => {}) {
  const rig = await startRig();
  const { home, base } = rig.world;
  const lanes = [];
  const tally = { kills: [], samples: [], closed: [] };
  const tasks = () => lanes.map(({ task }) => task);
  const leftFiles = (time) =>
    strayFiles({ data: filesBefore(home, time), temporary: filesBefore(rig.temporary, time), tasks: tasks() });
  const waker = setInterval(() => {
    for (const { task, staysAwake } of lanes)
      if (staysAwake && rig.stateOf(task) === 'ready') rig.call('task/warm', { task }).catch(() => {});
  }, IDLE_SECONDS * 250);

  async function close(lane) {
    const { facts, problems } = await lane.close();
    tally.closed.push(facts);
    demand(problems);
  }

  async function playRound({ number, kill, lanes: plans }) {
    for (const [index, { isNew }] of plans.entries()) {
      if (isNew && lanes[index]) await close(lanes[index]);
      if (isNew || !lanes[index]) lanes[index] = await openLane(rig, `work-${number}-${index}`);
    }
    const tokenOf = (index) => `r${number}-${index}`;
    const trap = kill && (await ambush(rig, kill, lanes[kill.lane].task, tokenOf(kill.lane)));
    // A killed engine's leftover files are looked for at once, because the task's next start would delete them.
    const swept = trap?.outcome.then(({ at }) => (kill.victim === 'engine' ? lasting(() => leftFiles(at - 10)) : []));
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
      demand([...strayProcesses({ processes: outcome.survivors, tasks: [] }), ...(await swept)]);
    }
    // A new engine answers while it is still recovering an apply. `storage/clean` waits for that recovery, and starts
    // no VM.
    if (kill?.victim === 'engine') await rig.call('storage/clean', {});
    // The keep-awake timer may have restarted a VM that had just died, and a boot can outlast the grace period.
    await until(() => tasks().every((task) => rig.stateOf(task) !== 'starting'));
    for (const lane of lanes) demand((await lane.judge()).problems);

    const { pid } = await rig.session();
    const others = () => rig.processes().filter((each) => each.pid !== pid);
    const now = Date.now();
    demand(await lasting(() => [...strayProcesses({ processes: others(), tasks: tasks() }), ...leftFiles(now)]));
    demand(readFileSync(join(home, 'engine.log'), 'utf8').match(/^.*\n {4}at .*/m) ?? []);
    tally.samples.push(await rig.sample());
    rig.model.requests.length = 0;
    rig.model.mock.clearRequests();
    return outcome;
  }

  async function end() {
    for (const lane of lanes.splice(0)) await close(lane);
    await rig.call('storage/clean', { quota: 0 });
    const audit = await rig.call('audit/verify', {});
    demand(audit.ok ? [] : [audit.problem]);
    await rig.world.cli('engine', 'stop');
    demand(await lasting(() => [...strayProcesses({ processes: rig.processes(), tasks: [] }), ...leftFiles()]));
    const lives = Object.values(Object.groupBy(tally.samples, ({ pid }) => pid));
    const longest = lives.sort((a, b) => b.length - a.length)[0];
    const isJudged = longest.length >= FEWEST_SAMPLES;
    demand(isJudged ? leaks(longest) : []);
    return { ...tally, life: longest.length, growth: isJudged ? growthOf(longest) : null };
  }

  let place = '';
  let keep = true;
  try {
    for (const round of plan) {
      place = `Round ${round.number}, with the kill ${JSON.stringify(round.kill)}`;
      onRound(round, await inTime(playRound(round)), tally.samples.at(-1));
    }
    place = 'After the last round';
    const result = await inTime(end());
    keep = false;
    return result;
  } catch (error) {
    throw new Error(`${place}:\n${error.message}\nIts folders are kept in ${base}.`, { cause: error });
  } finally {
    clearInterval(waker);
    await rig.stop(keep);
  }
}
