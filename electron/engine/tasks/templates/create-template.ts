import { join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { ISOLATIONS } from '../../../protocol/isolation.ts';
import { deleteHistory } from '../../agent/acp/agent-process.ts';
import { getProfile } from '../../agent/acp/profiles/all.ts';
import { unlessAborted } from '../../base/abort.ts';
import { removeTree } from '../../base/trees.ts';
import { FileService } from '../../folders/guest/file-service.ts';
import { runGuestProgram } from '../../folders/guest/program.ts';
import { detectSignIn, removeSignInFiles } from '../../folders/guest/sign-ins.ts';
import { listDrives, mountFolderImage } from '../../folders/image/mounted.ts';
import { deleteReference, readReference } from '../../folders/image/reference.ts';
import { type KeptPath, listKeepablePaths, stripCopies } from '../../folders/templates/kept-paths.ts';
import { copySeenToTemplate, findExposure } from '../../folders/templates/seen-files.ts';
import { getLayout, getSandboxRoot, getSandboxSelector } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { getTask } from '../../store/tables/tasks.ts';
import { startScratchSandbox } from '../machine/scratch-sandbox.ts';
import { checkNotWorking } from '../operations/guards.ts';
import { checkFitForTemplate } from '../operations/sign-in-guards.ts';
import type { Services } from '../services.ts';
import type { Task } from '../task.ts';

/** Runs in the sandbox's home folder. */
const WIPE_HOME = 'rm -rf attachments .attached .bash_history .python_history .node_repl_history .viminfo .lesshst';
/**
 * Only for a sandbox with a system of its own. A fence's scratch folders are emptied from outside, since on macOS these
 * are the host's. A container's commands are root already, and its image may lack sudo.
 */
const WIPE_HOME_AND_SCRATCH = `$([ "$(id -u)" = 0 ] || echo sudo -n) sh -c '${WIPE_HOME} && mkdir -p /tmp /var/tmp && find /tmp/ /var/tmp/ /dev/shm/ -mindepth 1 -delete'`;

interface TemplateOptions {
  id: string;
  directory: string;
  isFromScript: boolean;
  /** The names of kept paths to leave out. */
  without: readonly string[];
  signal: AbortSignal;
}

/** The withheld paths, such as node_modules, that a template would keep of the task's copies. It starts the sandbox. */
export async function findKeptPaths(
  { machine, workspace }: Pick<Task, 'machine' | 'workspace'>,
  isFromScript: boolean,
  signal: AbortSignal,
): Promise<KeptPath[]> {
  const { db } = workspace.folders.stores;
  checkFitForTemplate(db, workspace.task);
  using _awake = machine.hold();
  await unlessAborted(machine.ensure(), signal);
  const [failure] = await workspace.lockAndSync({ host: 'all', collect: true, signal });
  if (failure) throw failure;
  checkFitForTemplate(db, workspace.task);
  return listKeepablePaths(workspace.copies, isFromScript);
}

/**
 * Clones the task's disk into `directory`, and strips the task's work from the clone, so that only what was installed
 * remains. A new task makes its copies from nothing, as any task does, so no change, commit or stale file comes along.
 */
export async function createTemplate(
  { db, folders, isolations }: Pick<Services, 'db' | 'folders' | 'isolations'>,
  task: Pick<Task, 'id' | 'isWorking' | 'machine' | 'disk' | 'workspace'>,
  { id, directory, isFromScript, without, signal }: TemplateOptions,
): Promise<KeptPath[]> {
  const { isolation, agent } = getTask(db, task.id);
  checkNotWorking(task);
  const names = new Set((await findKeptPaths(task, isFromScript, signal)).map(({ name }) => name));
  const roots = task.workspace.copies.map(({ folder }) => folder.path);
  const exposed = await findExposure(db, { task: task.id }, roots);
  if (exposed) {
    throw new Failure(
      'usage',
      `This sandbox has seen ${exposed}, and may hold its contents anywhere. Reset it, or keep another task.`,
    );
  }
  const unknown = without.find((name) => !names.has(name));
  if (unknown !== undefined) throw new Failure('not_found', `"${unknown}" is not among what would be kept.`);

  checkNotWorking(task);
  const reason = 'The sandbox was paused to be kept as a starting point.';
  const { copies, wanted } = await task.machine.whileOff('suspend', reason, async () => {
    await task.disk.cloneTo(directory);
    // The task's ledger describes the clone only until the task's sandbox runs again.
    copySeenToTemplate(db, task.id, id);
    const { copies } = task.workspace;
    return { copies, wanted: listKeepablePaths(copies, isFromScript).filter(({ name }) => !without.includes(name)) };
  });

  const store = folders.images;
  const start = (): Promise<Sandbox> =>
    startScratchSandbox(
      isolations.getBackend(isolation, getSandboxSelector(db, task.id)),
      directory,
      signal,
      listDrives(store, readReference(directory)),
    );
  let sandbox = await start();
  try {
    const files = new FileService((restart) => sandbox.openFileService(restart));
    await mountFolderImage({ store, directory, sandbox, files, fresh: [], signal, onNotice() {}, onRevoked() {} });
    const kept = await stripCopies(files, copies, wanted, signal);
    await detectSignIn(db, task.id, files, { thorough: true, signal });
    checkFitForTemplate(db, task.id);
    if (agent) {
      await removeSignInFiles(db, task.id, files, signal);
      await deleteHistory(sandbox, getProfile(db, agent.name), signal);
    }
    const wipe = ISOLATIONS[isolation].hasOwnSystem ? WIPE_HOME_AND_SCRATCH : WIPE_HOME;
    await runGuestProgram(sandbox, ['/bin/sh', '-c', wipe], {
      ...{ cwd: getLayout(sandbox).home, limit: 20_000, signal },
      failure: ['sync_failed', "The task's attachments and scratch files could not be taken out of the starting point"],
    });
    await sandbox.reclaim();
    await sandbox.shutDown();
    await deleteReference(directory);
    for (const name of ['tmp', 'scratch']) await removeTree(join(getSandboxRoot(directory), name));
    // The clone resumed with the task's memory, and with whatever root had left running. New tasks get a fresh boot.
    sandbox = await start();
    await sandbox.suspend();
    return kept;
  } catch (error) {
    await sandbox.kill();
    throw error;
  }
}
