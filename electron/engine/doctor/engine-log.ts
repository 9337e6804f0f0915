import { open } from 'node:fs/promises';

const TAIL_BYTES = 256 * 1024;
const MAX_LINES = 200;

/** Messages of Node, V8 and SQLite that quote no user data. Each pattern ends where a path or a value could begin. */
const SAFE_MESSAGE = new RegExp(
  `^(?:${[
    'E[A-Z]{2,14}: [a-z/ ]{3,40}, [a-z]{2,12}\\b',
    '(?:connect|read|write|listen|spawn) E[A-Z]{2,14}\\b',
    'Cannot (?:read|set) properties of (?:undefined|null)',
    'Maximum call stack size exceeded',
    'database (?:is locked|or disk is full|disk image is malformed)',
    'file is not a database',
    'unable to open database file',
    'disk I/O error',
    '(?:UNIQUE|FOREIGN KEY|NOT NULL|CHECK) constraint failed',
  ].join('|')})`,
);
const ERROR_HEADING =
  /^(?:[A-Z][a-z ]{5,50}: )?\[?((?:Type|Range|Syntax|Reference|Abort|Aggregate|Zod|APICall|Retry|Suppressed)?Error|Failure|DOMException)(?: \[\w+\])?: (.*)/;
/** Only frames in Guesthouse's own bundle or in Node match, since a message may quote another program's stack. */
const STACK_FRAME =
  /^ +at ((?:async |new )?[\w$#.<>]{1,80} )?\(?(?:file:\S*\/dist\/(engine-code\.js:\d+:\d+)|(node:[\w/]+:\d+:\d+))\)?(?: \{)?$/;
const ERROR_CODE = /^ {2}(code: '(?:E[A-Z]{2,14}|ERR_[A-Z_]{2,50})'|(?:errcode|errno|statusCode): -?\d{1,5}),?$/;
const KNOWN_LOG_LINE = /JavaScript heap out of memory$|^A machine could not be suspended|^A saved state did not wake/;

function extractSafePart(line: string): string | null {
  const [, caller = '', own, node] = STACK_FRAME.exec(line) ?? [];
  if (own ?? node) return `    at ${caller}${own ?? node}`;
  const [, kind, message = ''] = ERROR_HEADING.exec(line) ?? [];
  if (kind) return `${kind}: ${SAFE_MESSAGE.exec(message)?.[0] ?? '[message left out]'}`;
  return (KNOWN_LOG_LINE.exec(line) ?? ERROR_CODE.exec(line))?.[0] ?? null;
}

/**
 * Extracts the type, code and stack frames of each error in the engine's log. An error can carry a whole request to a
 * model or quote a file, so only text that matches a known safe pattern is kept.
 */
export function extractErrors(log: string): string[] {
  return log
    .split(/\r?\n/)
    .flatMap((line) => extractSafePart(line) ?? [])
    .slice(-MAX_LINES);
}

export async function readEngineErrors(path: string): Promise<string[]> {
  await using file = await open(path).catch(() => null);
  const stats = await file?.stat();
  if (!file || !stats?.isFile() || stats.size === 0) return [];
  const { buffer, bytesRead } = await file.read(Buffer.alloc(TAIL_BYTES), {
    position: Math.max(0, stats.size - TAIL_BYTES),
  });
  return [`Last written at ${stats.mtime.toISOString()}.`, ...extractErrors(buffer.toString('utf8', 0, bytesRead))];
}
