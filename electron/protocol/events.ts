import * as z from 'zod';
import { Action } from './gate.ts';
import { terminalNotifications } from './jobs-and-terminals.ts';
import { ExternalCallProgress } from './mcp.ts';
import { Id, Message, Task } from './task.ts';

export const EngineEvent = z.discriminatedUnion('type', [
  z.object({ type: z.literal('task/updated'), task: Task }),
  z.object({ type: z.literal('task/removed'), task: Id }),
  z.object({ type: z.literal('message/updated'), message: Message }),
  z.object({ type: z.literal('message/appended'), task: Id, id: Id, text: z.string() }),
  z.object({ type: z.literal('action/updated'), action: Action }),
  /** This event replaces the output of a running action. */
  z.object({ type: z.literal('action/output'), task: Id, id: Id, output: z.string() }),
  // The remaining events only tell the client to read the data again.
  z.object({ type: z.literal('task/rewound'), task: Id }),
  z.object({ type: z.literal('changes/updated'), task: Id }),
  z.object({ type: z.literal('trash/updated') }),
  z.object({ type: z.literal('mcp/updated') }),
  z.object({ type: z.literal('rules/updated') }),
  z.object({ type: z.literal('permissions/updated') }),
  z.object({ type: z.literal('projects/updated') }),
  z.object({ type: z.literal('routes/updated') }),
  z.object({ type: z.literal('previews/updated'), task: Id }),
  z.object({ type: z.literal('model/updated') }),
]);
export type EngineEvent = z.infer<typeof EngineEvent>;

/** The engine sends these messages without a request. */
export const notifications = {
  ...terminalNotifications,
  'outside/progress': ExternalCallProgress,
  /**
   * Events go to clients that called `state/subscribe`. A snapshot already includes every event up to its own `seq`.
   */
  event: z.object({ seq: z.number(), event: EngineEvent }),
  /** `data` is base64. The process is paused while too many bytes lack a `process/acknowledge`. */
  'process/output': z.object({ process: Id, stream: z.enum(['stdout', 'stderr']), data: z.string() }),
  /** This carries either the exit status or an error that says why there is none. */
  'process/exit': z.object({ process: Id, status: z.number().nullable(), error: z.string().nullable() }),
};

export type NotificationName = keyof typeof notifications;
export type Notification<N extends NotificationName> = z.infer<(typeof notifications)[N]>;
