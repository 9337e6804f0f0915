import * as z from 'zod';

// What an ACP agent sends is untrusted, and is checked against these schemas. They name only the fields that the engine
// uses. Kinds of update and content that the engine does not know are passed over, since the protocol adds them freely.

const Id = z.string().min(1).max(1000);

/** Reads a list whose items have a `type`, and drops the items of other types. */
function listOfKnown<T>(types: readonly string[], item: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(z.looseObject({ type: z.string() }))
    .transform((items): unknown[] => items.filter(({ type }) => types.includes(type)))
    .pipe(z.array(item));
}

const ContentBlock = z.object({ type: z.string(), text: z.string().nullish(), uri: z.string().nullish() });
export type ContentBlock = z.infer<typeof ContentBlock>;

const Diff = z.object({
  type: z.literal('diff'),
  path: z.string(),
  oldText: z.string().nullish(),
  newText: z.string(),
  /**
   * The protocol cannot say that a diff deletes its file, or that it applies to every match. Codex marks the first with
   * the kind `delete`. Profiles add that kind, and `replace_all`, for the other agents.
   */
  _meta: z.object({ kind: z.unknown().optional() }).nullish(),
});
export type Diff = z.infer<typeof Diff>;

/** An update has only the fields that changed. The engine merges those of one call. */
export const ToolCall = z.object({
  toolCallId: Id,
  title: z.string().nullish(),
  /** Such as `read`, `edit`, `delete`, `move`, `search`, `execute` or `fetch`. */
  kind: z.string().nullish(),
  status: z.enum(['pending', 'in_progress', 'completed', 'failed']).nullish(),
  content: listOfKnown(
    ['content', 'diff'],
    z.discriminatedUnion('type', [z.object({ type: z.literal('content'), content: ContentBlock }), Diff]),
  ).nullish(),
  locations: z.array(z.object({ path: z.string() })).nullish(),
  rawInput: z.unknown().optional(),
  rawOutput: z.unknown().optional(),
  _meta: z.record(z.string(), z.unknown()).nullish(),
});
export type ToolCall = z.infer<typeof ToolCall>;

export const PlanEntry = z.object({ content: z.string(), status: z.enum(['pending', 'in_progress', 'completed']) });
export type PlanEntry = z.infer<typeof PlanEntry>;

const UPDATES = {
  agent_message_chunk: z.object({ sessionUpdate: z.literal('agent_message_chunk'), content: ContentBlock }),
  agent_thought_chunk: z.object({ sessionUpdate: z.literal('agent_thought_chunk'), content: ContentBlock }),
  tool_call: ToolCall.extend({ sessionUpdate: z.literal('tool_call') }),
  tool_call_update: ToolCall.extend({ sessionUpdate: z.literal('tool_call_update') }),
  plan: z.object({ sessionUpdate: z.literal('plan'), entries: z.array(PlanEntry) }),
};
export type SessionUpdate = z.infer<(typeof UPDATES)[keyof typeof UPDATES]>;

const UpdateNotification = z.object({ sessionId: Id, update: z.looseObject({ sessionUpdate: z.string() }) });

/** Returns null for a kind of update that the engine does not use. Throws a `ZodError` for a malformed one. */
export function parseUpdate(params: unknown): SessionUpdate | null {
  const { update } = UpdateNotification.parse(params);
  const kind = update.sessionUpdate;
  return Object.hasOwn(UPDATES, kind) ? UPDATES[kind as keyof typeof UPDATES].parse(update) : null;
}

export const PermissionRequest = z.object({
  sessionId: Id,
  toolCall: ToolCall,
  options: z.array(z.object({ optionId: Id, kind: z.string() })),
});
export type PermissionRequest = z.infer<typeof PermissionRequest>;

export const InitializeResult = z.object({
  protocolVersion: z.number(),
  agentCapabilities: z
    .object({
      loadSession: z.boolean().nullish(),
      promptCapabilities: z.object({ image: z.boolean().nullish() }).nullish(),
    })
    .nullish(),
});

export const NewSessionResult = z.object({ sessionId: Id });

export const PromptResult = z.object({ stopReason: z.string() });
