import { join } from 'node:path';
import { Failure, type FailureCode, isSandboxStartCode } from '../../../protocol/failure.ts';
import type { Result } from '../../../protocol/methods.ts';
import { settlesWithin } from '../../base/abort.ts';
import { getLayout, getSandboxSelector } from '../../sandbox/layout.ts';
import type { Backend } from '../../sandbox/sandbox.ts';
import { clearRepairRequest } from '../../sandbox/vm/repair-request.ts';
import { newId } from '../../store/database.ts';
import { findTask, getTask, updateTask } from '../../store/tables/tasks.ts';
import { withdrawTemplateOffer } from '../../store/tables/template-offers.ts';
import { markTemporary } from '../../store/temporary.ts';
import { deleteDirectory } from '../machine/directory.ts';
import { startScratchSandbox } from '../machine/scratch-sandbox.ts';
import type { Services } from '../services.ts';
import type { Task } from '../task.ts';
import { checkNoCallRuns } from './guards.ts';

const PROBE_MS = 60_000;
/** A repair discards nothing over any other failure, such as a real folder that is missing. */
const BROKEN_SANDBOX_CODES: FailureCode[] = [
  'vm_disk_damaged',
  'vm_boot_failed',
  'vm_boot_timeout',
  'container_failed',
  'sandbox_lost',
  'sync_failed',
];

const RESTARTED = 'The sandbox was restarted to be repaired.';
const OUTCOMES = {
  restart: 'The sandbox was restarted, and works. No file was lost.',
  system:
    "The sandbox's system was replaced, so installed programs and its home folder are gone. The copies of the folders are as they were.",
  disk: "The sandbox's disk was replaced. Its copies were made again, with the collected changes and commits. Installed programs and ignored files are gone.",
  reset:
    'The sandbox was reset. Its copies are made again, with the collected changes and commits. Installed programs and ignored files are gone.',
};

type RepairServices = Pick<Services, 'db' | 'chat' | 'gate' | 'containers' | 'isolations' | 'tasksDirectory'>;
type Step = Result<'task/repair'>['step'];

function recordOutcome({ db, chat, gate }: RepairServices, { id }: Task, step: Step | 'reset', actor: string): void {
  chat.addNotice(id, 'notice', OUTCOMES[step], step === 'restart' ? null : OUTCOMES[step]);
  if (step !== 'restart') withdrawTemplateOffer(db, getTask(db, id).project, id);
  const [tool, detail] = step === 'reset' ? [step, { state: 'done' }] : ['repair', { state: 'done', step }];
  gate.audit.append({ task: id, action: null, event: 'outcome', actor, tool, detail });
}

/** Replaces the task's disk. The collected changes and commits go into the new one. */
export async function resetSandbox(services: RepairServices, task: Task, actor: string): Promise<void> {
  checkNoCallRuns(task);
  // What a crash left uncollected, or the store has lost, is fetched first, if the sandbox still starts.
  await task.reviewer.refresh().catch(() => {});
  await task.machine.whileOff('stop', 'The sandbox was reset.', () => task.disk.discard());
  recordOutcome(services, task, 'reset', actor);
}

/** Null when the sandbox starts, takes its copies and runs a command. */
async function probeSandbox(task: Task): Promise<Failure | null> {
  using _awake = task.machine.hold();
  // An earlier failure must not pass for the result of this step, since the next step gives up more.
  task.workspace.forgetFailures();
  try {
    const sandbox = await task.machine.ensure();
    const probe = sandbox.runScript('true', getLayout(sandbox).home, () => {}).then(({ outcome }) => outcome);
    if ((await settlesWithin(probe, PROBE_MS)) && (await probe).status === 0) return null;
    return new Failure('sandbox_lost', 'The sandbox starts, but runs no command.');
  } catch (error) {
    if (error instanceof Failure && BROKEN_SANDBOX_CODES.includes(error.code)) return error;
    throw error;
  }
}

/** Throws when a new machine does not boot either: the fault is then this computer's, and not the task's. */
async function checkNewSandboxBoots(
  { containers, tasksDirectory }: RepairServices,
  backend: Backend,
  signal: AbortSignal,
): Promise<void> {
  const directory = join(tasksDirectory, newId('t'));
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
    containers.cleanUpSoon();
  }
}

/** Tries the steps in order of what they lose, until the sandbox works: a restart, a new system, a new disk. */
export async function repairSandbox(
  services: RepairServices,
  task: Task,
  actor: string,
  signal: AbortSignal,
): Promise<Result<'task/repair'>> {
  const { disk } = task;
  const backend = services.isolations.getBackend(
    getTask(services.db, task.id).isolation,
    getSandboxSelector(services.db, task.id),
  );
  let step = 'restart' as Step;
  const attempt = async (next: Step, work: () => Promise<unknown>): Promise<Failure | null> => {
    signal.throwIfAborted();
    checkNoCallRuns(task);
    await task.machine.whileOff('stop', RESTARTED, work);
    step = next;
    return probeSandbox(task);
  };
  const isDiskDamage = (failure: Failure): boolean => failure.code === 'vm_disk_damaged';

  try {
    let failure = await attempt('restart', async () => backend.repair?.(disk.directory, 'check'));
    // The check of a large disk may be all that took too long.
    if (failure && !isDiskDamage(failure)) failure = await attempt('restart', () => clearRepairRequest(disk.directory));
    if (failure && !isDiskDamage(failure)) {
      await task.machine.stop(RESTARTED);
      await checkNewSandboxBoots(services, backend, signal);
      if (backend.repair) failure = await attempt('system', async () => backend.repair?.(disk.directory, 'system'));
    }
    failure &&= await attempt('disk', () => disk.discard());
    // The project's template may be what is broken.
    failure &&= await attempt('disk', () => disk.discard({ skipTemplate: true }));
    if (failure) throw failure;
  } catch (error) {
    // The user is told what was discarded, even though it did not help.
    if (step !== 'restart') recordOutcome(services, task, step, actor);
    throw error;
  }
  recordOutcome(services, task, step, actor);
  if (isSandboxStartCode(findTask(services.db, task.id)?.error?.code))
    updateTask(services.db, task.id, { error: null });
  task.publish();
  return { step, detail: OUTCOMES[step] };
}
