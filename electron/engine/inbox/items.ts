import { basename } from 'node:path';
import { plural } from '../../protocol/format.ts';
import { INBOX_GROUP_LABELS, type InboxItem } from '../../protocol/inbox.ts';
import { describePauseCause } from '../../protocol/task.ts';
import type { PendingAction } from '../gate/actions.ts';
import { listTaskFolders } from '../store/tables/copies.ts';
import { findTaskSchedule, listUnseenFailedStarts } from '../store/tables/schedule-runs.ts';
import { findSchedule, listUnseenPauses, type ScheduleRecord } from '../store/tables/schedules.ts';
import { findTask, type TaskRecord } from '../store/tables/tasks.ts';
import { findTurnEnding, listUnseenEndings, type TurnEndingRecord } from '../store/tables/turn-endings.ts';
import type { InboxServices } from './services.ts';
import { listAppliedInTurn, listLeftWork } from './turn-result.ts';
import { describeWaiting, toDetail, toMarkdownDetail } from './waiting.ts';

type Wording = Pick<InboxItem, 'kind' | 'group' | 'summary' | 'detail' | 'next'>;
type Owner = Pick<InboxItem, 'task' | 'schedule' | 'title' | 'folders'>;

const GROUP_ORDER = Object.keys(INBOX_GROUP_LABELS);

const PAUSE_CAUSES = {
  failures: 'its runs kept failing',
  restore: 'a backup was restored',
  folder: 'a folder was removed from its project',
};

export function toRunItemId(run: number): string {
  return `run_${run}`;
}

function toScheduleOwner({ id, name, settings }: ScheduleRecord): Owner {
  return { task: null, schedule: id, title: name, folders: settings.folders.map(({ path }) => basename(path)) };
}

/** Derives the inbox from the pending actions, the tasks and the schedules. It stores nothing. */
export class ItemLister {
  readonly #services: InboxServices;
  /** The last list's items, by id. Their wording is reused, since counting a task's changes can be slow. */
  #last = new Map<string, InboxItem>();

  constructor(services: InboxServices) {
    this.#services = services;
  }

  list(): InboxItem[] {
    const { db, gate } = this.#services;
    const waiting = gate.actions.listPending().flatMap((action) => this.#toWaitingItem(action) ?? []);
    const offered = new Set(waiting.flatMap(({ kind, task }) => (kind === 'changes' ? [task] : [])));
    const endings = listUnseenEndings(db).flatMap((ending) => this.#toEndingItem(ending, offered) ?? []);
    const items = [...waiting, ...endings, ...this.#listFailedStarts(), ...this.#listPausedSchedules()];
    this.#last = new Map(items.map((item) => [item.id, item]));
    return items.sort((a, b) => GROUP_ORDER.indexOf(a.group) - GROUP_ORDER.indexOf(b.group) || b.at - a.at);
  }

  #toTaskOwner({ id, title }: TaskRecord): Owner {
    const { db } = this.#services;
    const folders = listTaskFolders(db, id).map(({ name }) => name);
    return { task: id, schedule: findTaskSchedule(db, id)?.id ?? null, title, folders };
  }

  #toWaitingItem({ id, task: taskId, kind, position, createdAt }: PendingAction): InboxItem | undefined {
    const { db } = this.#services;
    const task = findTask(db, taskId);
    // A turn makes its offer just before it ends. The two are one piece of news, so the offer waits for the ending.
    if (!task || (kind === 'apply' && task.turn !== null && position > task.turn)) return undefined;
    const event = kind === 'apply' ? (findTurnEnding(db, taskId)?.id ?? taskId) : id;
    const last = this.#last.get(id);
    const wording = last?.event === event ? last : this.#wordAction(id, task);
    return { ...wording, id, event, at: createdAt, ...this.#toTaskOwner(task) };
  }

  #wordAction(id: string, task: TaskRecord): Wording {
    const { gate, chat } = this.#services;
    const { kind, summary, detail, next } = describeWaiting(this.#services, gate.actions.get(id));
    if (kind !== 'changes') return { kind, group: 'waiting', summary, detail, next };
    const { length } = task.outcome === 'complete' ? listAppliedInTurn(this.#services, task.id) : [];
    const applied = length > 0 ? `The turn applied ${plural(length, 'change')}. ` : '';
    return {
      kind,
      group: 'waiting',
      summary: applied + summary,
      detail: toMarkdownDetail(chat.lastReply(task.id)),
      next,
    };
  }

  #toEndingItem(
    { id, task: taskId, at }: TurnEndingRecord,
    offered: ReadonlySet<string | null>,
  ): InboxItem | undefined {
    const task = findTask(this.#services.db, taskId);
    // The item for a finished turn's changes stands for the turn as well.
    if (!task || (task.outcome === 'complete' && offered.has(taskId))) return undefined;
    return { ...(this.#last.get(id) ?? this.#wordEnding(task)), id, event: id, at, ...this.#toTaskOwner(task) };
  }

  #wordEnding(task: TaskRecord): Wording {
    const { id, outcome, error } = task;
    const trouble = { group: 'trouble', detail: toDetail(error?.message), next: `guesthouse retry ${id}` } as const;
    if (outcome === 'failed') return { ...trouble, kind: outcome, summary: 'The turn failed.' };
    if (outcome === 'interrupted') return { ...trouble, kind: outcome, summary: 'The turn was interrupted.' };
    if (outcome === 'paused')
      return {
        ...trouble,
        kind: outcome,
        summary: `Paused: ${describePauseCause(task)}.`,
        next: `guesthouse continue ${id}`,
      };
    const { length } = listAppliedInTurn(this.#services, id);
    const finished = length > 0 ? `Finished, and applied ${plural(length, 'change')}.` : 'Finished.';
    const left = listLeftWork(this.#services, id).length;
    return {
      kind: 'finished',
      group: 'finished',
      summary: left > 0 ? `${finished} ${plural(left, 'path is', 'paths are')} left in the sandbox.` : finished,
      detail: toMarkdownDetail(this.#services.chat.lastReply(id)),
      next: `guesthouse show ${id}`,
    };
  }

  #listFailedStarts(): InboxItem[] {
    const { db } = this.#services;
    return listUnseenFailedStarts(db).flatMap((run): InboxItem | [] => {
      const schedule = findSchedule(db, run.schedule);
      if (!schedule) return [];
      const id = toRunItemId(run.id);
      return {
        ...{ id, event: id, at: run.startedAt, ...toScheduleOwner(schedule) },
        kind: 'run_not_started',
        group: 'trouble',
        summary: 'A run could not start.',
        detail: toDetail(run.problem?.message),
        next: `guesthouse schedules run ${schedule.id}`,
      };
    });
  }

  #listPausedSchedules(): InboxItem[] {
    return listUnseenPauses(this.#services.db).flatMap((schedule): InboxItem | [] => {
      const { pause } = schedule;
      if (!pause || pause.by === 'user') return [];
      const id = `${schedule.id}_${pause.at.toString(36)}`;
      return {
        ...{ id, event: id, at: pause.at, ...toScheduleOwner(schedule) },
        kind: 'schedule_paused',
        group: 'trouble',
        summary: `The schedule was paused, because ${PAUSE_CAUSES[pause.by]}.`,
        detail: toDetail(pause.message),
        next: `guesthouse schedules resume ${schedule.id}`,
      };
    });
  }
}
