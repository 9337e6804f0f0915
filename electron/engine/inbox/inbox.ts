import type { EngineEvent } from '../../protocol/events.ts';
import { getItemSubject, type InboxItem } from '../../protocol/inbox.ts';
import { listUnseenFailedStarts, markRunSeen } from '../store/tables/schedule-runs.ts';
import { markPauseSeen } from '../store/tables/schedules.ts';
import { markEndingSeen } from '../store/tables/turn-endings.ts';
import { Hook } from './hook.ts';
import { ItemLister, toRunItemId } from './items.ts';
import type { InboxServices } from './services.ts';

/** Only these events can mean that the inbox has changed. */
const SOURCE_EVENTS: readonly EngineEvent['type'][] = [
  'task/updated',
  'task/removed',
  'action/updated',
  'schedules/updated',
];

/** Lists what needs the user's attention, records what they have seen, and tells clients and the hook of changes. */
export class Inbox {
  readonly hook: Hook;
  readonly #services: InboxServices;
  readonly #lister: ItemLister;
  /** The list that clients were last told of, as JSON. */
  #published = '[]';
  #isStale = false;
  #isStopped = false;

  constructor(services: InboxServices) {
    this.#services = services;
    this.#lister = new ItemLister(services);
    this.hook = new Hook(services, () => this.list());
  }

  /** Whether the engine has to stay, because an event has yet to reach the hook. */
  get isBusy(): boolean {
    return this.hook.isBusy;
  }

  /** Call it before tasks and schedules are recovered, since what their recovery brings is news. */
  recover(isDatabaseReplaced: boolean): void {
    // An older database does not know which of its events the hook has been run for since.
    if (isDatabaseReplaced) this.hook.forgetEvents();
    this.#services.db.listen(({ type }) => SOURCE_EVENTS.includes(type) && this.#updateSoon());
    this.#updateSoon();
  }

  list(): InboxItem[] {
    return this.#lister.list();
  }

  /** The user has seen how the task's last turn ended. */
  see(task: string): void {
    this.#markSeen(() => markEndingSeen(this.#services.db, task));
  }

  /** Dismisses the items with these ids, or of these tasks and schedules, or else all. What waits always stays. */
  dismiss(ids?: readonly string[]): string[] {
    const { db } = this.#services;
    const wanted = ids && new Set(ids);
    const isWanted = (item: InboxItem): boolean =>
      !wanted || wanted.has(item.id) || wanted.has(item.task ?? '') || wanted.has(item.schedule ?? '');
    const items = this.list().filter((item) => item.group !== 'waiting' && isWanted(item));
    const dismissed = new Set(items.map(({ id }) => id));
    this.#markSeen(() => {
      for (const item of items) {
        if (item.task) markEndingSeen(db, item.task);
        else if (item.kind === 'schedule_paused') markPauseSeen(db, getItemSubject(item));
      }
      for (const { id } of listUnseenFailedStarts(db)) if (dismissed.has(toRunItemId(id))) markRunSeen(db, id);
    });
    return [...dismissed];
  }

  /** Call it each second. It makes up for an update that failed, as on a full disk. */
  tick(): void {
    if (this.#isStale) this.#update();
    this.hook.runQueued();
  }

  /** Events that are still queued are left for the next engine. */
  async shutDown(): Promise<void> {
    this.#isStopped = true;
    await this.hook.shutDown();
  }

  /** The hook is run for an event however soon the user sees it, so it is told first. */
  #markSeen(mark: () => void): void {
    this.hook.queueNews();
    this.#services.db.transaction(mark);
    this.#updateSoon();
  }

  #updateSoon(): void {
    if (this.#isStale) return;
    this.#isStale = true;
    setImmediate(() => {
      try {
        this.#update();
      } catch {
        // The next tick tries again, and reports the error.
      }
    });
  }

  #update(): void {
    if (this.#isStopped) return;
    const items = this.list();
    const json = JSON.stringify(items);
    if (json !== this.#published) this.#services.db.emit({ type: 'inbox/updated' });
    this.#published = json;
    this.hook.queueNews(items);
    this.#isStale = false;
  }
}
