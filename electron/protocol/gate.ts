import * as z from 'zod';
import type { SearchService } from './search-services.ts';

export const Effect = z.enum(['allow', 'ask', 'deny']);
export type Effect = z.infer<typeof Effect>;

export const RuleKind = z.enum(['tool', 'command', 'path', 'host']);
export type RuleKind = z.infer<typeof RuleKind>;

export const RuleScope = z.enum(['task', 'schedule', 'project', 'everywhere']);
export type RuleScope = z.infer<typeof RuleScope>;

export interface Rule {
  id: string;
  effect: Effect;
  kind: RuleKind;
  pattern: string;
  scope: RuleScope;
  /** The project is null for a rule that holds everywhere or for a schedule. */
  project: string | null;
  task: string | null;
  schedule: string | null;
  /** This describes the scope for people: "everywhere", the project's folders, or the name of the task or schedule. */
  where: string;
  /** This tells people how the rule was created. */
  origin: string;
  createdAt: number;
  uses: number;
  lastUsedAt: number | null;
  /** The note tells people what the rule does not allow, although its pattern seems to. */
  note: string | null;
}

export interface Verdict {
  effect: Effect;
  source: 'floor' | 'rule' | 'always' | 'mode';
  /** These are the ids of the rules that decided the verdict. */
  rules: string[];
  /** The reason is in whole sentences, since both the user and the model read it. */
  reason: string;
}

/** This stands in for the verdict of a call that an ACP agent only reported. The gate neither judged nor allowed it. */
export interface Unjudged extends Pick<Verdict, 'rules' | 'reason'> {
  effect: null;
  source: 'unasked';
}

/** An approval card offers to save a narrow allow rule, which then lasts until it is revoked. */
export interface SuggestedRule {
  kind: RuleKind;
  pattern: string;
  description: string;
}

/**
 * An action goes pending -> approved -> running -> done | failed | stopped | unknown, where `unknown` means that a
 * crash cut it off. An action that never ran ends as rejected (by a person), denied (by the gate), cancelled or
 * superseded.
 */
export type ActionState =
  | 'pending'
  | 'approved'
  | 'running'
  | 'done'
  | 'failed'
  | 'stopped'
  | 'unknown'
  | 'rejected'
  | 'denied'
  | 'cancelled'
  | 'superseded';

/** This describes the MCP server that a tool call goes to. */
export interface McpDestination {
  name: string;
  /** This is the server's own name for the tool. */
  tool: string;
  /** A remote server is reached over HTTP, and so is outside the sandbox. */
  remote: boolean;
  /** This is the server's address or command, with likely secrets removed. */
  where: string;
}

/** Every call that came in through `guesthouse mcp` has this `agent`. These external calls belong to no turn. */
export const EXTERNAL_AGENT = 'outside';

export interface Action {
  id: string;
  task: string;
  agent: string;
  /** The name is "main", or that of a subagent or an external agent. */
  agentName: string;
  position: number;
  /**
   * An action of the kind `notes` proposes a change to the project's notes, and one of the kind `schedule` proposes a
   * schedule. Like an apply, they hold up no turn.
   */
  kind: 'tool' | 'network' | 'apply' | 'notes' | 'schedule';
  /** An action of the kind `apply` has the tool `apply` or `undo`, and ApplyArguments. */
  tool: string;
  arguments: Record<string, unknown>;
  /** The fingerprint is a SHA-256 over the kind, the tool and the arguments. */
  fingerprint: string;
  state: ActionState;
  verdict: Verdict | Unjudged;
  /** Together these allow rules would let the action run. The list is empty when no rule is narrow enough. */
  offers: SuggestedRule[];
  /** For a file tool, this is the path in the sandbox that the arguments lead to, with links resolved. */
  target: string | null;
  server: McpDestination | null;
  /** For a web search, this is where the query goes. */
  searchService?: SearchService;
  /** For an edit, these are the unified diff hunks against the file as it was when the edit was proposed. */
  preview: string | null;
  /** This is `app`, `browser` or `cli` if a person decided, and `gate` if no person did. It is null for a pending or unasked call. */
  decidedBy: string | null;
  /** This is the text that the user gave with the decision. For an accepted plan, it is their edited version. */
  reason: string | null;
  /** This is the result or, while the action runs, the end of its output so far. */
  output: string;
  createdAt: number;
}

export function isUnasked({ verdict }: Pick<Action, 'verdict'>): boolean {
  return verdict.source === 'unasked';
}

export const AuditEvent = z.enum([
  'proposed',
  'verdict',
  'decided',
  'started',
  'outcome',
  'reported',
  'rule',
  'permission',
  'mode',
  'isolation',
  'route',
  'server',
  'hook',
  'schedule',
]);
export type AuditEvent = z.infer<typeof AuditEvent>;

export interface AuditEntry {
  seq: number;
  at: number;
  task: string | null;
  action: string | null;
  event: AuditEvent;
  /** The actor is an agent's name, `gate`, or the client that a person used: `app`, `browser` or `cli`. */
  actor: string;
  tool: string | null;
  detail: Record<string, unknown>;
  previous: string;
  hash: string;
  /**
   * This names what the entry's action is about, such as its command. It is read from the action's proposal when the
   * entry is listed, so it is neither stored nor hashed.
   */
  subject: string | null;
}

export interface AuditCheck {
  ok: boolean;
  entries: number;
  /** This is the last hash that passed the check. */
  head: string;
  problem: string | null;
  /** Of the entries up to this one, only changes to permissions are left. It is absent if the log was never trimmed. */
  trimmedThrough?: number;
}

/**
 * This says what would happen to a connection now. `waiting` means that an approval is pending, and `removed` that the
 * task no longer has the route.
 */
export interface HostAccess {
  state: 'allowed' | 'refused' | 'asks' | 'waiting' | 'removed';
  reason: string;
  /** For a refused address on the user's own computer or network, this is the pattern of a host rule that opens it. */
  allowingRule?: string;
}

export const HOST_ACCESS_LABELS: Record<HostAccess['state'], string> = {
  allowed: 'Allowed',
  refused: 'Refused',
  asks: 'Asks first',
  waiting: 'Waits for you',
  removed: 'Removed',
};

/**
 * This records a sandbox's attempts to reach a host. `failed` means that the connection was allowed and could not be
 * made.
 */
export interface Traffic {
  host: string;
  port: number;
  /** This names the credential route that was used, or is empty. */
  route: string;
  verdict: 'allowed' | 'blocked' | 'failed';
  /** This is the reason for the latest verdict, unless the connection was allowed. */
  reason: string | null;
  connections: number;
  sent: number;
  received: number;
  lastAt: number;
  now: HostAccess;
}

export interface Endpoint extends Pick<Traffic, 'host' | 'port' | 'route' | 'now'> {
  /** The list has one entry for each verdict that the endpoint has had. */
  past: Traffic[];
}

/** Groups the traffic log by host, port and route. */
export function groupByEndpoint(traffic: readonly Traffic[]): Endpoint[] {
  const endpoints = new Map<string, Endpoint>();
  for (const entry of traffic) {
    const { host, port, route, now } = entry;
    const key = `${host}:${port} ${route}`;
    endpoints.set(key, { host, port, route, now, past: [...(endpoints.get(key)?.past ?? []), entry] });
  }
  return [...endpoints.values()];
}

export const TRAFFIC_VERDICT_LABELS: Record<Traffic['verdict'], string> = {
  allowed: 'made',
  blocked: 'blocked',
  failed: 'failed',
};
