import { spawn } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { Failure } from '../../electron/protocol/failure.ts';

export interface GuesthouseOptions {
  /** The path of `cli.js`. */
  cli: string;
  home: string;
  /** A copy of the folder `jobs`. Guesthouse does not connect a folder that lies inside the app. */
  jobsPackage: string;
  isolation: string;
}

/** Drives Guesthouse by its documented commands alone, so that the evaluation can also measure an earlier build. */
export class Guesthouse {
  readonly #options: GuesthouseOptions;

  constructor(options: GuesthouseOptions) {
    this.#options = options;
  }

  /** Returns a command's JSON. A turn that failed, or an apply that held a path, is a result and not an error. */
  async call<T>(...args: string[]): Promise<T> {
    const { cli, home } = this.#options;
    const child = spawn(process.execPath, [cli, '--json', ...args], {
      env: { ...process.env, GUESTHOUSE_HOME: home, GUESTHOUSE_KEYCHAIN: 'off' },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const [output, errors] = await Promise.all([text(child.stdout), text(child.stderr)]);
    if (!output) throw new Failure('internal', `"guesthouse ${args[0]}" gave no answer. ${errors}`);
    const value = JSON.parse(output);
    if (value.error && !value.task) throw new Failure(value.error.code, value.error.message);
    return value;
  }

  /** Makes a task with these flags of `new`, and removes it once `work` is done. */
  async withTask<T>(flags: readonly string[], work: (task: string) => Promise<T>): Promise<T> {
    const { task } = await this.call<{ task: string }>('new', '--isolation', this.#options.isolation, ...flags);
    const result = await work(task);
    await this.call('rm', task, '--yes');
    await this.call('trash', 'empty', '--yes');
    return result;
  }

  /** Runs the Python package of the jobs in a new sandbox. Each folder's copy is there under the folder's name. */
  runJobsCommand<T>(folders: readonly string[], args: readonly string[], { apply = false } = {}): Promise<T> {
    const flags = [...folders.flatMap((folder) => ['--folder', folder]), '--read-only', this.#options.jobsPackage];
    return this.withTask(flags, async (task) => {
      const script = 'cd .. && PYTHONDONTWRITEBYTECODE=1 exec python3 -m jobs "$@"';
      const { status, stdout, stderr } = await this.call<{ status: number; stdout: string; stderr: string }>(
        ...['exec', task, '--', 'sh', '-c', script, 'sh', ...args],
      );
      if (status !== 0) throw new Failure('internal', `The jobs' program failed.\n${stderr}`);
      if (apply) await this.call('apply', task, '--yes');
      return JSON.parse(stdout);
    });
  }
}
