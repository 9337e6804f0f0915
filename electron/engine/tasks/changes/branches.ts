import { Failure } from '../../../protocol/failure.ts';
import type { BranchResult, PushResult, PushTargets, Repository } from '../../../protocol/git.ts';
import type { Params } from '../../../protocol/methods.ts';
import type { Copy } from '../../folders/copy.ts';
import { takeBranch } from '../../folders/git/branch/branch.ts';
import { listPushTargets, pushBranch } from '../../folders/git/branch/push.ts';
import { isOnSomeRef } from '../../folders/git/host/objects.ts';
import { summarizeRepository } from '../../folders/git/summary.ts';
import { isWorkDelivered, listPendingWork } from '../../folders/git/work/earlier-work.ts';
import { getDeliveredBranch, listRepositories, saveBranch } from '../../folders/git/work/records.ts';
import { listCheckpoints } from '../../folders/history/checkpoints.ts';
import type { Workspace } from '../../folders/workspace.ts';
import { getTask } from '../../store/tables/tasks.ts';
import type { Services } from '../services.ts';

function isRepository(copy: Copy): boolean {
  return !copy.folder.readOnly && (copy.facts.git !== undefined || copy.facts.base !== undefined);
}

/** A task's branches in the user's repositories: one for each folder that is in one. */
export class Branches {
  readonly #services: Pick<Services, 'db' | 'chat' | 'gate' | 'folders'>;
  readonly #workspace: Workspace;

  constructor(services: Pick<Services, 'db' | 'chat' | 'gate' | 'folders'>, workspace: Workspace) {
    this.#services = services;
    this.#workspace = workspace;
  }

  list(): Repository[] {
    const { copies, task } = this.#workspace;
    return copies.filter(isRepository).map((copy) => summarizeRepository(copy, getTask(this.#services.db, task).title));
  }

  /** The branches' names, if together they hold all of the task's unapplied work. Otherwise none. */
  listDelivered(): string[] {
    const { copies } = this.#workspace;
    const done = copies.filter(isWorkDelivered);
    const waits = (copy: Copy): boolean =>
      getDeliveredBranch(copy, '') !== null || (!copy.folder.readOnly && listPendingWork(copy).length > 0);
    if (done.length === 0 || copies.some((copy) => !done.includes(copy) && waits(copy))) return [];
    return [...new Set(done.flatMap((copy) => getDeliveredBranch(copy, '')?.name ?? []))];
  }

  /**
   * Call it inside `Workspace.withLock`. Work whose branch the user has deleted no longer counts as delivered. Returns
   * whether there was any.
   */
  async reopenDeleted(): Promise<boolean> {
    let hasFound = false;
    for (const copy of this.#workspace.copies.filter(
      (each) => isWorkDelivered(each) && listPendingWork(each).length > 0,
    )) {
      const branch = getDeliveredBranch(copy, '');
      if (!branch || (await isOnSomeRef(copy.folder.path, branch.commit))) continue;
      saveBranch(copy, '', { ...branch, work: null });
      hasFound = true;
    }
    return hasFound;
  }

  /** The copy of the folder with that name. Without a name, the first preferred copy, or else the first repository. */
  findCopy(folder: string | undefined, isPreferred: (copy: Copy) => boolean = () => false): Copy {
    const { copies } = this.#workspace;
    const copy = folder
      ? copies.find((each) => each.folder.name === folder)
      : (copies.find(isPreferred) ?? copies.find(isRepository) ?? copies[0]);
    if (!copy)
      throw new Failure('not_found', folder ? `This task has no folder "${folder}".` : 'This task has no folder.');
    return copy;
  }

  /** Call it inside `Workspace.withLock`, with the copy up to date. */
  async take(copy: Copy, { name, from }: Params<'changes/branch'>, actor: string): Promise<BranchResult> {
    const { db, chat, gate, folders } = this.#services;
    const { task } = this.#workspace;
    const latestRequest = listCheckpoints(db, task).findLast(({ number, rewound }) => number > 0 && !rewound);
    const request = { name, from, title: getTask(db, task).title, latestRequest };
    const rules = await this.#workspace.getRules(copy);
    const { hasMoved, ...taken } = await folders.withWriteLock(() => takeBranch(copy, rules, request));
    const { branch, commit, base } = taken;
    const notes = [...taken.notes, ...listRepositories(copy).flatMap(({ problem }) => problem ?? [])];
    if (hasMoved) {
      const detail = { state: 'done', folder: copy.folder.path, branch, commit };
      gate.audit.append({ task, action: null, event: 'outcome', actor, tool: 'branch', detail });
      const text = `The task's work is now the branch ${branch} in ${copy.folder.path}, on top of ${base}. No file there has changed.`;
      chat.addNotice(task, 'notice', [text, ...notes].join(' '));
    }
    return { folder: copy.folder.name, ...taken, notes };
  }

  async listPushTargets(folder: string | undefined): Promise<PushTargets> {
    const copy = this.#findCopyWithBranch(folder);
    return listPushTargets(copy, await this.#workspace.getRules(copy));
  }

  /** Only the user can push. This waits for the network, so it does not take the workspace's lock. */
  async push({ folder, remote }: Params<'branch/push'>, actor: string): Promise<PushResult> {
    const { chat, gate } = this.#services;
    const { task } = this.#workspace;
    const copy = this.#findCopyWithBranch(folder);
    return pushBranch(copy, await this.#workspace.getRules(copy), remote, (pushed, path) => {
      const detail = {
        state: 'done',
        folder: path,
        branch: pushed.branch,
        commit: pushed.commit,
        remote: pushed.remote,
      };
      gate.audit.append({ task, action: null, event: 'outcome', actor, tool: 'push', detail });
      chat.addNotice(task, 'notice', `You pushed the branch ${pushed.branch} of ${path} to ${pushed.remote}.`);
      this.#workspace.announceChanges();
    });
  }

  #findCopyWithBranch(folder: string | undefined): Copy {
    return this.findCopy(folder, (copy) => getDeliveredBranch(copy, '') !== null);
  }
}
