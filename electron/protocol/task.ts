import * as z from 'zod';
import type { Oversize } from './failure.ts';
import type { Job, Terminal } from './jobs-and-terminals.ts';
import type { Mode } from './modes.ts';
import type { ModelUse } from './usage.ts';

export const Id = z.string().min(1).max(64);

export interface Problem {
  code: string;
  message: string;
  oversize?: Oversize;
}

export interface Folder {
  /** The name is unique within a project. The copy has this name, and in a VM is at `/work/<name>`. */
  name: string;
  /** This is the real path on the host. */
  path: string;
  readOnly: boolean;
}

export interface SandboxStatus {
  state: 'off' | 'starting' | 'ready';
  /** This describes the current step of a start, for people. */
  progress: string | null;
  /**
   * This names what isolates the sandbox, such as "QEMU virtual machine, software emulation". It is null unless the
   * sandbox runs.
   */
  mechanism: string | null;
}

/**
 * `waiting` means that the turn is blocked by an approval. A pending apply blocks nothing, so the task is `idle`. A
 * `paused` task's turn has stopped at a limit with its work unfinished, and can be continued.
 */
export type TaskState = 'idle' | 'running' | 'waiting' | 'paused' | 'failed';

/** An `interrupted` turn was cut off when the engine ended, and leaves its task `failed`. */
export type TurnOutcome = 'complete' | 'stopped' | 'paused' | 'interrupted' | 'failed';

export const Isolation = z.enum(['vm', 'fence', 'none', 'container']);
export type Isolation = z.infer<typeof Isolation>;

/** The ACP agent that drives a task. It is chosen when the task is made, and never changes. */
export interface TaskAgent {
  name: string;
  /** It uses its vendor's own sign-in, in the sandbox. The task then has no model, and the engine relays nothing. */
  subscription: boolean;
}

export interface Task extends ModelUse {
  id: string;
  project: string;
  /** The title is the start of the first request, unless the user renamed the task. It is empty before that request. */
  title: string;
  archived: boolean;
  folders: Folder[];
  mode: Mode;
  /** Plan first is on: the agent can only read, until the user accepts its plan or turns this off. */
  planning: boolean;
  /** This is null when Guesthouse's own agent drives the task. */
  agent: TaskAgent | null;
  /** The task is a run of this schedule, which may since have been removed. */
  schedule: { id: string; name: string } | null;
  /** The model is written as `provider/name`. */
  model: string | null;
  isolation: Isolation;
  state: TaskState;
  /** This is the outcome of the last turn. It is null before the first turn, and while one runs. */
  outcome: TurnOutcome | null;
  /** This says why the last turn failed or was paused. */
  error: Problem | null;
  /**
   * These branches of the real repositories hold all of the task's work. The list is empty while they lack any of it.
   */
  delivered: string[];
  sandbox: SandboxStatus;
  terminals: Terminal[];
  jobs: Job[];
  createdAt: number;
}

/** Says in a word or two why a task is paused, for use in a list. */
export function describePauseCause({ error }: Pick<Task, 'error'>): string {
  return error?.code.replaceAll('_', ' ') ?? '';
}

/** A turn can still be retried after a repair or a change of isolation has cleared its error. */
export function canRetry({ outcome }: Pick<Task, 'outcome'>): boolean {
  return outcome === 'failed' || outcome === 'interrupted';
}

/** Everything that the task's own agent does has this `agent`. A subagent's is the id of its `delegate` action. */
export const MAIN_AGENT = 'main';

export interface Message {
  id: string;
  task: string;
  agent: string;
  /** The messages and actions of a task share one sequence of positions. */
  position: number;
  /**
   * `notice` and `error` come from the app. In a subagent's thread, `user` is its instructions. A `summary` marks a
   * compaction.
   */
  role: 'user' | 'assistant' | 'reasoning' | 'summary' | 'notice' | 'error';
  text: string;
  /**
   * A `queued` message was typed during a turn, and the model has not seen it yet. It gets a new position when the
   * model does. If its turn is stopped, paused or fails first, it stays queued for the next turn.
   */
  state: 'queued' | 'streaming' | 'complete';
  /** For a slash command, `task/read` adds what the model was sent in its place. */
  expansion?: string;
}
