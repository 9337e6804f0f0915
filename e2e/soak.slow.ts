import { expect, test } from 'vitest';
import { MIN_SAMPLES } from './soak/checks.ts';
import { planSoak } from './soak/plan.ts';
import { runSoak } from './soak/run.ts';

const rounds = Number(process.env.GUESTHOUSE_SOAK_ROUNDS ?? 200);
const seed = Number(process.env.GUESTHOUSE_SOAK_SEED ?? 1);

const megabytes = (bytes) => `${(bytes / 1024 ** 2).toFixed(1)} MB`;

function counted(list, nameOf) {
  const groups = Object.entries(Object.groupBy(list, nameOf)).sort(([a], [b]) => a.localeCompare(b));
  return groups.map(([name, members]) => `${members.length} ${name}`).join(', ') || 'none';
}

test(`${rounds} rounds from the seed ${seed} lose nothing, repeat nothing and leave nothing`, {
  timeout: 0,
}, async () => {
  const started = performance.now();
  const elapsed = () => `${Math.round((performance.now() - started) / 1000)} s`;
  const { kills, closed, samples, life, growth } = await runSoak(
    planSoak(rounds, seed),
    ({ number, kill }, outcome, sample) => {
      const killed = kill ? `killed ${kill.victim} (${outcome.when})` : 'no kill';
      console.log(`Round ${number} at ${elapsed()}: ${killed}; the engine retains ${megabytes(sample.retained)}`);
    },
  );
  const actions = closed.flatMap((facts) => facts.actions);
  const show = (name, value) => (name === 'descriptors' ? value : megabytes(value));
  console.log(
    [
      `${rounds} rounds with ${closed.length} tasks in ${elapsed()}.`,
      ...['engine', 'qemu', 'sshd'].map(
        (victim) =>
          `Kills of ${victim}: ${counted(
            kills.filter((kill) => kill.victim === victim),
            ({ when }) => when,
          )}.`,
      ),
      ...['bash', 'write_file', 'apply'].map(
        (tool) =>
          `Actions of ${tool}: ${counted(
            actions.filter((action) => action.tool === tool),
            ({ state }) => state,
          )}.`,
      ),
      growth
        ? `Over an engine's ${life} rounds: ${growth.map(({ name, from, to }) => `${name} ${show(name, from)} to ${show(name, to)}`).join(', ')}.`
        : `Memory was NOT judged: no engine lived for ${MIN_SAMPLES} rounds.`,
    ].join('\n'),
  );
  expect(samples).toHaveLength(rounds);
});
