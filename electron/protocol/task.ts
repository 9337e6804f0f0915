import * as z from 'zod';
import { Mode } from './modes.ts';
import { Job, Terminal } from './running.ts';
import { ModelUse } from './usage.ts';

export const Id = z.string().min(1).max(64);

export const Problem = z.object({ code: z.string(), message: z.string() });
export type Problem = z.infer<typeof Problem>;

export const Folder = z.object({
  /** Unique within a project. The copy has this name, and in a VM is at `/work/<name>`. */
  name: z.string(),
  /** The real path on the host. */
  path: z.string(),
  readOnly: z.boolean(),
});
export type Folder = z.infer<typeof Folder>;

export const SandboxStatus = z.object({
  state: z.enum(['off', 'starting', 'ready']),
  /** What a start is doing now, in words for people. */
  progress: z.string().nullable(),
  /** What isolates the running sandbox, such as "QEMU virtual machine, software emulation". Null unless it runs. */
  mechanism: z.string().nullable(),
});
export type SandboxStatus = z.infer<typeof SandboxStatus>;

/**
 * `waiting` means that the turn is held by an approval. A pending apply holds nothing: the task is `idle`. A `paused`
 * task's turn has ended at a limit with its work unfinished, and can be continued.
 */
export const TaskState = z.enum(['idle', 'running', 'waiting', 'paused', 'failed']);
export type TaskState = z.infer<typeof TaskState>;

/** How a turn ended. An `interrupted` one was cut off by the engine's end, and leaves its task `failed`. */
export const TurnOutcome = z.enum(['complete', 'stopped', 'paused', 'interrupted', 'failed']);
export type TurnOutcome = z.infer<typeof TurnOutcome>;

export const Isolation = z.enum(['vm', 'fence', 'none']);
export type Isolation = z.infer<typeof Isolation>;

export const Task = z.object({
  id: Id,
  project: Id,
  /** The start of the first request, unless it was renamed. Empty until then. */
  title: z.string(),
  archived: z.boolean(),
  folders: z.array(Folder),
  mode: Mode,
  /** `provider/name`. */
  model: z.string().nullable(),
  isolation: Isolation,
  state: TaskState,
  /** Of the last turn. Null before the first, and during one. */
  outcome: TurnOutcome.nullable(),
  /** Why the last turn failed or was paused. */
  error: Problem.nullable(),
  /** The branches that hold all its work, once it has been taken as such. None while there is work that they lack. */
  delivered: z.array(z.string()),
  sandbox: SandboxStatus,
  ...ModelUse.shape,
  terminals: z.array(Terminal),
  jobs: z.array(Job),
  createdAt: z.number(),
});
export type Task = z.infer<typeof Task>;

/** In a word or two, for a list. */
export function causeOfPause({ error }: Pick<Task, 'error'>): string {
  return error?.code.replaceAll('_', ' ') ?? '';
}

/** The `agent` of everything that the task's own agent does. A subagent's is the id of its `delegate` action. */
export const MAIN_AGENT = 'main';

export const Message = z.object({
  id: Id,
  task: Id,
  agent: Id,
  /** Messages and actions of a task share one order. */
  position: z.number(),
  /** `notice` and `error` come from the app. In a subagent's thread, `user` is its brief. A `summary` marks a compaction. */
  role: z.enum(['user', 'assistant', 'reasoning', 'summary', 'notice', 'error']),
  text: z.string(),
  /** `queued`: typed during a turn, and not yet shown to the model. It gets a new position when it is. */
  state: z.enum(['queued', 'streaming', 'complete']),
});
export type Message = z.infer<typeof Message>;
