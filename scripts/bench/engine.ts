import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createConnection } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LLMock } from '@copilotkit/aimock';
import { runInSandbox } from '../../electron/client/process.ts';
import { openSession, type Session } from '../../electron/client/session.ts';
import type { Peer } from '../../electron/protocol/connection/peer.ts';
import { ADDRESS_FILE } from '../../electron/protocol/connection/socket.ts';
import type { Isolation } from '../../electron/protocol/task.ts';
import type { Workspace } from './workspace.ts';

export const MAX_MEMORY_MB = 400;
const MODEL = 'compatible/mock';
const TICKS_PER_SECOND = 100;

/** The scripted agent receives each tool result, and returns the next command, or null to end the turn. */
type ScriptedAgent = (result: string) => Promise<string | null>;

/**
 * This drives a real engine with a client attached, as when the app is open. Its model is a mock that answers at once.
 */
export class BenchEngine {
  readonly peer: Peer;
  readonly #session: Session;
  readonly #pid: number;
  readonly #model: { agent: ScriptedAgent };

  private constructor(session: Session, pid: number, model: { agent: ScriptedAgent }) {
    this.peer = session.peer;
    this.#session = session;
    this.#pid = pid;
    this.#model = model;
  }

  static async start({ home, env, cli, resources }: Workspace): Promise<BenchEngine> {
    const model: { agent: ScriptedAgent } = { agent: async () => null };
    const mock = new LLMock({ port: 0, host: '127.0.0.1', chunkSize: 1000 });
    mock.addFixture({
      match: { predicate: () => true },
      response: async ({ messages }) => {
        const command = await model.agent(String(messages.at(-1)?.content));
        return command
          ? { toolCalls: [{ name: 'bash', arguments: JSON.stringify({ command }) }] }
          : { content: 'Done.' };
      },
    });
    env.GUESTHOUSE_MODEL_URL = `${await mock.start()}/v1`;
    resources.defer(() => mock.stop());
    await cli('models', 'use', MODEL, '--url', env.GUESTHOUSE_MODEL_URL, '--context', '2000000', '--no-test');
    // Another scenario may have blocked this process for so long that the engine, which had no client, has exited.
    while (!existsSync(join(home, ADDRESS_FILE))) await cli('tasks');
    const { socket } = JSON.parse(readFileSync(join(home, ADDRESS_FILE), 'utf8'));
    const session = await openSession(createConnection(socket), 'app', env);
    resources.defer(session.close);
    return new BenchEngine(session, (await session.peer.call('engine/status', {})).pid, model);
  }

  async createTask(folder: string, isolation?: Isolation): Promise<string> {
    return (await this.peer.call('task/create', { folders: [{ path: folder }], model: MODEL, isolation })).id;
  }

  /** Measures the time from creating a task to the output of its first command. */
  async timeNewTask(folder: string, isolation?: Isolation): Promise<{ task: string; time: number }> {
    const started = performance.now();
    const task = await this.createTask(folder, isolation);
    return { task, time: (await this.exec(task, 'echo ready')).at - started };
  }

  async removeTask(task: string): Promise<void> {
    await this.peer.call('task/remove', { task, yes: true });
    await this.peer.call('trash/empty', { ids: [task], yes: true });
  }

  /** Runs a script to its end. Returns its output, and the `performance.now()` at which the first output arrived. */
  async exec(task: string, script: string): Promise<{ output: string; at: number }> {
    const result = { output: '', at: 0 };
    const onOutput = (_stream: string, bytes: Buffer): void => {
      result.at ||= performance.now();
      result.output += bytes;
    };
    const status = await runInSandbox(this.#session, { task, argv: ['sh', '-c', script], onOutput });
    if (status !== 0) throw new Error(`${script}: ${result.output}`);
    return result;
  }

  /**
   * Runs one turn of `count` commands, and times each from the model's answer to the model's next request. `next` runs
   * during the model's simulated thinking, which is not timed.
   */
  async timeTurn(task: string, count: number, next: (run: number) => Promise<string>): Promise<number[]> {
    const times: number[] = [];
    let [answered, failedResult] = [0, ''];
    this.#model.agent = async (result) => {
      if (answered) times.push(performance.now() - answered);
      if (answered && !result.endsWith('[Exit status 0]')) failedResult = result;
      if (failedResult || times.length === count) return null;
      const command = await next(times.length);
      answered = performance.now();
      return command;
    };
    await this.peer.call('task/send', { task, prompt: 'Work' });
    const { error } = await this.peer.call('task/wait', { task, until: 'ended' });
    if (failedResult || times.length < count) throw new Error(`The turn failed: ${failedResult || error?.message}`);
    return times;
  }

  /** Starts a run of a schedule in which the model gives one command, and waits until the run has ended. */
  async runSchedule(id: string, command: string): Promise<void> {
    const commands = [command];
    this.#model.agent = async () => commands.shift() ?? null;
    const { task } = await this.peer.call('schedule/run', { id });
    const { error } = await this.peer.call('task/wait', { task, until: 'ended' });
    if (error || commands.length > 0) throw new Error(`The run failed: ${error?.message}`);
    while ((await this.peer.call('schedule/runs', { id }))[0]?.outcome === null) await sleep(20);
  }

  /** Returns once no VM runs and the engine has had time to store the last saved state. */
  async untilAsleep(): Promise<void> {
    while ((await this.peer.call('engine/status', {})).vms.length > 0) await sleep(100);
    await sleep(1500);
  }

  /** Returns the resident memory in MB, either current (VmRSS) or peak (VmHWM). */
  readMemoryMb(kind: 'VmRSS' | 'VmHWM'): number {
    return Number(readFileSync(`/proc/${this.#pid}/status`, 'utf8').split(`${kind}:`)[1]?.split('kB')[0]) / 1024;
  }

  /** Counts the engine's child processes. Every VM is a child or a descendant of one. */
  countChildren(): number {
    const threads = readdirSync(`/proc/${this.#pid}/task`);
    return threads.flatMap((id) => readFileSync(`/proc/${this.#pid}/task/${id}/children`, 'utf8').match(/\d+/g) ?? [])
      .length;
  }

  /** Measures the percentage of one processor that the engine uses during the next seconds. */
  async measureCpuPercent(seconds: number): Promise<number> {
    const ticks = (): number => {
      const fields = readFileSync(`/proc/${this.#pid}/stat`, 'utf8').split(') ')[1]?.split(' ') ?? [];
      return Number(fields[11]) + Number(fields[12]);
    };
    const before = ticks();
    await sleep(seconds * 1000);
    return (100 * (ticks() - before)) / TICKS_PER_SECOND / seconds;
  }
}
