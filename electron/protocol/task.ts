import * as z from 'zod';
import { Job, Terminal } from './jobs-and-terminals.ts';
import { Mode } from './modes.ts';
import { ModelUse } from './usage.ts';

export const Id = z.string().min(1).max(64);

export const Problem = z.object({ code: z.string(), message: z.string() });
export type Problem = z.infer<typeof Problem>;

export const Folder = z.object({
  /** The name is unique within a project. The copy has this name, and in a VM is at `/work/<name>`. */
  name: z.string(),
  /** This is the real path on the host. */
  path: z.string(),
  readOnly: z.boolean(),
});
export type Folder = z.infer<typeof Folder>;

export const SandboxStatus = z.object({
  state: z.enum(['off', 'starting', 'ready']),
  /** This describes the current step of a start, for people. */
  progress: z.string().nullable(),
  /**
   * This names what isolates the sandbox, such as "QEMU virtual machine, software emulation". It is null unless the
   * sandbox runs.
   */
  mechanism: z.string().nullable(),
});
export type SandboxStatus = z.infer<typeof SandboxStatus>;

/**
 * `waiting` means that the turn is blocked by an approval. A pending apply blocks nothing, so the task is `idle`. A
 * `paused` task's turn has stopped at a limit with its work unfinished, and can be continued.
 */
export const TaskState = z.enum(['idle', 'running', 'waiting', 'paused', 'failed']);
export type TaskState = z.infer<typeof TaskState>;

/** An `interrupted` turn was cut off when the engine ended, and leaves its task `failed`. */
export const TurnOutcome = z.enum(['complete', 'stopped', 'paused', 'interrupted', 'failed']);
export type TurnOutcome = z.infer<typeof TurnOutcome>;

export const Isolation = z.enum(['vm', 'fence', 'none']);
export type Isolation = z.infer<typeof Isolation>;

export const Task = z.object({
  id: Id,
  project: Id,
  /** The title is the start of the first request, unless the user renamed the task. It is empty before that request. */
  title: z.string(),
  archived: z.boolean(),
  folders: z.array(Folder),
  mode: Mode,
  /** The model is written as `provider/name`. */
  model: z.string().nullable(),
  isolation: Isolation,
  state: TaskState,
  /** This is the outcome of the last turn. It is null before the first turn, and while one runs. */
  outcome: TurnOutcome.nullable(),
  /** This says why the last turn failed or was paused. */
  error: Problem.nullable(),
  /**
   * These branches of the real repositories hold all of the task's work. The list is empty while they lack any of it.
   */
  delivered: z.array(z.string()),
  sandbox: SandboxStatus,
  ...ModelUse.shape,
  terminals: z.array(Terminal),
  jobs: z.array(Job),
  createdAt: z.number(),
});
export type Task = z.infer<typeof Task>;

/** Says in a word or two why a task is paused, for use in a list. */
export function describePauseCause({ error }: Pick<Task, 'error'>): string {
  return error?.code.replaceAll('_', ' ') ?? '';
}

/** Everything that the task's own agent does has this `agent`. A subagent's is the id of its `delegate` action. */
export const MAIN_AGENT = 'main';

export const Message = z.object({
  id: Id,
  task: Id,
  agent: Id,
  /** The messages and actions of a task share one sequence of positions. */
  position: z.number(),
  /**
   * `notice` and `error` come from the app. In a subagent's thread, `user` is its instructions. A `summary` marks a
   * compaction.
   */
  role: z.enum(['user', 'assistant', 'reasoning', 'summary', 'notice', 'error']),
  text: z.string(),
  /**
   * A `queued` message was typed during a turn, and the model has not seen it yet. It gets a new position when the
   * model does.
   */
  state: z.enum(['queued', 'streaming', 'complete']),
});
export type Message = z.infer<typeof Message>;
