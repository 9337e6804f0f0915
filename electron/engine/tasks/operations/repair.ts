import { join } from 'node:path';
import { Failure, type FailureCode } from '../../../protocol/failure.ts';
import type { Result } from '../../../protocol/methods.ts';
import { settlesWithin } from '../../base/abort.ts';
import { layoutOf } from '../../sandbox/layout.ts';
import { forgetMending } from '../../sandbox/mending.ts';
import type { Backend } from '../../sandbox/sandbox.ts';
import { newId } from '../../store/database.ts';
import { markTemporary } from '../../store/temporary.ts';
import type { Services } from '../services.ts';
import { deleteDirectory } from '../machine/directory.ts';
import { backendOf, recordOf } from '../policy.ts';
import type { Task } from '../task.ts';
import { startScratchSandbox } from '../machine/scratch-sandbox.ts';
import { checkNoCallRuns } from './impact.ts';

const PROBE_MS = 60_000;
/** What a broken machine fails with. Nothing is given up over any other trouble, such as a folder that is away. */
const BROKEN: FailureCode[] = ['vm_disk_damaged', 'vm_boot_failed', 'vm_boot_timeout', 'sandbox_lost', 'sync_failed'];

const OUTCOMES = {
  restart: 'The sandbox was restarted, and works. No file was lost.',
  system:
    "The sandbox's system was replaced, so installed programs and its home folder are gone. The copies of the folders are as they were.",
  disk: "The sandbox's disk was replaced. Its copies were made again, with the collected changes and commits. Installed programs and ignored files are gone.",
  reset:
    'The sandbox was reset. Its copies are made again, with the collected changes and commits. Installed programs and ignored files are gone.',
};

type Step = Result<'task/repair'>['step'];

function record({ chat, gate }: Services, { id }: Task, step: Step | 'reset', actor: string): void {
  chat.addNotice(id, 'notice', OUTCOMES[step], step === 'restart' ? null : OUTCOMES[step]);
  const [tool, detail] = step === 'reset' ? [step, { state: 'done' }] : ['repair', { state: 'done', step }];
  gate.audit.append({ task: id, action: null, event: 'outcome', actor, tool, detail });
}

export async function reset(context: Services, task: Task, actor: string): Promise<void> {
  checkNoCallRuns(task);
  // What a crash left uncollected, or the store has lost, is fetched first, if the sandbox still starts.
  await task.reviewer.list(true).catch(() => {});
  await task.footing.whileOff('The sandbox was reset.', () => task.footing.discard(), true);
  record(context, task, 'reset', actor);
}

/** Null when the sandbox starts, takes its copies and runs a command. */
async function troubleOf(task: Task): Promise<Failure | null> {
  using _awake = task.machine.hold();
  try {
    const sandbox = await task.machine.ensure();
    const probe = sandbox.runScript('true', layoutOf(sandbox).home, () => {}).then(({ outcome }) => outcome);
    if ((await settlesWithin(probe, PROBE_MS)) && (await probe).status === 0) return null;
    return new Failure('sandbox_lost', 'The sandbox starts, but runs no command.');
  } catch (error) {
    if (error instanceof Failure && BROKEN.includes(error.code)) return error;
    throw error;
  }
}

/** Throws when a new machine does not boot either: the fault is then this computer's, and not the task's. */
async function checkOthersBoot({ tasksDirectory: disks }: Services, backend: Backend, signal: AbortSignal): Promise<void> {
  const directory = join(disks, newId('t'));
  markTemporary(directory);
  try {
    // The first start may come from a saved state, and prove nothing of a boot.
    await (await startScratchSandbox(backend, directory, signal)).shutDown();
    await (await startScratchSandbox(backend, directory, signal)).kill();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    throw new Failure(error.code, `A new sandbox does not start either, so nothing was given up. ${error.message}`);
  } finally {
    await deleteDirectory(directory);
  }
}

/** Gives up as little as it takes for the sandbox to work again. */
export async function repair(
  context: Services,
  task: Task,
  actor: string,
  signal: AbortSignal,
): Promise<Result<'task/repair'>> {
  const { footing } = task;
  const backend = backendOf(context, recordOf(context.db, task.id).isolation);
  let step = 'restart' as Step;
  const attempt = async (next: Step, work: () => Promise<unknown>): Promise<Failure | null> => {
    signal.throwIfAborted();
    checkNoCallRuns(task);
    await footing.whileOff('The sandbox was restarted to be repaired.', work, true);
    step = next;
    return troubleOf(task);
  };
  const isTheDisk = (trouble: Failure): boolean => trouble.code === 'vm_disk_damaged';

  try {
    let trouble = await attempt('restart', async () => backend.mend?.(footing.directory, 'check'));
    // The check of a large disk may be all that took too long.
    if (trouble && !isTheDisk(trouble)) trouble = await attempt('restart', () => forgetMending(footing.directory));
    if (trouble && !isTheDisk(trouble)) {
      await task.machine.stop(true, 'The sandbox was restarted to be repaired.');
      await checkOthersBoot(context, backend, signal);
      if (backend.mend) trouble = await attempt('system', async () => backend.mend?.(footing.directory, 'system'));
    }
    trouble &&= await attempt('disk', () => footing.discard());
    // What is broken may be the starting point.
    trouble &&= await attempt('disk', () => footing.discard(true));
    if (trouble) throw trouble;
  } catch (error) {
    // What was given up is told, whether or not it helped.
    if (step !== 'restart') record(context, task, step, actor);
    throw error;
  }
  record(context, task, step, actor);
  context.db.run("UPDATE tasks SET error = NULL WHERE id = ? AND error ->> 'code' GLOB 'vm_*'", task.id);
  task.publish();
  return { step, detail: OUTCOMES[step] };
}
