import { join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { unlessAborted } from '../../base/abort.ts';
import { removeTree } from '../../base/trees.ts';
import { runProgram } from '../../folders/guest/program.ts';
import { FileService } from '../../folders/guest/service.ts';
import { type Kept, keepable, stripCopies } from '../../folders/kept.ts';
import { exposedBy } from '../../folders/seen.ts';
import { layoutOf, roomIn } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Services } from '../services.ts';
import { backendOf, recordOf } from '../policy.ts';
import type { Task } from '../task.ts';
import { startScratchSandbox } from '../machine/scratch-sandbox.ts';
import { checkAtRest } from '../operations/impact.ts';

/** Run in the sandbox's home. */
const PERSONAL = 'rm -rf attachments .attached .bash_history .python_history .node_repl_history .viminfo .lesshst';
/** For a virtual machine. A fence's are emptied from outside, since on macOS these paths are the host's. */
const SCRATCH = `sudo -n sh -c '${PERSONAL} && find /tmp/ /var/tmp/ /dev/shm/ -mindepth 1 -delete'`;

export interface Distilling {
  ofScript: boolean;
  /** Names of what is not to be kept. */
  without: readonly string[];
  signal: AbortSignal;
  /** Called while the task's ledger still describes the clone. */
  onCloned(): void;
}

/** What a starting point would keep of the task's copies as they are now. It starts the sandbox to find out. */
export async function lookForKept(task: Task, ofScript: boolean, signal: AbortSignal): Promise<Kept[]> {
  using _awake = task.machine.hold();
  await unlessAborted(task.machine.ensure(), signal);
  const [failure] = await task.workspace.sync({ host: 'all', collect: true, signal });
  if (failure) throw failure;
  return keepable(task.workspace.copies, ofScript);
}

/**
 * Makes `directory` a machine with the task's programs and without its work. A new task then makes its copies from
 * nothing, as any task does, so that no change, commit or stale file can come along.
 */
export async function distil(context: Services, task: Task, directory: string, options: Distilling): Promise<Kept[]> {
  const { ofScript, without, signal } = options;
  const { isolation } = recordOf(context.db, task.id);
  checkAtRest(task);
  const names = new Set((await lookForKept(task, ofScript, signal)).map(({ name }) => name));
  const roots = task.workspace.copies.map(({ folder }) => folder.path);
  const exposed = await exposedBy(context.db, { task: task.id }, roots);
  if (exposed) {
    throw new Failure(
      'usage',
      `This sandbox has seen ${exposed}, and may hold its contents anywhere. Reset it, or keep another task.`,
    );
  }
  const unknown = without.find((name) => !names.has(name));
  if (unknown !== undefined) throw new Failure('not_found', `"${unknown}" is not among what would be kept.`);

  checkAtRest(task);
  const { copies, wanted } = await task.footing.whileOff(
    'The sandbox was paused to be kept as a starting point.',
    async () => {
      await task.footing.cloneTo(directory);
      options.onCloned();
      const { copies } = task.workspace;
      return { copies, wanted: keepable(copies, ofScript).filter(({ name }) => !without.includes(name)) };
    },
  );

  const start = (): Promise<Sandbox> => startScratchSandbox(backendOf(context, isolation), directory, signal);
  let sandbox = await start();
  try {
    const kept = await stripCopies(
      new FileService((restart) => sandbox.openFileService(restart)),
      copies,
      wanted,
      signal,
    );
    await runProgram(sandbox, ['/bin/sh', '-c', isolation === 'vm' ? SCRATCH : PERSONAL], {
      ...{ cwd: layoutOf(sandbox).home, limit: 20_000, signal },
      failure: ['sync_failed', "The task's attachments and scratch files could not be taken out of the starting point"],
    });
    await sandbox.reclaim();
    await sandbox.shutDown();
    for (const name of ['tmp', 'scratch']) await removeTree(join(roomIn(directory), name));
    // It woke with the task's memory, and whatever root had left running. New tasks wake from a fresh boot.
    sandbox = await start();
    await sandbox.suspend();
    return kept;
  } catch (error) {
    await sandbox.kill();
    throw error;
  }
}
