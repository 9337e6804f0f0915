import type { ServerResponse } from 'node:http';
import * as z from 'zod';
import { unlessAborted } from '../../../base/abort.ts';
import { isObject, parseJson } from '../../../base/json.ts';
import { writeWithBackpressure } from '../../../base/streams.ts';
import { listSecretSpellings, Rewriter } from '../../../network/routes/rewrite.ts';

const PASSED_HEADERS = ['content-type', 'retry-after', 'retry-after-ms', 'x-should-retry'];
/**
 * A shorter key is masked only in errors. It may be a word, such as the "lm-studio" that local servers are given, and
 * masking that in a reply would corrupt what the model writes to a file.
 */
const MIN_UNIQUE_KEY_LENGTH = 20;
/** Masking a shorter key would break the JSON of an error. */
const MIN_KEY_LENGTH = 6;

type Fields = Record<string, unknown>;

/** Returns the error in an event or in a whole reply, wherever its format puts one. */
export function findReportedError(event: Fields): unknown {
  const [choice] = Array.isArray(event.choices) ? event.choices : [];
  const holder = [event, event.response, choice].filter(isObject).find(({ error }) => error);
  return holder?.error ?? (event.type === 'error' ? event : undefined);
}

/** Yields whole lines, with their ends. A line is the unit in which a key can be found and an event be read. */
async function* readLines(body: Response['body']): AsyncGenerator<string[]> {
  let rest = '';
  for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const end = text.lastIndexOf('\n') + 1;
    if (end > 0) yield (rest + text.slice(0, end)).split(/(?<=\n)/);
    rest = end > 0 ? text.slice(end) : rest + text;
  }
  if (rest) yield [rest];
}

/** Passes one response of the provider's to the sandbox, without the key. */
export class ReplyWriter {
  readonly #outgoing: ServerResponse;
  readonly #masker: Rewriter | null;
  readonly #isKeyUnique: boolean;

  constructor(outgoing: ServerResponse, key: string | null) {
    this.#outgoing = outgoing;
    const spellings = key && key.length >= MIN_KEY_LENGTH ? listSecretSpellings(key) : null;
    this.#masker = spellings && new Rewriter(new Map(spellings.map((spelling) => [spelling, '[the key]'])));
    this.#isKeyUnique = (key?.length ?? 0) >= MIN_UNIQUE_KEY_LENGTH;
  }

  sendError(response: Response, text: string): void {
    this.#writeHead(response);
    this.#outgoing.end(this.#mask(text, true));
  }

  /**
   * Writes a successful response, but does not end it. `onEvent` sees each event, or the whole reply if it is not a
   * stream, and returns whether the agent is to get it.
   */
  async copy(
    response: Response,
    signal: AbortSignal,
    onEvent: (event: Fields) => boolean,
    onProgress: () => void,
  ): Promise<void> {
    this.#writeHead(response);
    this.#outgoing.flushHeaders();
    const pass = (text: string, json: string): string => {
      // Gemini streams a list of replies to a client that does not ask for events.
      const events = [parseJson(json, z.unknown())].flat().filter(isObject);
      return events.map(onEvent).includes(false) ? '' : this.#mask(text, events.some(findReportedError));
    };
    // Some servers give a stream the wrong content type, so its first line decides.
    let isStream: boolean | undefined;
    let whole = '';
    for await (const lines of readLines(response.body)) {
      onProgress();
      const first = lines.find((line) => line.trim());
      if (first) isStream ??= !/^\s*[[{]/.test(first);
      if (!isStream) whole += lines.join('');
      else await this.#write(lines.map((line) => pass(line, line.replace(/^data:/, ''))).join(''), signal);
    }
    if (!isStream) await this.#write(pass(whole, whole), signal);
  }

  #write(text: string, signal: AbortSignal): Promise<void> {
    return unlessAborted(writeWithBackpressure(this.#outgoing, Buffer.from(text)), signal);
  }

  #writeHead({ status, headers }: Response): void {
    const passed = [...headers].filter(([name]) => PASSED_HEADERS.includes(name));
    this.#outgoing.writeHead(
      status,
      Object.fromEntries(passed.map(([name, value]) => [name, this.#mask(value, false)])),
    );
  }

  #mask(text: string, isError: boolean): string {
    return this.#masker && (isError || this.#isKeyUnique) ? this.#masker.rewriteText(text) : text;
  }
}
