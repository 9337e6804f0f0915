import { randomBytes } from 'node:crypto';
import type { ModelMessage, ToolResultPart } from 'ai';
import type { StoredAction } from '../gate/actions.ts';
import type { StoredMessage } from './chat.ts';
import type { Call, Part } from './reply.ts';

export function callsOf(content: StoredMessage['content']): Call[] {
  return Array.isArray(content) ? content.filter((part) => part.type === 'tool-call') : [];
}

/**
 * The conversation as a provider wants it. A call's result is not stored as a message: it is the state of the call's
 * action, so every saved call has exactly one, and it is the true one.
 */
export function transcript(
  thread: readonly StoredMessage[],
  actions: readonly StoredAction[],
  model: string,
): ModelMessage[] {
  const byMessage = Map.groupBy(actions, (action) => action.message);
  return thread.flatMap(({ id, content, model: author }): ModelMessage[] => {
    if (!Array.isArray(content)) return [{ role: 'user', content: content ?? '' }];
    // Another model would refuse signed reasoning that is not its own.
    const parts =
      author === model
        ? content
        : content.filter((part) => part.type !== 'reasoning').map((part) => ({ ...part, providerOptions: undefined }));
    const results = callsOf(content).map(({ toolCallId, toolName }, index): ToolResultPart => {
      const action = byMessage.get(id)?.[index];
      const output = {
        type: action?.state === 'done' ? ('text' as const) : ('error-text' as const),
        value: action?.output || 'No result.',
      };
      return { type: 'tool-result', toolCallId, toolName, output };
    });
    return [
      { role: 'assistant', content: parts },
      ...(results.length > 0 ? [{ role: 'tool' as const, content: results }] : []),
    ];
  });
}

/** Drops a call that a server streamed twice, and gives a fresh id to one whose id is unusable or was used before. */
export function withSoundCalls(parts: readonly Part[], thread: readonly StoredMessage[]): Part[] {
  const used = new Set(thread.flatMap(({ content }) => callsOf(content).map((call) => call.toolCallId)));
  const seen = new Map<string, Call>();
  return parts.flatMap((part): Part[] => {
    if (part.type !== 'tool-call') return [part];
    const twin = seen.get(part.toolCallId);
    if (twin?.toolName === part.toolName && JSON.stringify(twin.input) === JSON.stringify(part.input)) return [];
    seen.set(part.toolCallId, part);
    const usable = part.toolCallId !== '' && part.toolCallId.length <= 200 && !used.has(part.toolCallId);
    const toolCallId = usable ? part.toolCallId : `call_${randomBytes(8).toString('hex')}`;
    used.add(toolCallId);
    return [{ ...part, toolCallId }];
  });
}
