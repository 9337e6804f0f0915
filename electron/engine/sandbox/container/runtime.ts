import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import * as z from 'zod';
import { ContainerRuntime, RUNTIME_LABELS } from '../../../protocol/containers.ts';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { findProgram } from '../../base/child-process.ts';
import { explainRuntimeError, missingRuntimeFailure } from './runtime-errors.ts';

const DEFAULT_DEADLINE_MS = 60_000;
const MAX_LISTINGS = 5;
const REMOVED_MEANWHILE = /not known|no such (image|volume|container)|not found in layer|does not exist/;
const MAX_OUTPUT_LENGTH = 4 * 1024 * 1024;

/** A container's name follows each of these commands. Removing it also removes its unnamed volumes. */
export const STOP_AT_ONCE = ['stop', '-t', '0'];
export const REMOVE_CONTAINER = ['rm', '--force', '--volumes'];

/** A runtime on one machine. It is stored with each container, so that a later change of default does not move it. */
export const Target = z.object({
  runtime: ContainerRuntime,
  /** The Docker context or Podman connection. It is null for a Podman that runs its containers itself. */
  context: z.string().nullable(),
  /** Where the context led when it was looked up. */
  address: z.string(),
  /** The user named the context as a project's machine. Otherwise it leads to this computer. */
  isNamed: z.boolean(),
});
export type Target = z.infer<typeof Target>;

export interface RunOptions {
  /** With `open`, the input stays open until the command has ended. */
  input?: Readable | 'open';
  /** Null lets the command take as long as it needs. */
  deadlineMs?: number | null;
}

/** Returns the runtime's program, or null if it is not installed. */
export function findRuntimeProgram(runtime: ContainerRuntime): string | null {
  return findProgram(process.env[`GUESTHOUSE_${runtime.toUpperCase()}`] || runtime);
}

/** Runs the command-line client of Docker or Podman. Nothing else of the engine speaks to a runtime. */
export class Runtime {
  readonly target: Target;

  constructor(target: Target) {
    this.target = target;
  }

  /** Names the runtime for the user, such as `Docker on "big"`. */
  get label(): string {
    const { runtime, context, isNamed } = this.target;
    return isNamed ? `${RUNTIME_LABELS[runtime]} on "${context}"` : RUNTIME_LABELS[runtime];
  }

  /** Returns a command as the user would type it for this machine. */
  describeCommand(...args: string[]): string {
    return [this.target.runtime, ...(this.target.isNamed ? this.#contextArguments : []), ...args].join(' ');
  }

  /** Returns the program and its arguments. */
  buildCommand(args: readonly string[]): [string, ...string[]] {
    const program = findRuntimeProgram(this.target.runtime);
    if (!program) throw missingRuntimeFailure([this.target.runtime]);
    return [program, ...this.#contextArguments, ...args];
  }

  spawn(args: readonly string[]): ChildProcessWithoutNullStreams {
    const [program, ...rest] = this.buildCommand(args);
    const child = spawn(program, rest, { env: getRuntimeVariables(), windowsHide: true });
    for (const stream of [child, child.stdin]) stream.on('error', () => {});
    return child;
  }

  /** Returns what the command prints. If it fails, this throws a failure with the cause and the remedy. */
  async run(args: readonly string[], { input, deadlineMs = DEFAULT_DEADLINE_MS }: RunOptions = {}): Promise<string> {
    const child = this.spawn(args);
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (text: string) => {
        output[name] = (output[name] + text).slice(-MAX_OUTPUT_LENGTH);
      });
    }
    const { promise: ended, resolve, reject } = Promise.withResolvers<number | null>();
    child.once('close', resolve).once('error', (error) => reject(this.explain(error.message)));
    const giveUp = (): void => reject(this.explain(`There was no answer within ${Number(deadlineMs) / 1000} seconds.`));
    using _timer = deadlineMs === null ? null : setTimeout(giveUp, deadlineMs);
    if (input === undefined) child.stdin.end();
    else if (input !== 'open') {
      // An input that fails must not pass for one that has ended, so the command is killed first.
      input.once('error', (error) => {
        child.kill('SIGKILL');
        reject(error);
      });
      pipeline(input, child.stdin).catch(() => {});
    }
    try {
      if ((await ended) !== 0) throw this.explain(output.stderr);
      return output.stdout.trim();
    } finally {
      child.kill('SIGKILL');
      child.stdin.destroy();
    }
  }

  /** Returns the lines of a listing. Podman's fails if something is removed while it runs, so it is then tried again. */
  async list(args: readonly string[]): Promise<string[]> {
    for (let attempt = 1; ; attempt++) {
      try {
        return (await this.run(args)).split(/\r?\n/).filter(Boolean);
      } catch (error) {
        if (attempt === MAX_LISTINGS || !REMOVED_MEANWHILE.test(getErrorMessage(error))) throw error;
      }
    }
  }

  /** Runs a command that prints JSON of this shape. */
  async query<T>(args: readonly string[], shape: z.ZodType<T>, options?: RunOptions): Promise<T> {
    const output = await this.run(args, options);
    try {
      return shape.parse(JSON.parse(output));
    } catch {
      const problem = `${this.label} gave an answer to "${args[0]}" that Guesthouse does not understand.`;
      throw new Failure('container_unavailable', `${problem} It needs Docker 20.10 or Podman 4.3, or later.`);
    }
  }

  /** Turns what the runtime printed as it failed into a failure with the remedy. */
  explain(output: string): Failure {
    return explainRuntimeError({ ...this.target, label: this.label }, output);
  }

  get #contextArguments(): string[] {
    const { runtime, context } = this.target;
    return context === null ? [] : [runtime === 'docker' ? '--context' : '--connection', context];
  }
}

/** Podman's own variables for a remote machine are left out, since only a project may choose one. */
export function getRuntimeVariables(): NodeJS.ProcessEnv {
  const { CONTAINER_HOST: _host, CONTAINER_CONNECTION: _connection, ...rest } = process.env;
  return rest;
}
