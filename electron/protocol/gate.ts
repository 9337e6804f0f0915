import * as z from 'zod';
import { Id } from './task.ts';

export const Effect = z.enum(['allow', 'ask', 'deny']);
export type Effect = z.infer<typeof Effect>;

export const RuleKind = z.enum(['tool', 'command', 'path', 'host']);
export type RuleKind = z.infer<typeof RuleKind>;

export const RuleScope = z.enum(['task', 'project', 'everywhere']);
export type RuleScope = z.infer<typeof RuleScope>;

export const Rule = z.object({
  id: Id,
  effect: Effect,
  kind: RuleKind,
  pattern: z.string(),
  scope: RuleScope,
  /** The project is null for a rule that holds everywhere. */
  project: Id.nullable(),
  task: Id.nullable(),
  /** This describes the scope for people: "everywhere", the project's folders, or the task's title. */
  where: z.string(),
  /** This tells people how the rule was created. */
  origin: z.string(),
  createdAt: z.number(),
  uses: z.number(),
  lastUsedAt: z.number().nullable(),
  /** The note tells people what the rule does not allow, although its pattern seems to. */
  note: z.string().nullable(),
});
export type Rule = z.infer<typeof Rule>;

export const Verdict = z.object({
  effect: Effect,
  source: z.enum(['floor', 'rule', 'always', 'mode']),
  /** These are the ids of the rules that decided the verdict. */
  rules: z.array(Id),
  /** The reason is in whole sentences, since both the user and the model read it. */
  reason: z.string(),
});
export type Verdict = z.infer<typeof Verdict>;

/** An approval card offers to save a narrow allow rule, which then lasts until it is revoked. */
export const RuleOffer = z.object({ kind: RuleKind, pattern: z.string(), description: z.string() });
export type RuleOffer = z.infer<typeof RuleOffer>;

/**
 * An action goes pending -> approved -> running -> done | failed | stopped | unknown, where `unknown` means that a
 * crash cut it off. An action that never ran ends as rejected (by a person), denied (by the gate), cancelled or
 * superseded.
 */
export const ActionState = z.enum([
  'pending',
  'approved',
  'running',
  'done',
  'failed',
  'stopped',
  'unknown',
  'rejected',
  'denied',
  'cancelled',
  'superseded',
]);
export type ActionState = z.infer<typeof ActionState>;

/** This describes the MCP server that a tool call goes to. */
export const McpDestination = z.object({
  name: z.string(),
  /** This is the server's own name for the tool. */
  tool: z.string(),
  /** A remote server is reached over HTTP, and so is outside the sandbox. */
  remote: z.boolean(),
  /** This is the server's address or command, with likely secrets removed. */
  where: z.string(),
});
export type McpDestination = z.infer<typeof McpDestination>;

/** Every call that came in through `guesthouse mcp` has this `agent`. These external calls belong to no turn. */
export const EXTERNAL_AGENT = 'outside';

export const Action = z.object({
  id: Id,
  task: Id,
  agent: Id,
  /** The name is "main", or that of a subagent or an external agent. */
  agentName: z.string(),
  position: z.number(),
  kind: z.enum(['tool', 'network', 'apply']),
  /** An action of the kind `apply` has the tool `apply` or `undo`, and ApplyArguments. */
  tool: z.string(),
  arguments: z.record(z.string(), z.unknown()),
  /** The fingerprint is a SHA-256 over the kind, the tool and the arguments. */
  fingerprint: z.string(),
  state: ActionState,
  verdict: Verdict,
  /** Together these allow rules would let the action run. The list is empty when no rule is narrow enough. */
  offers: z.array(RuleOffer),
  /** For a file tool, this is the path in the sandbox that the arguments lead to, with links resolved. */
  target: z.string().nullable(),
  server: McpDestination.nullable(),
  /** For an edit, these are the unified diff hunks against the file as it was when the edit was proposed. */
  preview: z.string().nullable(),
  /** This is `app`, `browser` or `cli` if a person decided, `gate` otherwise, and null while the action is pending. */
  decidedBy: z.string().nullable(),
  /** This is the text that the user gave with the decision. */
  reason: z.string().nullable(),
  /** This is the result or, while the action runs, the end of its output so far. */
  output: z.string(),
  createdAt: z.number(),
});
export type Action = z.infer<typeof Action>;

export const AuditEvent = z.enum([
  'proposed',
  'verdict',
  'decided',
  'started',
  'outcome',
  'rule',
  'permission',
  'mode',
  'isolation',
  'route',
  'server',
]);
export type AuditEvent = z.infer<typeof AuditEvent>;

export const AuditEntry = z.object({
  seq: z.number(),
  at: z.number(),
  task: Id.nullable(),
  action: Id.nullable(),
  event: AuditEvent,
  /** The actor is an agent's name, `gate`, or the client that a person used: `app`, `browser` or `cli`. */
  actor: z.string(),
  tool: z.string().nullable(),
  detail: z.record(z.string(), z.unknown()),
  previous: z.string(),
  hash: z.string(),
});
export type AuditEntry = z.infer<typeof AuditEntry>;

export const AuditCheck = z.object({
  ok: z.boolean(),
  entries: z.number(),
  /** This is the last hash that passed the check. */
  head: z.string(),
  problem: z.string().nullable(),
});
export type AuditCheck = z.infer<typeof AuditCheck>;

/**
 * This says what would happen to a connection now. `waiting` means that an approval is pending, and `removed` that the
 * task no longer has the route.
 */
export const HostAccess = z.object({
  state: z.enum(['allowed', 'refused', 'asks', 'waiting', 'removed']),
  reason: z.string(),
});
export type HostAccess = z.infer<typeof HostAccess>;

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
export const Traffic = z.object({
  host: z.string(),
  port: z.number(),
  /** This names the credential route that was used, or is empty. */
  route: z.string(),
  verdict: z.enum(['allowed', 'blocked', 'failed']),
  /** This is the reason for the latest verdict, unless the connection was allowed. */
  reason: z.string().nullable(),
  connections: z.number(),
  sent: z.number(),
  received: z.number(),
  lastAt: z.number(),
  now: HostAccess,
});
export type Traffic = z.infer<typeof Traffic>;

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
