import type { AssistantContent } from 'ai';

/** One piece of a model's reply, in the form in which it is stored and sent back. */
export type Part = Extract<Exclude<AssistantContent, string>[number], { type: 'text' | 'reasoning' | 'tool-call' }>;
export type Call = Extract<Part, { type: 'tool-call' }>;

/** The content of a stored message: text for a prompt, parts for a reply, and null if no model is sent it. */
export type MessageContent = string | Part[] | null;

export function callsOf(content: MessageContent): Call[] {
  return Array.isArray(content) ? content.filter((part) => part.type === 'tool-call') : [];
}
