import type { Action } from '../../../protocol/gate.ts';
import type { StoredMessage } from '../history/chat.ts';
import { clipToTokens, estimateTokens } from '../llm/tokens.ts';

// A new session, or one that was cut off, is told from the chat what it lacks.

/** In tokens. */
const LIMITS = { message: 2000, arguments: 150, output: 150, refusal: 6000 };
/** A request may never have reached the session, so far more of it is kept than of a reply. */
const REQUEST_SHARE = 1 / 3;

type Call = Pick<Action, 'position' | 'tool' | 'arguments' | 'state' | 'output'>;

/** The agent's own name for the tool is not known, so the call is described by what it does. */
export function describeAction({ tool, arguments: args, state, output }: Call): string {
  const call = `Your call ${tool} ${clipToTokens(JSON.stringify(args), LIMITS.arguments)}`;
  const result = clipToTokens(output, state === 'rejected' ? LIMITS.refusal : LIMITS.output);
  return state === 'approved' ? `${call} was approved, and has not run yet.` : `${call}: ${state}. ${result}`.trim();
}

function describeMessage({ role, text, content }: StoredMessage, recapTokens: number): string {
  if (role === 'assistant') return `You: ${clipToTokens(text, LIMITS.message)}`;
  if (role === 'user') return `The user: ${clipToTokens(String(content), Math.floor(recapTokens * REQUEST_SHARE))}`;
  return clipToTokens(String(content), LIMITS.message);
}

/** Retells messages and calls in their order. If they exceed `tokens`, the first and the latest are kept. */
export function buildRecap(messages: readonly StoredMessage[], calls: readonly Call[], tokens: number): string {
  const [first = '', ...rest] = [
    ...messages.map((message) => ({ position: message.position, text: describeMessage(message, tokens) })),
    ...calls.map((call) => ({ position: call.position, text: describeAction(call) })),
  ]
    .sort((a, b) => a.position - b.position)
    .map(({ text }) => text);
  let room = tokens - estimateTokens(first);
  const lastDropped = rest.findLastIndex((text) => {
    room -= estimateTokens(text);
    return room < 0;
  });
  const gap = lastDropped < 0 ? [] : [`[${lastDropped + 1} entries are left out here.]`];
  return [first, ...gap, ...rest.slice(lastDropped + 1)].join('\n\n');
}
