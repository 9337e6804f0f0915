import { EventEmitter, once } from 'node:events';
import { existsSync, lstatSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { startModel } from '../support/model.ts';
import { processesBelow } from '../support/processes.ts';
import { createWorld, isAlive, until } from '../support/world.ts';

/** A task that is meant to stay awake is touched more often than this. */
export const IDLE_SECONDS = 2;

/** Every file below a folder that was last written before `time`, by relative path. */
export function filesBefore(root, time = Number.POSITIVE_INFINITY) {
  return readdirSync(root, { withFileTypes: true }).flatMap((entry) => {
    const path = join(root, entry.name);
    try {
      if (entry.isDirectory()) return filesBefore(path, time).map((inner) => join(entry.name, inner));
      return lstatSync(path).ctimeMs < time ? relative(root, path) : [];
    } catch {
      return [];
    }
  });
}

/** An engine with a client that outlasts it, a model, and a server that each command reports to. */
export async function startRig() {
  const model = await startModel();
  const world = createWorld({ ...model.env, GUESTHOUSE_IDLE_SECONDS: String(IDLE_SECONDS) });
  const temporary = world.folder('tmp');
  const sampleFile = join(world.base, 'sample.json');
  Object.assign(world.env, {
    TMPDIR: temporary,
    SOAK_SAMPLE: sampleFile,
    NODE_OPTIONS: `--import=${pathToFileURL(join(import.meta.dirname, 'probe.mjs'))}`,
  });
  /** Emits "MOMENT TASK" or "command TOKEN" as that is reached. */
  const signs = new EventEmitter();
  const calls = [];
  const witness = createServer((request, response) => {
    calls.push(request.url.slice(1));
    signs.emit(`command ${calls.at(-1)}`);
    response.end();
  }).listen(0, '127.0.0.1');
  await once(witness, 'listening');
  const states = new Map();

  async function open() {
    const session = await until(() => world.cli('tasks').then(() => world.connect().catch(() => null)));
    session.peer.on('event', ({ event: { task, action } }) => {
      if (task?.sandbox) states.set(task.id, task.sandbox.state);
      if (action?.kind === 'apply' && action.state === 'running') signs.emit(`apply ${action.task}`);
    });
    states.clear();
    await session.peer.call('state/subscribe', {});
    return { ...session, pid: (await session.peer.call('engine/status', {})).pid };
  }
  let current = open();

  const rig = {
    world,
    model,
    signs,
    calls,
    temporary,
    witness: `127.0.0.1:${witness.address().port}`,
    session: () => current,
    stateOf: (task) => states.get(task) ?? 'off',
    processes: () => processesBelow(world.base),
    qemuOf: (task) => rig.processes().find((each) => each.isQemu && each.task === task)?.pid,

    /** Runs `work` with the engine's client, and anew whenever we have killed the engine under it. */
    async persist(work) {
      for (;;) {
        const session = current;
        const { peer } = await session;
        try {
          return await work(peer);
        } catch (error) {
          if (error.code !== 'engine_unreachable' || current === session) throw error;
        }
      }
    },
    call: (method, params) => rig.persist((peer) => peer.call(method, params)),

    /** Gives the processes that outlived it by ten seconds, once the next engine is up. */
    async killEngine() {
      const { pid } = await current;
      const doomed = rig.processes().map((each) => each.pid);
      const left = () => rig.processes().filter((each) => doomed.includes(each.pid));
      process.kill(pid, 'SIGKILL');
      const survivors = until(() => !doomed.some(isAlive), 10).then(() => [], left);
      current = survivors.then(open);
      await current;
      return survivors;
    },

    async sample() {
      const { pid } = await current;
      rmSync(sampleFile, { force: true });
      process.kill(pid, 'SIGUSR2');
      await until(() => existsSync(sampleFile));
      return { pid, ...JSON.parse(readFileSync(sampleFile, 'utf8')) };
    },

    /** With `keep`, the folders stay to be looked at. */
    async stop(keep) {
      await (keep ? world.attempt('engine', 'stop') : world.dispose());
      witness.close().closeAllConnections();
      await model.stop();
    },
  };
  await rig.call('rule/add', { effect: 'allow', kind: 'host', pattern: rig.witness, scope: 'everywhere' });
  return rig;
}
