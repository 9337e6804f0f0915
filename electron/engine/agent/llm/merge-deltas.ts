import type { LanguageModelMiddleware } from 'ai';
import { formatBytes } from '../../../protocol/format.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { ResponseLimitError } from './providers/response-limits.ts';

/**
 * Each block of reasoning becomes a chat row, and the SDK keeps every part in memory. A tool call takes three parts.
 */
const MAX_PARTS = 4000;

type ProviderStream = Awaited<ReturnType<NonNullable<LanguageModelMiddleware['wrapStream']>>>['stream'];
export type StreamPart = ProviderStream extends ReadableStream<infer Part> ? Part : never;
type Delta = Extract<StreamPart, { type: 'text-delta' | 'reasoning-delta' }>;

/** Enforces the limits on a reply's size, whichever provider's format it came in. */
class ReplySizeLimiter {
  #text = 0;
  #streamed = 0;
  #kept = 0;
  #parts = 0;
  #startedCalls = 0;
  #calls = 0;

  /** Counts a part as it arrives from the provider. */
  countReceived(part: StreamPart): void {
    if ('delta' in part) this.#streamed += Buffer.byteLength(part.delta);
    if (part.type === 'text-delta' || part.type === 'reasoning-delta') this.#text += Buffer.byteLength(part.delta);
    if (part.type === 'tool-input-start') this.#startedCalls++;
    if (part.type === 'tool-call') this.#calls++;
    this.#check();
  }

  /** Counts a part that is passed to the SDK, with its signatures and ids, since those are stored too. */
  countKept(part: StreamPart): void {
    this.#parts++;
    this.#kept += JSON.stringify('input' in part ? { ...part, input: '' } : part).length;
    if ('input' in part) this.#kept += Buffer.byteLength(part.input);
    this.#check();
  }

  #check(): void {
    if (this.#text > LIMITS.replyText)
      throw new ResponseLimitError(`its text and reasoning were longer than ${formatBytes(LIMITS.replyText)}`);
    if (Math.max(this.#streamed, this.#kept) > LIMITS.reply)
      throw new ResponseLimitError(`it was larger than ${formatBytes(LIMITS.reply)}`);
    if (Math.max(this.#startedCalls, this.#calls) > LIMITS.callsPerReply)
      throw new ResponseLimitError(`it had over ${LIMITS.callsPerReply} calls`);
    if (this.#parts > MAX_PARTS) throw new ResponseLimitError(`it had over ${MAX_PARTS.toLocaleString('en')} parts`);
  }
}

/**
 * Middleware between a provider's client and the SDK, which keeps every part until the reply has ended. `onPart` gets
 * each part as it arrives, while the SDK gets each run of deltas merged into one. A reply therefore takes about as much
 * memory as it has content, and the content is limited.
 */
export function mergeDeltasMiddleware(onPart: (part: StreamPart) => void): LanguageModelMiddleware {
  return {
    async wrapStream({ doStream }) {
      const { stream, ...rest } = await doStream();
      const size = new ReplySizeLimiter();
      let merged: Delta | null = null;
      const emit = (part: StreamPart | null, controller: TransformStreamDefaultController<StreamPart>): void => {
        if (!part) return;
        size.countKept(part);
        controller.enqueue(part);
      };
      const merger = new TransformStream<StreamPart, StreamPart>({
        transform(part, controller) {
          size.countReceived(part);
          onPart(part);
          // A call's arguments arrive again, complete, in its `tool-call` part.
          if (part.type === 'raw' || part.type === 'ping' || part.type === 'tool-input-delta') return;
          const isDelta = part.type === 'text-delta' || part.type === 'reasoning-delta';
          if (isDelta && merged?.type === part.type && merged.id === part.id) {
            merged.delta += part.delta;
            merged.providerMetadata = part.providerMetadata ?? merged.providerMetadata;
            return;
          }
          emit(merged, controller);
          merged = isDelta ? { ...part } : null;
          if (!isDelta) emit(part, controller);
        },
        flush: (controller) => emit(merged, controller),
      });
      return { ...rest, stream: stream.pipeThrough(merger) };
    },
  };
}
