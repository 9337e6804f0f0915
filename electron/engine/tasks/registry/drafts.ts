import { lstatSync } from 'node:fs';
import pLimit from 'p-limit';
import type { Params } from '../../../protocol/methods.ts';
import { overridesOf } from '../../folders/host/overrides.ts';
import { joinPath } from '../../folders/names.ts';
import type { Database } from '../../store/database.ts';
import type { Task } from '../task.ts';

/** After the last key, unless sandboxes idle out sooner. */
const KEPT_MS = 2 * 60 * 1000;

/** File times are this coarse on some disks. */
const MARGIN_MS = 2000;

type Wish = Pick<Params<'task/create'>, 'folders' | 'isolation'>;

/** What a machine was once given cannot be taken back from its git history, so a file that is kept out since rules it out. */
function hasNewIgnores(db: Database, task: Task, since: number): boolean {
  return task.workspace.copies.some((copy) => {
    const folders = db.all<{ parent: string }>(
      "SELECT DISTINCT parent FROM paths WHERE owner = ? UNION SELECT ''",
      copy.id,
    );
    return folders.some(({ parent }) => {
      try {
        const file = lstatSync(copy.host.at(joinPath(parent, '.guesthouseignore')), { throwIfNoEntry: false });
        return file !== undefined && file.ctimeMs > since - MARGIN_MS;
      } catch {
        return true;
      }
    });
  });
}

export interface DraftHooks {
  /** Makes a task that is marked as a draft. */
  create(wish: Wish): Promise<Task>;
  /** The real path of a folder that may be connected. */
  admit(path: string): Promise<string>;
}

/**
 * The task that the user is about to start, made ready while they type. No client is told of it, nothing runs in it, and
 * there is one at most. It becomes theirs only if they start a task with the very same folders and exceptions.
 */
export class Drafts {
  readonly #db: Database;
  readonly #keptMs: number;
  readonly #hooks: DraftHooks;
  readonly #queue = pLimit(1);
  #draft: { task: Task; key: string; since: number } | null = null;
  #timer: NodeJS.Timeout | undefined;

  constructor(db: Database, idleMs: number, hooks: DraftHooks) {
    this.#db = db;
    this.#keptMs = Math.min(idleMs, KEPT_MS);
    this.#hooks = hooks;
  }

  get task(): Task | null {
    return this.#draft?.task ?? null;
  }

  /** Settles when it is ready, or has been given up. */
  async warm(wish: Wish): Promise<void> {
    const task = await this.#queue(async () => {
      const key = await this.#keyOf(wish);
      if (this.#draft?.key !== key) await this.#drop();
      this.#draft ??= { since: Date.now(), task: await this.#hooks.create(wish), key };
      clearTimeout(this.#timer);
      return this.#draft.task;
    });
    await task.machine.warm();
    if (this.task !== task) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.drop(), this.#keptMs).unref();
  }

  /** The draft, if it is what is wished for. It is still marked as one, and its taker has to end that. */
  take(wish: Wish): Promise<Task | null> {
    return this.#queue(async () => {
      const draft = this.#draft;
      if (!draft || draft.key !== (await this.#keyOf(wish))) return null;
      if (hasNewIgnores(this.#db, draft.task, draft.since)) return this.#drop().then(() => null);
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
    await task?.delete();
  }

  async #keyOf({ folders, isolation }: Wish): Promise<string> {
    const described = [];
    for (const { path, readOnly } of folders) {
      const real = await this.#hooks.admit(path);
      described.push([real, readOnly ?? false, overridesOf(this.#db, real)]);
    }
    return JSON.stringify([isolation ?? 'vm', described]);
  }
}
