import { EventEmitter, once } from 'node:events';
import { existsSync, lstatSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { startModel } from '../support/model.ts';
import { listProcessesBelow } from '../support/processes.ts';
import { createWorld, isAlive, until } from '../support/world.ts';

/** A VM is suspended after this idle time. The test touches a task more often than this to keep it running. */
export const IDLE_SECONDS = 2;

/** Lists the relative paths of the files below `root` that last changed before `time`. */
export function listFilesChangedBefore(root, time = Number.POSITIVE_INFINITY) {
  return readdirSync(root, { withFileTypes: true }).flatMap((entry) => {
    const path = join(root, entry.name);
    try {
      if (entry.isDirectory()) return listFilesChangedBefore(path, time).map((inner) => join(entry.name, inner));
      return lstatSync(path).ctimeMs < time ? relative(root, path) : [];
    } catch {
      return [];
    }
  });
}

/**
 * Starts an engine, a client that reconnects after each kill, a mock model, and the `witness` server to which each
 * command reports its run.
 */
export async function startSoakHarness() {
  const model = await startModel();
  const world = createWorld({ ...model.env, GUESTHOUSE_IDLE_SECONDS: String(IDLE_SECONDS) });
  const temporary = world.folder('tmp');
  const sampleFile = join(world.base, 'sample.json');
  Object.assign(world.env, {
    TMPDIR: temporary,
    SOAK_SAMPLE: sampleFile,
    NODE_OPTIONS: `--import=${pathToFileURL(join(import.meta.dirname, 'probe.mjs'))}`,
  });
  /** This emits "MOMENT TASK" or "command TOKEN" when a round reaches that point. */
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

  const harness = {
    world,
    model,
    signs,
    calls,
    temporary,
    witness: `127.0.0.1:${witness.address().port}`,
    session: () => current,
    stateOf: (task) => states.get(task) ?? 'off',
    processes: () => listProcessesBelow(world.base),
    qemuOf: (task) => harness.processes().find((each) => each.isQemu && each.task === task)?.pid,

    /** Runs `work` with a connection to the engine, and runs it again if the test killed the engine meanwhile. */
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
    call: (method, params) => harness.persist((peer) => peer.call(method, params)),

    /**
     * Kills the engine and waits for the next one. Returns the processes that were still running ten seconds after the
     * kill.
     */
    async killEngine() {
      const { pid } = await current;
      const doomed = harness.processes().map((each) => each.pid);
      const left = () => harness.processes().filter((each) => doomed.includes(each.pid));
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

    /** With `keep`, the folders are left on disk for debugging. */
    async stop(keep) {
      await (keep ? world.attempt('engine', 'stop') : world.dispose());
      witness.close().closeAllConnections();
      await model.stop();
    },
  };
  await harness.call('rule/add', { effect: 'allow', kind: 'host', pattern: harness.witness, scope: 'everywhere' });
  return harness;
}
