import { Failure, messageOf } from '../../../protocol/failure.ts';
import type { Folder, Isolation } from '../../../protocol/task.ts';
import type { SetUpRun } from '../../../protocol/upkeep.ts';
import { JobLog } from '../../agent/jobs/log.ts';
import { whileAbortable } from '../../base/abort.ts';
import { listItems } from '../../folders/review.ts';
import { openBench } from '../session/tool-context.ts';
import type { Services } from '../services.ts';
import { listNames } from '../wording.ts';
import type { Task } from '../task.ts';
import type { Points } from './template-store.ts';

export interface Script {
  text: string;
  /** As the task had them from which it was saved. It starts in the first. */
  folders: Folder[];
}

export const SET_UP_TITLE = 'Set-up script';

/** One run of a project's set-up script, in a task of its own, so that its network passes the gate like any other. */
export class Run {
  readonly project: string;
  readonly isolation: Isolation;
  readonly task: Task;
  readonly log = new JobLog();
  readonly #context: Services;
  readonly #abort = new AbortController();
  #step = 'Starting the sandbox';

  constructor(context: Services, task: Task, project: string, isolation: Isolation) {
    this.#context = context;
    this.task = task;
    this.project = project;
    this.isolation = isolation;
  }

  /** What it is doing now. */
  get detail(): string {
    const card = this.#context.gate.actions.open(this.task.id).find(({ state }) => state === 'pending');
    if (card) return `Waiting for your decision on the network (approval ${card.id})`;
    return this.task.machine.status.progress ?? this.#step;
  }

  stop(reason: string): void {
    this.#abort.abort(new Failure('stopped', reason));
  }

  async carryOut(script: string, points: Points): Promise<Pick<SetUpRun, 'state' | 'detail'>> {
    const { signal } = this.#abort;
    try {
      await this.#runScript(script, signal);
      this.#step = 'Keeping the result';
      await points.makeFrom(this.task, script, [], signal);
      const changed = listItems(this.task.workspace.copies).map(({ name }) => name);
      const dropped = ` Its changes to ${listNames(changed)} were not kept: each task gets your folder as it is.`;
      return { state: 'done', detail: `New tasks start from its result.${changed.length > 0 ? dropped : ''}` };
    } catch (error) {
      if (signal.aborted) return { state: 'stopped', detail: messageOf(signal.reason) };
      if (!(error instanceof Failure)) console.error(error);
      return { state: 'failed', detail: messageOf(error) };
    }
  }

  async #runScript(script: string, signal: AbortSignal): Promise<void> {
    using _awake = this.task.machine.hold();
    const bench = await openBench(this.#context, this.task, 'all', signal);
    using _working = bench.working();
    using network = bench.watchNetwork();
    this.#step = 'Running the script';
    // On the script's first line, so that bash's line numbers are the user's.
    const running = await bench.sandbox.runScript(`set -e; ${script}`, bench.cwd, (data) => this.log.add(data));
    const { status } = await whileAbortable(signal, () => void running.stop(), running.outcome);
    signal.throwIfAborted();
    for (const note of network.notes()) this.log.note(note);
    if (status === 0) return bench.sandbox.stopAll();
    const advice =
      network.notes().length > 0 ? 'Allow the hosts that its output names, or change it' : 'Read its output, mend it';
    throw new Failure('set_up_failed', `The set-up script ended with status ${status}. ${advice}, and run it again.`);
  }
}
