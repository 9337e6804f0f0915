import { createHash } from 'node:crypto';

export const USER_COUNT = 3;

/** For each moment, this is the longest delay in milliseconds between reaching the moment and the kill. */
export const MAX_KILL_DELAY_MS = {
  start: 1500,
  resume: 1500,
  waiting: 0,
  command: 250,
  apply: 15,
  suspend: 50,
  any: 2500,
};

/** sshd is killed from inside the guest, so only at moments when the sandbox is running and not about to stop. */
export const KILLS = [
  ...['engine', 'qemu'].flatMap((victim) => Object.keys(MAX_KILL_DELAY_MS).map((moment) => ({ victim, moment }))),
  ...['waiting', 'command', 'apply', 'any'].map((moment) => ({ victim: 'sshd', moment })),
];

/** A kill costs up to three cold boots, which take most of the soak test's time. */
const KILL_CHANCE = 0.35;
const REPLACE_CHANCE = 0.08;
/** The engine is not killed during this fraction of a run, so that a leak has time to show. */
const ENGINE_SPARED = { from: 0.3, to: 0.75 };

function createSeededRandom(seed) {
  let count = 0;
  return () => createHash('sha256').update(`${seed}:${count++}`).digest().readUInt32BE() / 2 ** 32;
}

/**
 * Plans what each task does in each round, and what is killed. Unless `kills` names a kill for each round, kills are
 * drawn from a shuffled deck, so that a long run has every kind.
 */
export function planSoak(rounds, seed, kills = null) {
  const random = createSeededRandom(seed);
  let deck = [];
  function deal(allowed) {
    if (!deck.some(allowed)) {
      const shuffled = KILLS.map((kill) => ({ kill, place: random() })).sort((a, b) => a.place - b.place);
      deck = [...deck, ...shuffled.map(({ kill }) => kill).filter(allowed)];
    }
    return deck.splice(deck.findIndex(allowed), 1)[0];
  }
  return Array.from({ length: rounds }, (_, index) => {
    const isSpared = index >= rounds * ENGINE_SPARED.from && index < rounds * ENGINE_SPARED.to;
    const draw = () => (random() < KILL_CHANCE ? deal(({ victim }) => !isSpared || victim !== 'engine') : null);
    const dealt = kills ? kills[index] : draw();
    const kill = dealt && {
      ...dealt,
      lane: Math.floor(random() * USER_COUNT),
      delay: Math.floor(random() * MAX_KILL_DELAY_MS[dealt.moment]),
    };
    const lanes = Array.from({ length: USER_COUNT }, (_, lane) => {
      const moment = kill?.lane === lane ? kill.moment : null;
      const sleeps = moment === 'suspend' || moment === 'resume';
      return {
        isNew: (random() < REPLACE_CHANCE && !sleeps) || moment === 'start',
        sleeps,
        approvesBoth: random() < 0.3,
        applies: random() < 0.7 || moment === 'apply',
      };
    });
    return { number: index + 1, kill, lanes };
  });
}
