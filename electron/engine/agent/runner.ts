import type { ModelVariables } from '../../protocol/models.ts';
import type { ModelWait } from '../../protocol/usage.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import type { FolderBriefing } from './prompt/system-prompt.ts';
import type { ToolContext } from './tools/tool.ts';

/** What an agent needs to find out whether it can take a turn. */
export interface TurnRequest {
  task: string;
  /** The model variables, such as API keys, that hold for the turn now. They can change while it runs. */
  variables(): ModelVariables;
  /** An agent waits for its provider. With null, it no longer does. */
  onWait(agent: string, wait: ModelWait | null): void;
}

/** What a task offers its agent for one turn. */
export interface Turn extends TurnRequest {
  /** The chat position at which the turn began. */
  position: number;
  /** Waits for the sandbox, sends it the user's latest edits, and returns what tools need to work in it. */
  openToolContext(): Promise<ToolContext>;
  /** False once this sandbox has begun to stop. It may go to sleep while the turn waits for a person. */
  hasSandbox(sandbox: Sandbox): boolean;
  /** Keeps the sandbox awake although the turn waits for a person, until the result is disposed of. */
  holdSandbox(): Disposable;
  /**
   * Waits until the user has decided on the hosts that this agent's connections gave up on, and adds the answers to its
   * conversation. Returns whether there were any.
   */
  waitForHosts(agent: string): Promise<boolean>;
  describeFolders(): FolderBriefing;
  /** The task's token counts have changed. */
  onUsage(): void;
  /** A subagent has been paused. The turn ends once all of them have. */
  onPause(agent: string): void;
}

/** The part of a turn that is enough to ask the model, with no sandbox and no folders. */
export type ModelTurn = TurnRequest & Pick<Turn, 'position' | 'onUsage'>;

/**
 * Whatever drives a task. It reads the user's messages from the chat, writes its own there, and proposes each action to
 * the gate. The task sees to the rest: the sandbox, the changes, the checkpoint and the turn's state.
 */
export interface AgentRunner {
  /** Throws if the turn cannot succeed, as when no model is set up. It is asked before a sandbox is started. */
  check(request: TurnRequest, signal: AbortSignal): Promise<void>;
  /**
   * Runs the turn to its end, or takes it up again after a restart. It rejects with a `TurnPause` at a limit, and
   * soon after the signal has aborted.
   */
  run(turn: Turn, signal: AbortSignal): Promise<void>;
  /** Runs a turn whose only message is /compact. */
  compact(turn: ModelTurn, signal: AbortSignal): Promise<void>;
  /** Ends the process that an agent keeps in the task's sandbox between turns. The next turn starts another. */
  release(task: string): Promise<void>;
}
