import * as z from 'zod';
import { defineMethod, Empty, OfTask, Text } from './define-method.ts';
import { Action } from './gate.ts';
import { LIMITS } from './limits.ts';
import { ServerChoice } from './models.ts';
import { Mode } from './modes.ts';
import { Id, Isolation, Message, Problem, Task, TaskState, TurnOutcome } from './task.ts';

const NewFolders = z.array(z.object({ path: Text, readOnly: z.boolean().optional() }));

/** These methods create tasks, and start and end their turns. */
export const taskMethods = {
  'task/create': defineMethod(
    z.object({
      folders: NewFolders,
      mode: Mode.optional(),
      model: Text.optional(),
      /** This is the name of a stored model server. */
      server: Text.optional(),
      isolation: Isolation.optional(),
    }),
    Task,
  ),
  /**
   * Hints that the user is typing a message for a task, or for a new task with these folders. The engine starts the
   * sandbox early, and returns when it is ready or has failed.
   */
  'task/warm': defineMethod(
    z.union([OfTask, z.object({ folders: NewFolders, isolation: Isolation.optional() })]),
    Empty,
  ),
  'task/list': defineMethod(Empty, z.array(Task)),
  'task/read': defineMethod(
    OfTask,
    z.object({ seq: z.number(), task: Task, messages: z.array(Message), actions: z.array(Action) }),
  ),
  /** This is the only way to move a task to another model server. */
  'task/configure': defineMethod(
    OfTask.extend({ mode: Mode.optional(), model: Text.optional(), ...ServerChoice.shape }),
    Task,
  ),
  /** Starts a turn, or queues the prompt during one. Returns at once. */
  'task/send': defineMethod(
    OfTask.extend({
      prompt: z.string().max(LIMITS.prompt),
      attachments: z.array(Id).max(LIMITS.attachmentsPerMessage).optional(),
    }),
    Task,
  ),
  /** Resumes a paused turn and its subagents, and restarts the count against its limits. Returns at once. */
  'task/continue': defineMethod(OfTask, Task),
  /** `settled` waits until the task is not `running`, and `ended` waits until the turn is over. */
  'task/wait': defineMethod(
    OfTask.extend({ until: z.enum(['settled', 'ended']) }),
    z.object({ state: TaskState, outcome: TurnOutcome.nullable(), reply: z.string(), error: Problem.nullable() }),
  ),
  'task/stop': defineMethod(OfTask, Task),
  /**
   * Moves the task to the trash. If it has work that is nowhere else, this fails with `changes_would_be_lost` unless
   * `yes` is set.
   */
  'task/remove': defineMethod(OfTask.extend({ yes: z.boolean().optional() }), Empty),
};
