import * as z from 'zod';
import { AgentChoice } from './agents.ts';
import { accepts, Empty, Flag, OfTask, Text } from './define-method.ts';
import type { Action } from './gate.ts';
import { LIMITS } from './limits.ts';
import { ServerChoice } from './models.ts';
import { Mode } from './modes.ts';
import { Id, Isolation, type Message, type Task } from './task.ts';
import type { TurnResult } from './turn-result.ts';

const NewFolders = z.array(z.object({ path: Text, readOnly: Flag }));

export const NewTask = z.object({
  folders: NewFolders,
  mode: Mode.optional(),
  planning: Flag,
  model: Text.optional(),
  /** This is the name of a stored model server. */
  server: Text.optional(),
  isolation: Isolation.optional(),
  ...AgentChoice.shape,
});

/** These methods create tasks, and start and end their turns. */
export const taskMethods = {
  'task/create': accepts(NewTask).returns<Task>(),
  /**
   * Hints that the user is typing a message for a task, or for a new task with these folders. The engine starts the
   * sandbox early, and returns when it is ready or has failed.
   */
  'task/warm': accepts(
    z.union([OfTask, z.object({ folders: NewFolders, isolation: Isolation.optional() })]),
  ).returns<Empty>(),
  'task/list': accepts(Empty).returns<Task[]>(),
  'task/read': accepts(OfTask).returns<{ seq: number; task: Task; messages: Message[]; actions: Action[] }>(),
  /** This is the only way to move a task to another model server. */
  'task/configure': accepts(
    OfTask.extend({ mode: Mode.optional(), planning: Flag, model: Text.optional(), ...ServerChoice.shape }),
  ).returns<Task>(),
  /** Starts a turn. During one, it answers the agent's waiting question, or else queues the prompt. Returns at once. */
  'task/send': accepts(
    OfTask.extend({
      prompt: z.string().max(LIMITS.prompt),
      attachments: z.array(Id).max(LIMITS.attachmentsPerMessage).optional(),
      /** Turns Plan first on or off together with the message. */
      planning: Flag,
    }),
  ).returns<Task>(),
  /**
   * Resumes a paused turn and its subagents, and restarts the count against its limits. After Stop, it starts a turn for
   * the messages that are still queued. Returns at once.
   */
  'task/continue': accepts(OfTask).returns<Task>(),
  /**
   * Takes a failed or interrupted turn up where it stopped, with its chat and its changes, and runs none of its calls
   * again. See `canRetry`. Returns at once.
   */
  'task/retry': accepts(OfTask).returns<Task>(),
  /** Between turns, deletes one queued message or all of them, with their attachments. Returns how many. */
  'task/unqueue': accepts(OfTask.extend({ message: Id.optional() })).returns<{ removed: number }>(),
  /**
   * `settled` waits until the task is not `running`, `ended` until the turn is over, and `planned` until it is over or
   * waits with a plan. `isWatched` says that the caller shows the turn to the user, so that its end is not left in the inbox.
   */
  'task/wait': accepts(
    OfTask.extend({ until: z.enum(['settled', 'ended', 'planned']), isWatched: Flag }),
  ).returns<TurnResult>(),
  'task/stop': accepts(OfTask).returns<Task>(),
  /**
   * Moves the task to the trash. If it has work that is nowhere else, this fails with `changes_would_be_lost` unless
   * `yes` is set.
   */
  'task/remove': accepts(OfTask.extend({ yes: Flag })).returns<Empty>(),
};
