import { homedir } from 'node:os';
import { unescape as percentDecode } from 'node:querystring';
import { foldName } from '../../state/paths.ts';

const MAX_ALTERNATIVES = 256;
/** Matches bytes that are not UTF-8, each with the next byte, which some encodings make part of the same character. */
const UNDECODED_BYTES = /(?:[\uf780-\uf7ff][@-Z^-z]?)+/g;

/** Escapes a path, so that as a pattern it matches only that path. */
export function escapePattern(path: string): string {
  return path.replace(/[\\*?[\]]|^[!#]| $/g, '\\$&');
}

export function hasWildcard(text: string): boolean {
  return /[*?]|\[.+\]|\{.*,.*\}/.test(text);
}

function expandBraces(text: string): string[] {
  const braces = /\{([^{}]*,[^{}]*)\}/.exec(text);
  if (!braces) return [text];
  const before = text.slice(0, braces.index);
  const endings = expandBraces(text.slice(braces.index + braces[0].length));
  const all = (braces[1] ?? '').split(',').flatMap((choice) => endings.map((end) => before + choice.trim() + end));
  return all.length <= MAX_ALTERNATIVES ? all : [`${before}*`];
}

/** Removes the quotes and `file://`, and expands the "~", of a path that was pasted from a file manager or a shell. */
export function cleanPastedPath(typed: string): string {
  const text = typed.trim().replace(/^(["'])(.+)\1$/s, '$2');
  const path = text.startsWith('file:///') ? percentDecode(text.replace(/^file:\/\/(\/(?=\w:))?/, '')) : text;
  return path.replace(/^~(?=[\\/])/, () => homedir());
}

/**
 * Converts an absolute path inside `directory` to a relative path with a leading "/". Returns null for any other text.
 */
export function toAnchoredPath(directory: string, text: string): string | null {
  const [base, path] = [directory, text].map((each) => each.replaceAll('\\', '/').normalize('NFC')) as [string, string];
  const start = `${base.replace(/\/$/, '')}/`;
  return foldName(path.slice(0, start.length)) === foldName(start) ? path.slice(start.length - 1) : null;
}

/**
 * Lists every pattern that a person could mean by one line about what to keep out of `directory`. Withholding a little
 * too much shows up in the survey, whereas a file that was sent cannot be taken back.
 */
export function listPatternSpellings(line: string, directory: string): string[] {
  const texts = [line, line.replace(/\s+#.*/, '')].flatMap((text) => [text.trim(), cleanPastedPath(text)]);
  const paths = texts
    .flatMap((text) => [text, text.replaceAll('\\', '/'), toAnchoredPath(directory, text) ?? text])
    .map((path) => path.replace(/\/(\.?\/)+/g, '/').replace(/^\.\//, '/'))
    .filter((path) => !/^\/?$/.test(path));
  const patterns = paths.flatMap((path) => [
    escapePattern(path),
    ...expandBraces(path),
    path.replace(UNDECODED_BYTES, '*'),
  ]);
  return [...new Set([line, ...patterns].map((pattern) => pattern.replace(/^[!#]/, '\\$&')))];
}

/** Converts a .guesthouseignore to git's syntax. A `!` line lets files in, so it gets no alternative spellings. */
export function toGitSyntax(text: string, directory: string): string {
  const lines = text.split(/\r\n?|\n/).filter((line) => !/^\s*(#|$)/.test(line));
  return lines.flatMap((line) => (line.startsWith('!') ? line : listPatternSpellings(line, directory))).join('\n');
}
