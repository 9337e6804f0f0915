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
  /** Null for a rule that holds everywhere. */
  project: Id.nullable(),
  task: Id.nullable(),
  /** The scope for people: "everywhere", the project's folders, or the task's title. */
  where: z.string(),
  /** How it came to be, for people. */
  origin: z.string(),
  createdAt: z.number(),
  uses: z.number(),
  lastUsedAt: z.number().nullable(),
  /** What it does not allow although its pattern seems to, for people. */
  note: z.string().nullable(),
});
export type Rule = z.infer<typeof Rule>;

export const Verdict = z.object({
  effect: Effect,
  source: z.enum(['floor', 'rule', 'always', 'mode']),
  /** The ids of the rules that decided it. */
  rules: z.array(Id),
  /** Whole sentences, for the person and the model. */
  reason: z.string(),
});
export type Verdict = z.infer<typeof Verdict>;

/** A narrow allow rule that a card offers. It lasts until it is revoked. */
export const RuleOffer = z.object({ kind: RuleKind, pattern: z.string(), description: z.string() });
export type RuleOffer = z.infer<typeof RuleOffer>;

/**
 * pending -> approved -> running -> done | failed | stopped | unknown. `unknown` means cut off by a crash.
 * An action that never ran ends as rejected (by a person), denied (by the gate), cancelled or superseded.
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

/** Where the call of an MCP server's tool goes. */
export const Destination = z.object({
  name: z.string(),
  /** The server's own name for the tool. */
  tool: z.string(),
  /** Reached over HTTP, and so outside the sandbox. */
  remote: z.boolean(),
  /** Its address or its command, without what looks secret. */
  where: z.string(),
});
export type Destination = z.infer<typeof Destination>;

/** The `agent` of every call that came in through `guesthouse mcp`. Such a call belongs to no turn. */
export const OUTSIDE_AGENT = 'outside';

export const Action = z.object({
  id: Id,
  task: Id,
  agent: Id,
  /** "main", or the name of a subagent or of an outside agent. */
  agentName: z.string(),
  position: z.number(),
  kind: z.enum(['tool', 'network', 'apply']),
  /** For the kind `apply`: `apply` or `undo`, with ApplyArguments. */
  tool: z.string(),
  arguments: z.record(z.string(), z.unknown()),
  /** SHA-256 over the kind, the tool and the arguments. */
  fingerprint: z.string(),
  state: ActionState,
  verdict: Verdict,
  /** Allow rules that together would let this action run. Empty when none is narrow enough. */
  offers: z.array(RuleOffer),
  /** For a file tool: the path in the sandbox that the arguments lead to, after links. */
  target: z.string().nullable(),
  server: Destination.nullable(),
  /** For an edit: unified diff hunks against the file as it was when the edit was proposed. */
  preview: z.string().nullable(),
  /** `app`, `browser` or `cli` for a person; `gate` otherwise. Null while pending. */
  decidedBy: z.string().nullable(),
  /** A rejection's free text. */
  reason: z.string().nullable(),
  /** The result. While the action runs, the end of its output so far. */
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
  /** An agent's name, `gate`, or the client of a person: `app`, `browser` or `cli`. */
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
  /** The last hash that checked out. */
  head: z.string(),
  problem: z.string().nullable(),
});
export type AuditCheck = z.infer<typeof AuditCheck>;

/** What a connection would meet at this moment. `waiting` has a card, and `removed` is a route that the task no longer has. */
export const Access = z.object({
  state: z.enum(['allowed', 'refused', 'asks', 'waiting', 'removed']),
  reason: z.string(),
});
export type Access = z.infer<typeof Access>;

export const ACCESS_WORDS: Record<Access['state'], string> = {
  allowed: 'Allowed',
  refused: 'Refused',
  asks: 'Asks first',
  waiting: 'Waits for you',
  removed: 'Removed',
};

/** What a task's sandbox tried to reach, and how that went. `failed` was allowed, and could not be connected to. */
export const Traffic = z.object({
  host: z.string(),
  port: z.number(),
  /** The name of the credential route that it went by, or empty. */
  route: z.string(),
  verdict: z.enum(['allowed', 'blocked', 'failed']),
  /** The latest one, unless it was allowed. */
  reason: z.string().nullable(),
  connections: z.number(),
  sent: z.number(),
  received: z.number(),
  lastAt: z.number(),
  now: Access,
});
export type Traffic = z.infer<typeof Traffic>;

export interface Endpoint extends Pick<Traffic, 'host' | 'port' | 'route' | 'now'> {
  /** One entry for each verdict that it has had. */
  past: Traffic[];
}

/** The log with one entry for each host and route. */
export function byEndpoint(traffic: readonly Traffic[]): Endpoint[] {
  const endpoints = new Map<string, Endpoint>();
  for (const entry of traffic) {
    const { host, port, route, now } = entry;
    const key = `${host}:${port} ${route}`;
    endpoints.set(key, { host, port, route, now, past: [...(endpoints.get(key)?.past ?? []), entry] });
  }
  return [...endpoints.values()];
}

export const PAST_WORDS: Record<Traffic['verdict'], string> = {
  allowed: 'made',
  blocked: 'blocked',
  failed: 'failed',
};
