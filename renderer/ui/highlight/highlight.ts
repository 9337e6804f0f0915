import type { Span } from './spans.ts';

/** Code with more characters than this stays plain. */
const MAX_CODE_LENGTH = 200_000;
/** Grammars are regular expressions, and a runaway one can be stopped only by terminating the worker. */
const TIMEOUT_MS = 3000;

let worker: Promise<Worker | null> | null = null;
let queue: Promise<unknown> = Promise.resolve();

function startWorker(): Promise<Worker | null> {
  return new Promise((resolve) => {
    const started = new Worker(new URL('./worker.ts', import.meta.url), { type: 'module' });
    started.onmessage = () => resolve(started);
    started.onerror = () => resolve(null);
  });
}

async function tokenizeInWorker(code: string, language: string): Promise<Span[]> {
  worker ??= startWorker();
  const thread = await worker;
  if (!thread) {
    worker = null;
    return [];
  }
  return new Promise((resolve) => {
    const timer = setTimeout(giveUp, TIMEOUT_MS);
    function giveUp(event?: Event): void {
      event?.preventDefault();
      clearTimeout(timer);
      thread?.terminate();
      worker = null;
      resolve([]);
    }
    thread.onerror = giveUp;
    thread.onmessage = ({ data }: MessageEvent<Span[]>) => {
      clearTimeout(timer);
      resolve(data);
    };
    thread.postMessage({ code, language });
  });
}

/**
 * Highlights code in a worker, one request at a time. Resolves to no spans if that fails or takes too long, or if the
 * request is aborted while it is still queued.
 */
export function highlight(code: string, language: string, signal: AbortSignal): Promise<Span[]> {
  if (!code || !language || code.length > MAX_CODE_LENGTH) return Promise.resolve([]);
  const spans = queue
    .then(() => (signal.aborted ? [] : tokenizeInWorker(code, language.toLowerCase())))
    .catch(() => []);
  queue = spans;
  return spans;
}

/** Returns a path's extension, or a name such as Makefile. The grammars accept both as language names. */
export function guessLanguage(path: string): string {
  return path.slice(Math.max(path.lastIndexOf('/'), path.lastIndexOf('.')) + 1);
}
