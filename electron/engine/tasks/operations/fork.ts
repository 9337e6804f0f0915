import { constants } from 'node:fs';
import { copyFile, link, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { hasFullAccess } from '../../../protocol/isolation.ts';
import { MAX_TITLE_LENGTH } from '../../../protocol/settings.ts';
import { Journal } from '../../folders/writer/journal.ts';
import { syncDirectory } from '../../store/blobs.ts';
import { newId } from '../../store/database.ts';
import { getTask, updateTask } from '../../store/tables/tasks.ts';
import { markTemporary, unmarkTemporary } from '../../store/temporary.ts';
import { deleteDirectory, FILES_DIRECTORY } from '../machine/directory.ts';
import type { Services } from '../services.ts';
import type { Task, TaskLookup } from '../task.ts';
import { FORK_SUFFIX } from '../wording.ts';
import { forkRows } from './fork-rows.ts';
import { checkNotWorking } from './guards.ts';
import { auditIsolation, tightenModeForFullAccess } from './isolate.ts';

/** Attachments and offered files never change, so the two tasks can share their bytes. */
async function shareFiles({ files, disk }: Pick<Task, 'files' | 'disk'>, directory: string): Promise<void> {
  const shared = files.list();
  if (shared.length === 0) return;
  await mkdir(join(directory, FILES_DIRECTORY), { recursive: true, mode: 0o700 });
  for (const { id } of shared) {
    const [from, to] = [join(disk.directory, FILES_DIRECTORY, id), join(directory, FILES_DIRECTORY, id)];
    await link(from, to).catch(() => copyFile(from, to, constants.COPYFILE_FICLONE));
  }
  await syncDirectory(join(directory, FILES_DIRECTORY));
}

/** The fork's files are made first and marked as temporary. One transaction then makes it a task. */
export async function forkTask(
  services: Pick<Services, 'db' | 'chat' | 'gate' | 'tasksDirectory'>,
  tasks: TaskLookup,
  source: Task,
  actor: string,
): Promise<Task> {
  const { db, chat, gate, tasksDirectory } = services;
  const id = newId('t');
  const directory = join(tasksDirectory, id);
  /** Returns whether the source has an offer of changes. */
  const insertFork = (sharedFiles: number): boolean => {
    checkNotWorking(source);
    if (source.files.list().length !== sharedFiles)
      throw new Failure('usage', 'The task went on meanwhile. Try again.');
    if (Journal.listUnfinished(db, source.id).length > 0)
      throw new Failure(
        'usage',
        'An apply of this task was cut off. Put its folder back and look at its changes first.',
      );
    const { title: sourceTitle, isolation } = getTask(db, source.id);
    const name = sourceTitle || 'Untitled task';
    forkRows(db, source.id, id);
    // A fork of a run is no run, but it loses none of the schedule's restrictions.
    for (const { effect, kind, pattern, scope, where } of gate.rules.listInForce(source.id))
      if (scope === 'schedule' && effect !== 'allow')
        gate.rules.add({ effect, kind, pattern, scope: 'task', task: id, origin: `Taken from ${where}` }, actor);
    if (hasFullAccess(isolation)) auditIsolation(services, id, null, actor);
    tightenModeForFullAccess(services, id, actor);
    const title = name.slice(0, MAX_TITLE_LENGTH - FORK_SUFFIX.length).toWellFormed() + FORK_SUFFIX;
    updateTask(db, id, { title, created_at: Date.now() });
    chat.addNotice(id, 'notice', `Forked from "${name}". What that task applied can be undone only there.`);
    const detail = { state: 'done', from: source.id };
    gate.audit.append({ task: id, action: null, event: 'outcome', actor, tool: 'fork', detail });
    db.emit({ type: 'rules/updated' });
    return gate.actions.listOpen(source.id).some(({ kind }) => kind === 'apply');
  };

  checkNotWorking(source);
  let hasOffer: boolean;
  markTemporary(directory);
  try {
    hasOffer = await source.machine.whileOff('suspend', 'The sandbox was paused to be forked.', async () => {
      if (source.disk.exists) await source.disk.cloneTo(directory);
      return source.workspace.withLock(async () => {
        const sharedFiles = source.files.list().length;
        await shareFiles(source, directory);
        await syncDirectory(tasksDirectory);
        return db.transaction(() => insertFork(sharedFiles));
      });
    });
  } catch (error) {
    await deleteDirectory(directory);
    throw error;
  }
  unmarkTemporary(directory);
  const fork = tasks.get(id);
  fork.publish();
  if (hasOffer) fork.approvals.offer();
  return fork;
}
