import { lstatSync } from 'node:fs';
import pLimit from 'p-limit';
import type { Params } from '../../../protocol/methods.ts';
import { listOverrides } from '../../folders/host/withholding/overrides.ts';
import { joinPath } from '../../folders/state/paths.ts';
import { deleteUnseenTask } from '../operations/remove.ts';
import type { Services } from '../services.ts';
import type { DraftFactory, Task } from '../task.ts';

/** How long a draft is kept after the user last typed, unless sandboxes go to sleep sooner. */
const DRAFT_LIFETIME_MS = 2 * 60 * 1000;

/** File times are this coarse on some disks. */
const FILE_TIME_MARGIN_MS = 2000;

type DraftParams = Pick<Params<'task/create'>, 'folders' | 'isolation'>;

/** A sandbox's git history keeps whatever it was given, so a draft is not used once an ignore file has changed. */
function hasNewIgnoreFile(task: Task, since: number): boolean {
  return task.workspace.copies.some((copy) => {
    return copy.ledger.parents().some((parent) => {
      try {
        const file = lstatSync(copy.host.toAbsolute(joinPath(parent, '.guesthouseignore')), { throwIfNoEntry: false });
        return file !== undefined && file.ctimeMs > since - FILE_TIME_MARGIN_MS;
      } catch {
        return true;
      }
    });
  });
}

/**
 * The task that the user is about to start, made ready while they type. No client is told of it, nothing runs in it, and
 * there is one at most. It becomes theirs only if they start a task with the very same folders and exceptions.
 */
export class Drafts {
  readonly #services: Services;
  readonly #factory: DraftFactory;
  readonly #queue = pLimit(1);
  #draft: { task: Task; key: string; since: number } | null = null;
  #timer: NodeJS.Timeout | undefined;

  constructor(services: Services, factory: DraftFactory) {
    this.#services = services;
    this.#factory = factory;
  }

  get task(): Task | null {
    return this.#draft?.task ?? null;
  }

  /** Settles when the draft's sandbox is ready, or has failed to start. */
  async warm(params: DraftParams): Promise<void> {
    const task = await this.#queue(async () => {
      const key = await this.#keyOf(params);
      if (this.#draft?.key !== key) await this.#drop();
      this.#draft ??= { since: Date.now(), task: await this.#factory.createDraft(params), key };
      clearTimeout(this.#timer);
      return this.#draft.task;
    });
    await task.machine.warm();
    if (this.task !== task) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.drop(), Math.min(this.#services.idleMs, DRAFT_LIFETIME_MS)).unref();
  }

  /** Hands out the draft if it was made with the same parameters. The caller has to promote its row. */
  take(params: DraftParams): Promise<Task | null> {
    return this.#queue(async () => {
      const draft = this.#draft;
      if (!draft || draft.key !== (await this.#keyOf(params))) return null;
      if (hasNewIgnoreFile(draft.task, draft.since)) return this.#drop().then(() => null);
      this.#draft = null;
      return draft.task;
    });
  }

  drop(): Promise<void> {
    return this.#queue(() => this.#drop());
  }

  async #drop(): Promise<void> {
    const task = this.task;
    this.#draft = null;
    if (task) await deleteUnseenTask(this.#services, task);
  }

  async #keyOf({ folders, isolation }: DraftParams): Promise<string> {
    const described = [];
    for (const { path, readOnly } of folders) {
      const real = await this.#factory.resolveFolder(path);
      described.push([real, readOnly ?? false, listOverrides(this.#services.db, real)]);
    }
    return JSON.stringify([isolation ?? 'vm', described]);
  }
}
