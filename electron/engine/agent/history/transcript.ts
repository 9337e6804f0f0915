import type { ModelMessage, TextPart, ToolResultPart } from 'ai';
import type { StoredAction } from '../../gate/actions.ts';
import { getToolCalls, type ReplyPart } from '../llm/parts.ts';
import { toPortableCallId } from '../llm/repair-calls.ts';
import { clipToTokens, computeFairCap, estimateTokens } from '../llm/tokens.ts';
import type { StoredMessage } from './chat.ts';

const MIN_RESULT_TOKENS = 40;

/** A message together with the results of its calls. A conversation can be cut between any two steps. */
export interface Step extends StoredMessage {
  results: Pick<StoredAction, 'id' | 'state' | 'output'>[];
  /** What the model is told after this step about changes to its instructions. */
  notes?: string[];
}

/** The pictures that are sent with a message or a result, and a note for each reason why others are left out. */
export interface SelectedPictures {
  files: { type: 'file'; mediaType: string; data: { type: 'data'; data: Uint8Array } }[];
  notes: string[];
}

/** How to render a conversation for one model. */
export interface RenderOptions {
  model: string;
  /** The most tokens for the results of one step. Any other text may have twice as many. */
  cap: number;
  /** The key is the id of a message or an action. */
  pictures: ReadonlyMap<string, SelectedPictures>;
  picturesInResults: boolean;
}

/**
 * Joins each message with the results of its calls. A result is not stored as a message but read from the call's
 * action, so every saved call has exactly one result, and that result is what really happened.
 */
export function buildSteps(thread: readonly StoredMessage[], actions: readonly StoredAction[]): Step[] {
  const byMessage = Map.groupBy(actions, (action) => action.message);
  return thread.map((message) => ({ ...message, results: byMessage.get(message.id) ?? [] }));
}

function clipStrings(value: unknown, cap: number): unknown {
  if (typeof value === 'string') return clipToTokens(value, cap);
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((inner) => clipStrings(inner, cap));
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, clipStrings(inner, cap)]));
}

function renderParts(content: ReplyPart[], isOwn: boolean, cap: number): ReplyPart[] {
  return content.flatMap((part): ReplyPart[] => {
    const providerOptions = isOwn ? part.providerOptions : undefined;
    // A model refuses another model's signed reasoning, and may refuse the form of its call ids.
    if (part.type === 'reasoning') return isOwn && (providerOptions || estimateTokens(part.text) <= cap) ? [part] : [];
    if (part.type === 'text')
      return part.text.trim() || isOwn ? [{ ...part, text: clipToTokens(part.text, cap), providerOptions }] : [];
    const toolCallId = isOwn ? part.toolCallId : toPortableCallId(part.toolCallId);
    return [{ ...part, toolCallId, input: clipStrings(part.input, cap), providerOptions }];
  });
}

function textPart(text: string): TextPart {
  return { type: 'text', text };
}

/** Renders one step as the SDK's messages. */
export function renderStep(step: Step, options: RenderOptions): ModelMessage[] {
  const notes = (step.notes ?? []).map((content): ModelMessage => ({ role: 'user', content }));
  return [...renderMessage(step, options), ...notes];
}

function renderMessage({ id, content, model, results }: Step, options: RenderOptions): ModelMessage[] {
  const { cap, pictures, picturesInResults } = options;
  const noted = (text: string, owner: string | undefined): string =>
    [text, ...(pictures.get(owner ?? '')?.notes ?? [])].join('\n');
  if (!Array.isArray(content)) {
    const text = noted(clipToTokens(content?.trim() ? content : '(No text.)', 2 * cap), id);
    const files = pictures.get(id)?.files ?? [];
    return [{ role: 'user', content: files.length > 0 ? [textPart(text), ...files] : text }];
  }
  const parts = renderParts(content, model === options.model, 2 * cap);
  const sizes = results.map(({ output }) => estimateTokens(output));
  const share = Math.max(MIN_RESULT_TOKENS, computeFairCap(sizes, cap));
  const after: (TextPart | SelectedPictures['files'][number])[] = [];
  const answers = getToolCalls(parts).map(({ toolCallId, toolName }, index): ToolResultPart => {
    const action = results[index];
    const value = noted(clipToTokens(action?.output.trim() ? action.output : 'No result.', share), action?.id);
    const files = pictures.get(action?.id ?? '')?.files ?? [];
    const result = { type: 'tool-result', toolCallId, toolName } as const;
    if (files.length > 0 && picturesInResults)
      return { ...result, output: { type: 'content', value: [textPart(value), ...files] } };
    if (files.length > 0)
      after.push(textPart(`[Guesthouse] Pictures from the result of call ${index + 1} (${toolName}):`), ...files);
    return { ...result, output: { type: action?.state === 'done' ? 'text' : 'error-text', value } };
  });
  return [
    { role: 'assistant', content: parts },
    ...(answers.length > 0 ? [{ role: 'tool' as const, content: answers }] : []),
    ...(after.length > 0 ? [{ role: 'user' as const, content: after }] : []),
  ];
}

/** Rewrites messages for servers that require the user and the model to alternate strictly. */
export function alternateRoles(messages: readonly ModelMessage[]): ModelMessage[] {
  const result: ModelMessage[] = [];
  for (const message of messages) {
    const last = result.at(-1);
    if (message.role === 'user' && last?.role === 'tool') result.push({ role: 'assistant', content: 'I see.' });
    if (message.role === 'user' && last?.role === 'user') {
      const [a, b] = [last.content, message.content];
      const content =
        typeof a === 'string' && typeof b === 'string'
          ? `${a}\n\n${b}`
          : [a, b].flatMap((each) => (typeof each === 'string' ? [textPart(each)] : each));
      result[result.length - 1] = { role: 'user', content };
    } else result.push(message);
  }
  return result;
}
