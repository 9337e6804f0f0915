import type { Gate } from '../../gate/gate.ts';
import type { Database } from '../../store/database.ts';
import type { Chat } from '../history/chat.ts';
import type { Model } from '../llm/models.ts';
import type { RetryTiming } from '../llm/retry.ts';
import type { TurnRequest } from '../runner.ts';
import type { McpServers } from '../tools/mcp/servers.ts';
import type { Tool } from '../tools/tool.ts';
import type { WebSearch } from '../tools/web-search/web-search.ts';

/** The parts of the engine that the agent loop uses. They are the same for every turn of every task. */
export interface LoopServices {
  db: Database;
  chat: Chat;
  gate: Gate;
  servers: McpServers;
  search: WebSearch;
  /** These come from parts of the engine that the agent may not import. Subagents are not offered them. */
  mainAgentTools?: readonly Tool[];
  /** This is called before each request, so that a change of model or key takes effect at once. */
  resolveModel(request: TurnRequest, signal: AbortSignal): Promise<Model>;
  /** Tests shorten the delays. */
  retryTiming?: RetryTiming;
}
