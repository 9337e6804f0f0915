import type { Action } from './gate.ts';
import type { TerminalNotifications } from './jobs-and-terminals.ts';
import type { ExternalCallProgress } from './mcp.ts';
import type { Message, Task } from './task.ts';

export type EngineEvent =
  | { type: 'task/updated'; task: Task }
  | { type: 'task/removed'; task: string }
  | { type: 'message/updated'; message: Message }
  | { type: 'message/appended'; task: string; id: string; text: string }
  | { type: 'action/updated'; action: Action }
  /** This event replaces the output of a running action. */
  | { type: 'action/output'; task: string; id: string; output: string }
  /** A window has changed these entries of the saved view. Null means that an entry was deleted. */
  | { type: 'view/updated'; entries: Record<string, string | null> }
  // The remaining events only tell the client to read the data again.
  | { type: 'task/rewound'; task: string }
  | { type: 'changes/updated'; task: string }
  | { type: 'trash/updated' }
  | { type: 'agents/updated' }
  | { type: 'schedules/updated' }
  | { type: 'inbox/updated' }
  | { type: 'hook/updated' }
  | { type: 'mcp/updated' }
  | { type: 'rules/updated' }
  | { type: 'permissions/updated' }
  | { type: 'projects/updated' }
  | { type: 'memory/updated' }
  | { type: 'prompts/updated' }
  | { type: 'routes/updated' }
  | { type: 'search/updated' }
  | { type: 'previews/updated'; task: string }
  | { type: 'model/updated' };

/** The engine sends these messages without a request. */
interface Notifications extends TerminalNotifications {
  'outside/progress': ExternalCallProgress;
  /**
   * Events go to clients that called `state/subscribe`. A snapshot already includes every event up to its own `seq`.
   */
  event: { seq: number; event: EngineEvent };
  /** `data` is base64. The process is paused while too many bytes lack a `process/acknowledge`. */
  'process/output': { process: string; stream: 'stdout' | 'stderr'; data: string };
  /** This carries either the exit status or an error that says why there is none. */
  'process/exit': { process: string; status: number | null; error: string | null };
}

export type NotificationName = keyof Notifications;
export type Notification<N extends NotificationName> = Notifications[N];
