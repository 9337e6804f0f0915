import type { LanguageModelMiddleware } from 'ai';
import { LIMITS } from '../../protocol/limits.ts';
import { Overrun } from './providers/bounds.ts';

const MB = 1024 * 1024;
/**
 * Each block of reasoning becomes a chat row, and the SDK keeps every part in memory. A tool call takes three parts.
 */
const MOST_PARTS = 4000;

type Streamed = Awaited<ReturnType<NonNullable<LanguageModelMiddleware['wrapStream']>>>['stream'];
export type StreamPart = Streamed extends ReadableStream<infer Part> ? Part : never;
type Delta = Extract<StreamPart, { type: 'text-delta' | 'reasoning-delta' }>;

/** Enforces the limits on a reply's size, whichever provider's format it came in. */
class ReplySize {
  #text = 0;
  #streamed = 0;
  #kept = 0;
  #parts = 0;
  #begun = 0;
  #calls = 0;

  /** Counts a part as it arrives from the provider. */
  add(part: StreamPart): void {
    if ('delta' in part) this.#streamed += Buffer.byteLength(part.delta);
    if (part.type === 'text-delta' || part.type === 'reasoning-delta') this.#text += Buffer.byteLength(part.delta);
    if (part.type === 'tool-input-start') this.#begun++;
    if (part.type === 'tool-call') this.#calls++;
    this.#check();
  }

  /** Counts a part that is passed to the SDK, with its signatures and ids, since those are stored too. */
  keep(part: StreamPart): void {
    this.#parts++;
    this.#kept += JSON.stringify('input' in part ? { ...part, input: '' } : part).length;
    if ('input' in part) this.#kept += Buffer.byteLength(part.input);
    this.#check();
  }

  #check(): void {
    if (this.#text > LIMITS.replyText)
      throw new Overrun(`its text and reasoning were longer than ${LIMITS.replyText / MB} MB`);
    if (Math.max(this.#streamed, this.#kept) > LIMITS.reply)
      throw new Overrun(`it was larger than ${LIMITS.reply / MB} MB`);
    if (Math.max(this.#begun, this.#calls) > LIMITS.callsPerReply)
      throw new Overrun(`it had over ${LIMITS.callsPerReply} calls`);
    if (this.#parts > MOST_PARTS) throw new Overrun(`it had over ${MOST_PARTS.toLocaleString('en')} parts`);
  }
}

/**
 * Middleware between a provider's client and the SDK, which keeps every part until the reply has ended. `onPart` gets
 * each part as it arrives, while the SDK gets each run of deltas merged into one. A reply therefore takes about as much
 * memory as it has content, and the content is limited.
 */
export function gathering(onPart: (part: StreamPart) => void): LanguageModelMiddleware {
  return {
    async wrapStream({ doStream }) {
      const { stream, ...rest } = await doStream();
      const size = new ReplySize();
      let run: Delta | null = null;
      const handOn = (part: StreamPart | null, controller: TransformStreamDefaultController<StreamPart>): void => {
        if (!part) return;
        size.keep(part);
        controller.enqueue(part);
      };
      const gather = new TransformStream<StreamPart, StreamPart>({
        transform(part, controller) {
          size.add(part);
          onPart(part);
          // A call's arguments arrive again, complete, in its `tool-call` part.
          if (part.type === 'raw' || part.type === 'ping' || part.type === 'tool-input-delta') return;
          const isDelta = part.type === 'text-delta' || part.type === 'reasoning-delta';
          if (isDelta && run?.type === part.type && run.id === part.id) {
            run.delta += part.delta;
            run.providerMetadata = part.providerMetadata ?? run.providerMetadata;
            return;
          }
          handOn(run, controller);
          run = isDelta ? { ...part } : null;
          if (!isDelta) handOn(part, controller);
        },
        flush: (controller) => handOn(run, controller),
      });
      return { ...rest, stream: stream.pipeThrough(gather) };
    },
  };
}
