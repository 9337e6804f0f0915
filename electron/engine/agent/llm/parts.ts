import type { AssistantContent } from 'ai';

/** One piece of a model's reply, in the form in which it is stored and sent back. */
export type ReplyPart = Extract<
  Exclude<AssistantContent, string>[number],
  { type: 'text' | 'reasoning' | 'tool-call' }
>;
export type ToolCall = Extract<ReplyPart, { type: 'tool-call' }>;

/** The content of a stored message: text for a prompt, parts for a reply, and null if no model is sent it. */
export type MessageContent = string | ReplyPart[] | null;

export function getToolCalls(content: MessageContent): ToolCall[] {
  return Array.isArray(content) ? content.filter((part) => part.type === 'tool-call') : [];
}
