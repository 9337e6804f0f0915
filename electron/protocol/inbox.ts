import * as z from 'zod';
import { accepts, Empty, OfTask } from './define-method.ts';
import { Id } from './task.ts';

/** Each of these is a pending action. It stays in the inbox until it is decided. */
export type WaitingKind = 'approval' | 'question' | 'plan' | 'changes' | 'notes' | 'schedule_proposal';

/** The other kinds leave the inbox once the user has seen them. */
export type InboxKind =
  WaitingKind | 'finished' | 'failed' | 'interrupted' | 'paused' | 'run_not_started' | 'schedule_paused';

export type InboxGroup = 'waiting' | 'trouble' | 'finished';

/** The groups are shown in this order. */
export const INBOX_GROUP_LABELS: Record<InboxGroup, string> = {
  waiting: 'Waiting for you',
  trouble: 'Did not finish',
  finished: 'Finished',
};

export interface InboxItem {
  /** For what waits, this is the id of the action. */
  id: string;
  /** This names what brought the item here. It stays the same when an offer is replaced because its changes differ. */
  event: string;
  kind: InboxKind;
  group: InboxGroup;
  at: number;
  task: string | null;
  schedule: string | null;
  /** This is the task's title, or else the schedule's name. */
  title: string;
  /** These are the names of the connected folders. */
  folders: string[];
  /** The outcome is in Guesthouse's own words. It holds no argument, and no text of a model or a sandbox. */
  summary: string;
  /** This is the start of the reply, the question, the command or the error, on one line. It is untrusted text. */
  detail: string;
  /** This command takes the next step. */
  next: string;
}

export interface WaitingItem extends Pick<InboxItem, 'id' | 'summary' | 'detail' | 'next'> {
  kind: WaitingKind;
  fingerprint: string;
}

/** Returns the id of the task that an item is about, or else of its schedule. */
export function getItemSubject({ task, schedule }: Pick<InboxItem, 'task' | 'schedule'>): string {
  return task ?? schedule ?? '';
}

export const inboxMethods = {
  /** Lists the items by group, and within a group newest first. */
  'inbox/list': accepts(Empty).returns<InboxItem[]>(),
  /**
   * Takes items out of the inbox, and returns their ids. The id of a task or a schedule stands for its items. Without
   * `ids`, all are meant that do not wait for a decision. An id that names nothing in the inbox is passed over.
   */
  'inbox/dismiss': accepts(z.object({ ids: z.array(Id).optional() })).returns<{ dismissed: string[] }>(),
  /** The user has seen how the task's last turn ended. */
  'inbox/see': accepts(OfTask).returns<Empty>(),
};
