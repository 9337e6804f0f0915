import { messageOf } from '../../../protocol/failure.ts';
import type { Workbench } from '../../agent/tools/tool.ts';
import { unlessAborted } from '../../base/abort.ts';
import type { Services } from '../services.ts';
import { getTaskPolicy } from '../policy.ts';
import type { Task } from '../task.ts';

const UNCOLLECTED =
  'The sandbox stopped straight after this, so the files that it changed may be lost. Look at them before you go on.';

/** The caller holds the machine awake. */
export async function openBench(
  context: Services,
  task: Task,
  host: 'all' | 'hints',
  signal: AbortSignal,
): Promise<Workbench> {
  const { workspace, machine, egress, handovers, activity } = task;
  const wasReady = machine.status.state === 'ready';
  const sandbox = await unlessAborted(machine.ensure(), signal);
  // A start scans the real folders by itself.
  await unlessAborted(workspace.sync({ host: wasReady ? host : 'hints', collect: false, signal }), signal);
  await handovers.deliver(sandbox, signal);
  const collect = (): Promise<string[]> =>
    unlessAborted(workspace.sync({ host: 'none', collect: 'events', signal }), signal)
      .catch((error: unknown) => (signal.aborted ? [] : [error]))
      .then((failures) => (sandbox.isAlive || signal.aborted ? failures : [UNCOLLECTED]))
      .then((failures) => failures.map((failure) => `[Guesthouse] ${messageOf(failure)}`));
  return {
    sandbox,
    handovers,
    jobs: activity.jobs,
    files: workspace.link.files,
    cwd: getTaskPolicy(context.db, task.id).cwd,
    working: () => workspace.working(),
    watchNetwork: () => egress.watch(),
    collect,
  };
}
