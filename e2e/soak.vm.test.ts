import { beforeAll, expect, test } from 'vitest';
import {
  findLeaks,
  findLostApprovals,
  findLostChanges,
  findStrayFiles,
  findStrayProcesses,
  findWrongRunCounts,
} from './soak/checks.ts';
import { KILLS, planSoak } from './soak/plan.ts';
import { runSoak } from './soak/run.ts';

/** One for each victim, at moments that cost few boots. */
const FEW_KILLS = [
  { victim: 'qemu', moment: 'start' },
  { victim: 'sshd', moment: 'command' },
  { victim: 'engine', moment: 'apply' },
];

const SEED = 23;

let result: Awaited<ReturnType<typeof runSoak>>;
beforeAll(async () => {
  result = await runSoak(planSoak(FEW_KILLS.length, SEED, FEW_KILLS));
}, 900_000);

test('three tasks lose nothing and repeat nothing while QEMU, sshd and the engine are killed', () => {
  expect(result.kills.map(({ victim }) => victim)).toEqual(['qemu', 'sshd', 'engine']);
  expect(result.kills.map(({ when }) => when)).not.toContain('missed');
  // Whatever the timing, each task has a round that no kill touches.
  expect(result.closed.map(({ kept }) => kept.lines.length > 0)).toEqual([true, true, true]);
});

test('a full run has every kind of kill, and a long stretch without one of the engine', () => {
  const plan = planSoak(200, 1);
  expect(new Set(plan.flatMap(({ kill }) => (kill ? `${kill.victim} ${kill.moment}` : []))).size).toBe(KILLS.length);
  expect(plan.slice(60, 150).filter(({ kill }) => kill?.victim === 'engine')).toEqual([]);
});

const commandIn = ({ actions }, wanted) => actions.find(({ tool, state }) => tool === 'bash' && state === wanted);
const fileIn = ({ kept }) => Object.keys(kept.files)[0];

test.each([
  [
    'a card that vanished',
    findLostApprovals,
    (facts) => facts.actions.splice(facts.actions.indexOf(commandIn(facts, 'done'))),
  ],
  [
    'an approval that was cancelled',
    findLostApprovals,
    (facts) => Object.assign(commandIn(facts, 'done'), { state: 'cancelled' }),
  ],
  ['changes without a card', findLostApprovals, (facts) => facts.changes.push({ name: fileIn(facts) })],
  ['a file that is gone', findLostChanges, (facts) => delete Object.assign(facts, { changes: [] }).host[fileIn(facts)]],
  [
    'a line that is gone',
    findLostChanges,
    (facts) => Object.assign(facts, { changes: [], host: { ...facts.host, log: '' } }),
  ],
  ["the user's edit undone", findLostChanges, (facts) => Object.assign(facts.host, { 'user.txt': '' })],
  ['a deletion out of nowhere', findLostChanges, (facts) => facts.changes.push({ name: 'other', kind: 'deleted' })],
  ['a second run', findWrongRunCounts, (facts) => facts.calls.push(commandIn(facts, 'done').token)],
  ['a run of what was rejected', findWrongRunCounts, (facts) => facts.calls.push(commandIn(facts, 'rejected').token)],
  ['a second start in the audit log', findWrongRunCounts, (facts) => facts.starts.push(facts.starts[0])],
])('the soak would find %s', (_name, check, spoil) => {
  const facts = structuredClone(result.closed.find((each) => commandIn(each, 'rejected') && commandIn(each, 'done')));
  expect(check(facts)).toEqual([]);
  spoil(facts);
  expect(check(facts)).not.toEqual([]);
});

test('the soak would find a process, a file or memory that is left', () => {
  const machine = { task: 't_1', isQemu: true };
  const processes = [[machine], [machine, machine], [{ ...machine, task: 't_2' }], [{ name: 'rsync' }]];
  expect(processes.map((each) => findStrayProcesses({ processes: each, tasks: ['t_1'] }).length)).toEqual([0, 2, 1, 1]);

  const data = ['tasks/t_1/disk.qcow2', 'tasks/t_1/state.part', 'tasks/t_2/disk.qcow2', 'blobs/incoming-1'];
  expect(findStrayFiles({ data, temporary: ['a'], folder: ['log', 'log.tmp'], tasks: ['t_1'] })).toHaveLength(5);

  const [sample] = result.samples;
  const life = (name, step) =>
    Array.from({ length: 90 }, (_, round) => ({ ...sample, [name]: sample[name] + round * step }));
  const lives = [life('retained', 0), life('retained', 60_000), life('resident', 2e6), life('descriptors', 1)];
  expect(lives.map((samples) => findLeaks(samples).length)).toEqual([0, 1, 1, 1]);
});
