import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { type ContainerRuntime, RUNTIME_LABELS } from '../../electron/protocol/containers.ts';
import { getDockerVariables, getPodmanVariables, startDocker } from '../steps/runtimes.ts';
import { BenchEngine } from './engine.ts';
import { absoluteRow, comparisonRow, type ResultRow } from './report.ts';
import { createSourceTree } from './source-tree.ts';
import { type BenchSettings, measureMs, repeat, type Workspace } from './workspace.ts';

const FILES = 100;
const TASKS_AT_ONCE = 20;
const COMMAND = ['sh', '-c', 'echo ready'];
/** As root, Podman would otherwise raise both limits to a million, which some machines refuse. */
const BARE_OPTIONS = ['--network', 'none', '--ulimit', 'nofile=16384', '--ulimit', 'nproc=4096'];

/** A runtime's own client, with none of Guesthouse's options. */
class BareRuntime {
  readonly #program: ContainerRuntime;
  readonly #env: NodeJS.ProcessEnv;

  constructor(program: ContainerRuntime, env: NodeJS.ProcessEnv) {
    this.#program = program;
    this.#env = env;
  }

  async run(...args: string[]): Promise<string> {
    return (await promisify(execFile)(this.#program, args, { env: this.#env })).stdout.trim();
  }

  async timeFirstOutput(...args: string[]): Promise<number> {
    const started = performance.now();
    const child = spawn(this.#program, args, { env: this.#env, stdio: ['ignore', 'pipe', 'inherit'] });
    let at = 0;
    child.stdout.on('data', () => {
      at ||= performance.now();
    });
    const [status] = await once(child, 'close');
    if (status !== 0 || !at) throw new Error(`${this.#program} ${args.join(' ')} failed.`);
    return at - started;
  }
}

/** Starts many tasks together, has each make a change of its own while all are running, and checks what was collected. */
async function runTasksAtOnce(engine: BenchEngine, folder: string): Promise<number> {
  const started = performance.now();
  const tasks = await Promise.all(Array.from({ length: TASKS_AT_ONCE }, () => engine.createTask(folder, 'container')));
  await Promise.all(tasks.map((task) => engine.exec(task, 'echo ready')));
  const time = performance.now() - started;
  const running = (await engine.peer.call('engine/status', {})).vms.length;
  if (running !== TASKS_AT_ONCE) throw new Error(`${running} of ${TASKS_AT_ONCE} containers ran at once.`);
  await Promise.all(tasks.map((task) => engine.exec(task, `echo mine >${task}.txt`)));
  for (const task of tasks) {
    const names = (await engine.peer.call('changes/list', { task, refresh: true })).changes.map(({ name }) => name);
    if (names.join() !== `${task}.txt`) throw new Error(`The task ${task} has the changes ${names}.`);
    await engine.removeTask(task);
  }
  return time;
}

/** Measures a container's start and its commands beside those of the bare runtime, and many tasks at once. */
export async function runContainerScenario(
  runtime: ContainerRuntime,
  workspace: Workspace,
  { runs }: BenchSettings,
): Promise<ResultRow[]> {
  const { env, base } = workspace;
  Object.assign(env, runtime === 'docker' ? getDockerVariables() : getPodmanVariables());
  // The daemon has to outlast the engine, which removes its containers as it stops.
  await using _daemon = runtime === 'docker' ? await startDocker() : null;
  await using held = new AsyncDisposableStack();
  held.defer(async () => void (await workspace.cli('engine', 'stop')));
  const engine = await BenchEngine.start(workspace);
  const bare = new BareRuntime(runtime, env);
  const folder = await createSourceTree(join(base, 'small'), FILES);
  const { digest } = await engine.peer.call('container/prepare', {});
  const container = await bare.run('run', '--detach', ...BARE_OPTIONS, digest, 'sleep', '3600');
  held.defer(
    async () => void (await bare.run('rm', '--force', ...(runtime === 'podman' ? ['--time', '0'] : []), container)),
  );

  const starts = await repeat(runs + 1, async (run) => {
    const first = await bare.timeFirstOutput('run', '--rm', ...BARE_OPTIONS, digest, ...COMMAND);
    const copy = await measureMs(() => bare.run('cp', folder, `${container}:/work/${run}`));
    const { task, time } = await engine.timeNewTask(folder, 'container');
    await engine.removeTask(task);
    await engine.peer.call('storage/reclaim', { reclaim: [] });
    await engine.peer.call('task/warm', { folders: [{ path: folder }], isolation: 'container' });
    const warmed = await engine.timeNewTask(folder, 'container');
    await engine.removeTask(warmed.task);
    await engine.peer.call('storage/reclaim', { reclaim: [] });
    return { bare: first + copy, fresh: time, warmed: warmed.time };
  });
  // The first start also loads code and asks the runtime about itself.
  const all = (key: 'bare' | 'fresh' | 'warmed'): number[] => starts.slice(1).map((each) => each[key]);

  const task = await engine.createTask(folder, 'container');
  const execs: number[] = [];
  const commands = await engine.timeTurn(task, runs * 5, async () => {
    execs.push(await measureMs(() => bare.run('exec', container, ...COMMAND)));
    return 'echo ready';
  });
  await engine.removeTask(task);
  const together = await runTasksAtOnce(engine, folder);
  const memory = engine.readMemoryMb('VmHWM');
  await engine.peer.call('storage/reclaim', { reclaim: [] });

  const label = RUNTIME_LABELS[runtime];
  return [
    comparisonRow(`${label}: new task to first output, ${FILES} files`, all('fresh'), '`run` and `cp`', all('bare'), 2),
    comparisonRow('The same, warmed while the user types', all('warmed'), '`run` and `cp`', all('bare'), 2),
    comparisonRow('A command within a turn', commands, '`exec`', execs, 1.5),
    absoluteRow(`${TASKS_AT_ONCE} new tasks at once, to the last first output`, 'ms', [together]),
    absoluteRow("The engine's peak memory", 'MB', [memory]),
  ];
}
