import type { Span } from './spans.ts';

/** Characters. Longer code stays plain. */
const MOST_CODE = 200_000;
/** A grammar is made of regular expressions, and only ending its thread can stop one that has run away. */
const DEADLINE_MS = 3000;

let worker: Promise<Worker | null> | null = null;
let queue: Promise<unknown> = Promise.resolve();

function start(): Promise<Worker | null> {
  return new Promise((resolve) => {
    const started = new Worker(new URL('./worker.ts', import.meta.url), { type: 'module' });
    started.onmessage = () => resolve(started);
    started.onerror = () => resolve(null);
  });
}

async function ask(code: string, language: string): Promise<Span[]> {
  worker ??= start();
  const thread = await worker;
  if (!thread) {
    worker = null;
    return [];
  }
  return new Promise((resolve) => {
    const timer = setTimeout(giveUp, DEADLINE_MS);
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

/** The colours of some code, or none if they cannot be had in time. Work that is aborted before its turn is skipped. */
export function highlight(code: string, language: string, signal: AbortSignal): Promise<Span[]> {
  if (!code || !language || code.length > MOST_CODE) return Promise.resolve([]);
  const spans = queue.then(() => (signal.aborted ? [] : ask(code, language.toLowerCase()))).catch(() => []);
  queue = spans;
  return spans;
}

/** The grammars go by file endings too, and by names such as Makefile. */
export function languageOf(path: string): string {
  return path.slice(Math.max(path.lastIndexOf('/'), path.lastIndexOf('.')) + 1);
}
