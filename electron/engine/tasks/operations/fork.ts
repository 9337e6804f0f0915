import { constants } from 'node:fs';
import { copyFile, link, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { LONGEST_TITLE } from '../../../protocol/desk.ts';
import { Failure } from '../../../protocol/failure.ts';
import { Journal } from '../../folders/writer/journal.ts';
import { syncDirectory } from '../../store/blobs.ts';
import { newId } from '../../store/database.ts';
import { markTemporary, unmarkTemporary } from '../../store/temporary.ts';
import type { Services } from '../services.ts';
import { deleteDirectory, FILES_DIRECTORY } from '../machine/directory.ts';
import { settleFork } from './isolate.ts';
import { recordOf } from '../policy.ts';
import type { Task } from '../task.ts';
import type { TaskRegistry } from '../registry/registry.ts';
import { checkAtRest } from './impact.ts';
import { forkRows } from './fork-rows.ts';

const MARK = ' (fork)';

/** They never change, so the two tasks can share their bytes. */
async function shareHandovers(source: Task, directory: string): Promise<void> {
  const files = source.handovers.list();
  if (files.length === 0) return;
  await mkdir(join(directory, FILES_DIRECTORY), { recursive: true, mode: 0o700 });
  for (const { id } of files) {
    const [from, to] = [join(source.footing.directory, FILES_DIRECTORY, id), join(directory, FILES_DIRECTORY, id)];
    await link(from, to).catch(() => copyFile(from, to, constants.COPYFILE_FICLONE));
  }
  await syncDirectory(join(directory, FILES_DIRECTORY));
}

/** The fork's files are made first, and one transaction makes it a task. Until then they are temporary. */
export async function fork(context: Services, tasks: TaskRegistry, source: Task, actor: string): Promise<Task> {
  const { db, chat, gate, tasksDirectory: disks } = context;
  const id = newId('t');
  const directory = join(disks, id);
  const commit = (known: number): boolean => {
    checkAtRest(source);
    if (source.handovers.list().length !== known) throw new Failure('usage', 'The task went on meanwhile. Try again.');
    if (Journal.unfinished(db, source.id).length > 0)
      throw new Failure(
        'usage',
        'An apply of this task was cut off. Put its folder back and look at its changes first.',
      );
    const name = recordOf(db, source.id).title || 'Untitled task';
    forkRows(db, source.id, id);
    settleFork(context, id, actor);
    const title = name.slice(0, LONGEST_TITLE - MARK.length).toWellFormed() + MARK;
    db.run('UPDATE tasks SET title = ?, created_at = ? WHERE id = ?', title, Date.now(), id);
    chat.addNotice(id, 'notice', `Forked from "${name}". What that task applied can be undone only there.`);
    const detail = { state: 'done', from: source.id };
    gate.audit.append({ task: id, action: null, event: 'outcome', actor, tool: 'fork', detail });
    db.emit({ type: 'rules/updated' });
    return gate.actions.open(source.id).some(({ kind }) => kind === 'apply');
  };

  checkAtRest(source);
  let wasOffered: boolean;
  markTemporary(directory);
  try {
    wasOffered = await source.footing.whileOff('The sandbox was paused to be forked.', async () => {
      if (source.footing.hasMachine) await source.footing.cloneTo(directory);
      return source.workspace.exclusive(async () => {
        const known = source.handovers.list().length;
        await shareHandovers(source, directory);
        await syncDirectory(disks);
        return db.transaction(() => commit(known));
      });
    });
  } catch (error) {
    await deleteDirectory(directory);
    throw error;
  }
  unmarkTemporary(directory);
  const twin = tasks.get(id);
  twin.publish();
  if (wasOffered) twin.applies.offer();
  return twin;
}
