import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSshdSignalCommand } from '../support/processes.ts';
import { isAlive, until } from '../support/world.ts';

const POLL_MS = 10;

async function armSshdKiller(harness, task, process) {
  const { peer } = await harness.session();
  const armed = Promise.withResolvers();
  const stops = [
    peer.on('process/output', (output) => output.process === process && armed.resolve()),
    peer.on('process/exit', (exit) => exit.process === process && armed.reject(new Error(JSON.stringify(exit)))),
  ];
  await peer.call('process/open', { task, process, argv: createSshdSignalCommand('KILL') });
  await armed.promise;
  for (const stop of stops) stop();
  return () => peer.call('process/write', { process, data: btoa('\n') });
}

/**
 * Arranges to kill `victim` at the planned moment of one task's round. `finish` returns the outcome. If the moment
 * never comes, the kill happens at the end of the round.
 */
export async function scheduleKill(harness, { victim, moment, delay }, task, token) {
  const killSshd = victim === 'sshd' ? await armSshdKiller(harness, task, token) : null;
  const sign = Promise.withResolvers();
  let isOver = false;
  const poll = async (check) => {
    while (!isOver && !check()) await sleep(POLL_MS);
    sign.resolve();
  };
  const saving = () =>
    ['state.part', 'state.new'].some((name) => existsSync(join(harness.world.home, 'tasks', task, name)));
  if (moment === 'suspend') void poll(saving);
  if (moment === 'start' || moment === 'resume')
    harness.signs.once(`send ${task}`, () => poll(() => harness.qemuOf(task)));
  if (moment === 'any') harness.signs.once(`send ${task}`, sign.resolve);
  if (moment === 'command') harness.signs.once(`command ${token}a`, sign.resolve);
  if (moment === 'apply') harness.signs.once(`apply ${task}`, sign.resolve);

  const outcome = sign.promise.then(async () => {
    const isUp = () => harness.stateOf(task) === 'ready';
    const isStarting = moment === 'start' || moment === 'resume';
    for (const end = Date.now() + delay; Date.now() < end && !isOver && !(isStarting && isUp()); )
      await sleep(Math.min(POLL_MS, delay));
    const when = isOver ? 'idle' : isStarting && isUp() ? 'any' : moment;
    const at = Date.now();
    if (victim === 'engine') return { when, at, survivors: await harness.killEngine() };
    const qemu = harness.qemuOf(task);
    if (!qemu) return { when: 'missed', at, survivors: [] };
    await (killSshd ? killSshd() : process.kill(qemu, 'SIGKILL'));
    await until(() => !isAlive(qemu), 60);
    return { when, at, survivors: [] };
  });
  outcome.catch(() => {});

  return {
    /** The caller runs this while the task's approvals are pending. */
    async whileWaiting() {
      if (moment !== 'waiting') return;
      sign.resolve();
      await outcome;
    },
    finish() {
      isOver = true;
      sign.resolve();
      harness.signs.removeAllListeners();
      return outcome;
    },
    outcome,
  };
}
