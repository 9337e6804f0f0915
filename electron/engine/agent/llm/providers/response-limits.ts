import { formatBytes } from '../../../../protocol/format.ts';
import { MB } from '../../../store/disk-space.ts';

/** A server sends an event of 100 to 300 bytes for each token, so these are well above the longest real reply. */
const MAX_STREAM_BYTES = 64 * MB;
const MAX_EVENTS = 300_000;
/** One event can hold a whole reply, escaped twice. */
const MAX_EVENT_BYTES = 16 * MB;
const MAX_KEEP_ALIVES = 2000;
const MAX_ERROR_BYTES = MB;
const ERROR_DEADLINE_MS = 10_000;

const NEWLINE = 0x0a;
/** Only this many bytes at the start of a line are examined. */
const LINE_HEAD_BYTES = 32;
const PING = /^data: ?\{ ?"type": ?"(ping|keepalive)"/;

/**
 * A response has passed a limit, which the message names as a clause. It is not retried, as that would cost the same
 * again.
 */
export class ResponseLimitError extends Error {}

/** A reply is streamed as server-sent events or, by Ollama, as one JSON object on each line. */
export type StreamFormat = 'events' | 'lines';

/** Sees each chunk of a body, and throws once the body has passed a limit. */
export type ChunkCheck = (chunk: Buffer) => void;

export function createSizeCheck(maxBytes: number, what: string): ChunkCheck {
  let size = 0;
  return (chunk) => {
    size += chunk.length;
    if (size > maxBytes) throw new ResponseLimitError(`${what} was larger than ${formatBytes(maxBytes)}`);
  };
}

function createErrorBodyCheck(status: number): ChunkCheck {
  const what = `its message for error ${status}`;
  const measure = createSizeCheck(MAX_ERROR_BYTES, what);
  const deadline = Date.now() + ERROR_DEADLINE_MS;
  return (chunk) => {
    measure(chunk);
    if (Date.now() > deadline)
      throw new ResponseLimitError(`${what} went on for over ${ERROR_DEADLINE_MS / 1000} seconds`);
  };
}

/**
 * Limits a reply's stream. It runs before the SDK's parser, which buffers unfinished events and hides comments.
 */
function createEventStreamCheck(timeoutMs: number, format: StreamFormat): ChunkCheck {
  const measure = createSizeCheck(MAX_STREAM_BYTES, 'its stream');
  let [eventSize, events, keepAlives] = [0, 0, 0];
  let lastDataAt = Date.now();
  let head = '';

  function endLine(): void {
    const isData = head.startsWith(format === 'lines' ? '{' : 'data:');
    if (isData) lastDataAt = Date.now();
    if (isData && ++events > MAX_EVENTS)
      throw new ResponseLimitError(`its stream had over ${MAX_EVENTS.toLocaleString('en')} events`);
    const isBlank = head === '' || head === '\r';
    if (head.startsWith(':') || PING.test(head) || (isBlank && eventSize <= 1)) keepAlives++;
    else if (isData) keepAlives = 0;
    if (isBlank || format === 'lines') eventSize = 0;
    if (keepAlives > MAX_KEEP_ALIVES)
      throw new ResponseLimitError(
        `it sent ${MAX_KEEP_ALIVES.toLocaleString('en')} keep-alive messages and nothing else`,
      );
    head = '';
  }

  return (chunk) => {
    measure(chunk);
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(NEWLINE, start);
      const end = newline < 0 ? chunk.length : newline;
      head += chunk.toString('latin1', start, Math.min(end, start + LINE_HEAD_BYTES - head.length));
      eventSize += end - start;
      if (eventSize > MAX_EVENT_BYTES)
        throw new ResponseLimitError(`one event of its stream was larger than ${formatBytes(MAX_EVENT_BYTES)}`);
      if (newline >= 0) endLine();
      start = end + 1;
    }
    if (Date.now() - lastDataAt > timeoutMs)
      throw new ResponseLimitError(
        `it kept the connection open for ${Math.ceil(timeoutMs / 1000)} seconds and said nothing`,
      );
  };
}

/** `fetch` decompresses the body as it is read, so the check sees the real size. */
export function withChunkCheck(response: Response, check: ChunkCheck): Response {
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      check(Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length));
      controller.enqueue(chunk);
    },
  });
  return response.body ? new Response(response.body.pipeThrough(counter), response) : response;
}

/**
 * Applies the limits to a model's response. `stallMs` is how long the server may stay silent. A server that sends bytes
 * but no event is cut off a little sooner, so that it is not mistaken for a lost connection and retried.
 */
export function limitReplyResponse(response: Response, stallMs: number, format: StreamFormat = 'events'): Response {
  return withChunkCheck(
    response,
    response.ok ? createEventStreamCheck(stallMs * 0.8, format) : createErrorBodyCheck(response.status),
  );
}
