import * as z from 'zod';
import { accepts, Empty, Text } from './define-method.ts';

export const HOOK_SECONDS = 30;

/** Both clients show this when the hook is set. */
export const HOOK_DISCLOSURE =
  "It is given the task's title or the schedule's name, the names of the folders, the agent's whole last reply, the " +
  'names of the changed files, the cost, any error message, the whole text of a plan that waits, and the first 200 ' +
  'characters of what each waiting card is about, such as its command, path, address, search or question. A reply ' +
  'can quote anything that the agent has read.';

export interface HookFailure {
  at: number;
  /** This says which event the hook was run for. */
  about: string;
  /** This ends with the last lines that the command printed. */
  message: string;
}

export interface HookStatus {
  /** This is null if there is no hook. */
  command: string | null;
  /** This many events have yet to be handed to the command. */
  queued: number;
  /** This is when the command last ended with status 0. */
  lastSuccessAt: number | null;
  lastFailure: HookFailure | null;
}

export function isHookFailing({ lastFailure, lastSuccessAt }: HookStatus): boolean {
  return lastFailure !== null && lastFailure.at >= (lastSuccessAt ?? 0);
}

/** Only clients can call these. No tool of an agent leads to them. */
export const hookMethods = {
  'hook/read': accepts(Empty).returns<HookStatus>(),
  /** `command` is a line for the system's shell. It is not run for what is in the inbox already. */
  'hook/set': accepts(z.object({ command: Text })).returns<HookStatus>(),
  'hook/remove': accepts(Empty).returns<HookStatus>(),
  /** Runs the hook with a sample event, and returns that event. It fails with `hook_failed` if the command does. */
  'hook/test': accepts(Empty).returns<{ event: object }>(),
};
