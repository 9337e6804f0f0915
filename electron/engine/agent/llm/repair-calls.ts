import { createHash, randomUUID } from 'node:crypto';
import { getToolCalls, type MessageContent, type ReplyPart, type ToolCall } from './parts.ts';

/** Hashes a call id to nine letters and digits, the only form that every provider accepts. */
export function toPortableCallId(id: string): string {
  return createHash('sha256').update(id).digest('base64').replace(/\W/g, '').slice(0, 9);
}

/** Returns the ids of the tool calls in a raw chat-completions chunk, as the server wrote them. */
export function getRawCallIds(chunk: unknown): string[] {
  const calls = (chunk as { choices?: { delta?: { tool_calls?: unknown } }[] } | null)?.choices?.[0]?.delta?.tool_calls;
  return Array.isArray(calls) ? calls.map((call) => call?.id).filter((id) => id && typeof id === 'string') : [];
}

function isSameCall(a: ToolCall, b: ToolCall): boolean {
  return a.toolName === b.toolName && JSON.stringify(a.input) === JSON.stringify(b.input);
}

/**
 * When a server streams a call twice at the same index, its arguments arrive as the same JSON object twice in a row.
 */
function collapseDoubledJson(input: unknown): unknown {
  if (typeof input !== 'string') return input;
  const half = input.slice(0, input.length / 2);
  try {
    return input === half + half && half.startsWith('{') ? JSON.parse(half) : input;
  } catch {
    return input;
  }
}

/** Repairs what the SDK makes of irregular streams, where a call could otherwise run twice or without arguments. */
export function repairStreamedCalls(
  parts: readonly ReplyPart[],
  rawIds: ReadonlySet<string>,
  cutShort: boolean,
): ReplyPart[] {
  const named = getToolCalls([...parts]).filter((call) => rawIds.has(call.toolCallId));
  return parts.map((part, index) => {
    if (part.type !== 'tool-call') return part;
    // The SDK reads arguments that were cut off before they began as {}, which some tools would accept.
    if (cutShort && index === parts.length - 1 && JSON.stringify(part.input) === '{}') return { ...part, input: '' };
    // The SDK gives a repeated call a new id. Restoring the original id lets `deduplicateCalls` see the repeat.
    const original = rawIds.has(part.toolCallId) ? undefined : named.find((call) => isSameCall(call, part));
    return { ...part, toolCallId: original?.toolCallId ?? part.toolCallId, input: collapseDoubledJson(part.input) };
  });
}

/** Drops a call that a server streamed twice, and gives a fresh id to one whose id is unusable or was used before. */
export function deduplicateCalls(
  parts: readonly ReplyPart[],
  thread: readonly { content: MessageContent }[],
): ReplyPart[] {
  const used = new Set(thread.flatMap(({ content }) => getToolCalls(content).map((call) => call.toolCallId)));
  const seen = new Map<string, ToolCall>();
  return parts.flatMap((part): ReplyPart[] => {
    if (part.type !== 'tool-call') return [part];
    const earlier = seen.get(part.toolCallId);
    if (earlier && isSameCall(earlier, part)) return [];
    seen.set(part.toolCallId, part);
    const usable = part.toolCallId !== '' && part.toolCallId.length <= 200 && !used.has(part.toolCallId);
    const toolCallId = usable ? part.toolCallId : toPortableCallId(randomUUID());
    used.add(toolCallId);
    return [{ ...part, toolCallId }];
  });
}
