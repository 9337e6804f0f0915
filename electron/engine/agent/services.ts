import type { Gate } from '../gate/gate.ts';
import type { Database } from '../store/database.ts';
import type { Chat } from './chat.ts';
import type { Servers } from './mcp/servers.ts';
import type { Model } from './models.ts';
import type { Pace } from './retry.ts';
import type { TurnRequest } from './runner.ts';

/** The parts of the engine that the agent loop uses. They are the same for every turn of every task. */
export interface LoopServices {
  db: Database;
  chat: Chat;
  gate: Gate;
  servers: Servers;
  /** This is called before each request, so that a change of model or key takes effect at once. */
  resolveModel(request: TurnRequest, signal: AbortSignal): Promise<Model>;
  /** Tests shorten the delays. */
  retryTiming?: Pace;
}
