import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import type { SetUpRun } from '../../../protocol/maintenance.ts';
import { JobLog } from '../../agent/tools/jobs/log.ts';
import { whileAbortable } from '../../base/abort.ts';
import { listItems } from '../../folders/changes/review.ts';
import type { Gate } from '../../gate/gate.ts';
import type { Task } from '../task.ts';
import { listNames } from '../wording.ts';
import type { TemplateKey } from './setup-table.ts';
import type { TemplateStore } from './template-store.ts';

/** One run of a project's set-up script, in a task of its own, so that its network passes the gate like any other. */
export class ScriptRun {
  readonly key: TemplateKey;
  readonly task: Task;
  readonly log = new JobLog();
  readonly #gate: Gate;
  readonly #abort = new AbortController();
  #step = 'Starting the sandbox';

  constructor(gate: Gate, task: Task, key: TemplateKey) {
    this.#gate = gate;
    this.task = task;
    this.key = key;
  }

  /** What it is doing now. */
  get detail(): string {
    const card = this.#gate.actions.listOpen(this.task.id).find(({ state }) => state === 'pending');
    if (card) return `Waiting for your decision on the network (approval ${card.id})`;
    return this.task.machine.status.progress ?? this.#step;
  }

  stop(reason: string): void {
    this.#abort.abort(new Failure('stopped', reason));
  }

  async execute(script: string, templates: TemplateStore): Promise<Pick<SetUpRun, 'state' | 'detail'>> {
    const { signal } = this.#abort;
    try {
      await this.#runScript(script, signal);
      this.#step = 'Keeping the result';
      await templates.createFrom(this.task, script, [], signal);
      const changed = listItems(this.task.workspace.copies).map(({ name }) => name);
      const dropped = ` Its changes to ${listNames(changed)} were not kept: each task gets your folder as it is.`;
      return { state: 'done', detail: `New tasks start from its result.${changed.length > 0 ? dropped : ''}` };
    } catch (error) {
      if (signal.aborted) return { state: 'stopped', detail: getErrorMessage(signal.reason) };
      if (!(error instanceof Failure)) console.error(error);
      return { state: 'failed', detail: getErrorMessage(error) };
    }
  }

  async #runScript(script: string, signal: AbortSignal): Promise<void> {
    using _awake = this.task.machine.hold();
    const context = await this.task.openToolContext('all', signal);
    using _working = context.markBusy();
    using network = context.watchNetwork();
    this.#step = 'Running the script';
    // `set -e` shares the script's first line, so that the line numbers in bash's errors are the user's.
    const running = await context.sandbox.runScript(`set -e; ${script}`, context.cwd, (data) => this.log.add(data));
    const { status } = await whileAbortable(signal, () => void running.stop(), running.outcome);
    signal.throwIfAborted();
    for (const note of network.notes()) this.log.addNote(note);
    if (status === 0) return context.sandbox.stopAll();
    const advice =
      network.notes().length > 0 ? 'Allow the hosts that its output names, or change it' : 'Read its output, mend it';
    throw new Failure('set_up_failed', `The set-up script ended with status ${status}. ${advice}, and run it again.`);
  }
}
