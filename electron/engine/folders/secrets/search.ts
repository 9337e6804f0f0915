import { findConnectionPassword } from './connection-strings.ts';
import { GIT_HISTORY_FINDING, type SecretFinding, type SecretMatch } from './finding.ts';
import { findPrivateKey } from './keys.ts';
import { findToken } from './tokens.ts';

/** Each part is searched together with this many bytes of the previous part, which is more than any rule looks at. */
const OVERLAP_BYTES = 8192;
const PART_BYTES = 256 * 1024;
/** Matches the start of UTF-16 or UTF-32 text, with or without a byte order mark. */
const WIDE = /^(?:\xff\xfe|\xfe\xff|\0\0\xfe\xff|(?:[^\0]\0){8}|(?:\0[^\0]){8})/;

export type Chunks = AsyncIterable<Buffer> | Iterable<Buffer>;

function isWide(start: Buffer): boolean {
  return WIDE.test(start.toString('latin1', 0, 16));
}

export function isText(start: Buffer): boolean {
  return isWide(start) || !start.subarray(0, 8000).includes(0);
}

export function isGitBundle(start: Buffer): boolean {
  return /^# v\d git bundle\n/.test(start.toString('latin1', 0, 16));
}

function findFirstSecret(text: string): SecretMatch | null {
  const matches = [findPrivateKey(text), findToken(text), findConnectionPassword(text)].filter(
    (match) => match !== null,
  );
  return matches.sort((a, b) => a.index - b.index)[0] ?? null;
}

function countLines(text: string, end: number): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0 && at < end; at = text.indexOf('\n', at + 1)) count++;
  return count;
}

/** Finds the first secret in a stream of bytes. Every secret is ASCII, so only UTF-16 and UTF-32 need decoding. */
export async function searchChunks(chunks: Chunks): Promise<SecretFinding | null> {
  let form: { wide: boolean; text: boolean } | undefined;
  let before = '';
  let line = 1;
  for await (const chunk of chunks) {
    if (!form && isGitBundle(chunk)) return GIT_HISTORY_FINDING;
    form ??= { wide: isWide(chunk), text: isText(chunk) };
    for (let at = 0; at < chunk.length; at += PART_BYTES) {
      const passed = Math.max(0, before.length - OVERLAP_BYTES);
      line += countLines(before, passed);
      const part = chunk.toString('latin1', at, at + PART_BYTES);
      const text = before.slice(passed) + (form.wide ? part.replaceAll('\0', '') : part);
      const match = findFirstSecret(text);
      if (match) return { kind: match.kind, line: form.text ? line + countLines(text, match.index) : null };
      before = text;
    }
  }
  return null;
}
