import { Failure } from '../../../protocol/failure.ts';
import { formatBytes } from '../../../protocol/format.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { isFailure } from '../../base/errors.ts';
import { findAll, findFirst } from '../../base/find-text.ts';
import { guessEncoding } from '../../base/guess-encoding.ts';
import { normalizeNewlines } from '../../base/newlines.ts';
import { BINARY, createEncoder, decode, decodeForDisplay, detectEncoding, UNKNOWN_ENCODING } from './encoding.ts';
import { countLeadingNumbers, findLineNumber, LINE_NUMBER_ADVICE, removeLineNumbers } from './line-numbers.ts';
import { describeNearestMatch } from './nearest-match.ts';

export interface Replacement {
  old_text: string;
  new_text: string;
  replace_all?: boolean | null;
}

/** A file's text while it is edited. `plain` is the same with LF for each CRLF, which is slow to work out anew. */
interface Draft {
  text: string;
  plain: string;
}

type Replace = (draft: Draft, replacement: Replacement) => Draft;

const MAX_COUNTED_MATCHES = 99;
const MAX_NAMED_LINES = 10;
/** A shorter new_text could be in the file by chance. */
const MIN_TELLING_LENGTH = 20;

const ENCODING_ADVICE = 'Name its encoding in "encoding", such as windows-1252 or shift_jis.';

const NOTHING_CHANGED = 'Nothing was changed: ';

function createEditError(why: string): Failure {
  return new Failure('file_refused', NOTHING_CHANGED + why);
}

/** old_text is not in the file. The caller has the readable text with which to say more. */
class NoMatchError extends Error {}

function toDraft(text: string): Draft {
  return { text, plain: normalizeNewlines(text) };
}

/** Returns the lengths of the common prefix of two texts, and of the common suffix of what remains. */
function measureCommonEnds(a: string, b: string): [number, number] {
  const most = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < most && a[head] === b[head]) head++;
  while (head + tail < most && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return [head, tail];
}

/**
 * Returns a function that maps offsets in `normalizeNewlines(text)` to offsets in `text`. Call it with rising offsets.
 */
function createOffsetMapper(text: string): (plain: number) => number {
  let passed = 0;
  let next = text.indexOf('\r\n');
  return (plain) => {
    for (; next >= 0 && next - passed < plain; next = text.indexOf('\r\n', next + 2)) passed++;
    return plain + passed;
  };
}

/** Returns the line ending used in a range, or else that of the line that the range is on, or of the line before. */
function getLineEnding(text: string, start: number, end: number): string {
  const part = text.slice(start, end);
  if (part.includes('\r\n') && /(?<!\r)\n/.test(part))
    throw createEditError('these lines end in both CRLF and LF. Edit them in smaller pieces.');
  const next = text.indexOf('\n', start);
  return text[(next < 0 ? text.lastIndexOf('\n') : next) - 1] === '\r' ? '\r\n' : '\n';
}

/** The search treats CRLF and LF as equal, and new lines get the same ending as the lines around them. */
function replaceText(
  { text, plain }: Draft,
  oldText: string,
  newText: string,
  all: boolean,
  check?: (text: string, at: number) => void,
): Draft {
  const [from, to] = [normalizeNewlines(oldText), normalizeNewlines(newText)];
  if (from === to)
    throw createEditError('old_text and new_text are the same, line endings apart. To convert those, use bash.');
  const matches: number[] = [];
  for (const at of findAll(plain, from)) {
    if (all && at < (matches.at(-1) ?? -from.length) + from.length) continue;
    matches.push(at);
    if (!all && matches.length > MAX_COUNTED_MATCHES) break;
  }
  if (matches.length === 0) throw new NoMatchError();
  if (matches.length > 1 && !all) {
    const times = matches.length > MAX_COUNTED_MATCHES ? 'many' : matches.length;
    const lines = [...new Set(matches.slice(0, MAX_NAMED_LINES).map((at) => findLineNumber(plain, at)))];
    const where = `${lines.length > 1 ? 'lines' : 'line'} ${lines.join(', ')}${matches.length > MAX_NAMED_LINES ? ' and so on' : ''}`;
    throw createEditError(
      `old_text is in the file ${times} times, in ${where}. Include more around it, or set replace_all.`,
    );
  }
  if (text.length + matches.length * (to.length - from.length) > LIMITS.textFile)
    throw createEditError(`the file would be larger than ${formatBytes(LIMITS.textFile)}. Use bash for it.`);

  const [head, tail] = measureCommonEnds(from, to);
  const core = to.slice(head, to.length - tail);
  const hasCrlf = plain.length < text.length;
  const toOffset = createOffsetMapper(text);
  const result: Draft = { text: '', plain: '' };
  const kept = { text: 0, plain: 0 };
  for (const match of matches) {
    check?.(text, toOffset(match));
    const [start, end] = [toOffset(match + head), toOffset(match + from.length - tail)];
    const spelled = hasCrlf && core.includes('\n') ? core.replaceAll('\n', getLineEnding(text, start, end)) : core;
    result.text += text.slice(kept.text, start) + spelled;
    result.plain += plain.slice(kept.plain, match) + to;
    [kept.text, kept.plain] = [end, match + from.length];
  }
  result.text += text.slice(kept.text);
  result.plain += plain.slice(kept.plain);
  // A lone CR may have come to stand before an LF.
  return result.plain.includes('\r') ? toDraft(result.text) : result;
}

/** `original` is the file before any edit of the call, since that is what the model can read again. */
function explainMiss(original: string, { old_text: oldText, new_text: newText }: Replacement): string {
  const [from, to] = [normalizeNewlines(oldText), normalizeNewlines(newText)];
  if (findFirst(original, from) >= 0) return 'old_text is no longer in the file once the edits before it are made.';
  const done = to.length >= MIN_TELLING_LENGTH && findFirst(from, to) < 0 ? findFirst(original, to) : -1;
  return [
    'old_text is not in the file.',
    done >= 0 && `new_text is there already, in line ${findLineNumber(original, done)}.`,
    describeNearestMatch(original, from) ?? 'Nothing in it is near. Read it again, and copy the text exactly.',
  ]
    .filter(Boolean)
    .join(' ');
}

/** Takes out the line numbers that were copied along with old_text, unless they could be the file's own. */
function withoutLineNumbers(replacement: Replacement, readOriginal: () => string): Replacement {
  const { old_text: oldText, new_text: newText } = replacement;
  if (countLeadingNumbers(oldText) === 0) return replacement;
  const original = readOriginal();
  if (countLeadingNumbers(original) > 0 || findFirst(original, normalizeNewlines(oldText)) >= 0) return replacement;
  return { ...replacement, old_text: removeLineNumbers(oldText), new_text: removeLineNumbers(newText) };
}

/** Makes the replacements in order, each in the result of the one before. An error names the one that failed. */
function replaceEach(
  text: string,
  replacements: readonly Replacement[],
  readOriginal: () => string,
  replace: Replace,
): string {
  return replacements.reduce((current, replacement, index) => {
    try {
      if (replacement.old_text === '') throw createEditError(`old_text is only a line number. ${LINE_NUMBER_ADVICE}`);
      if (countLeadingNumbers(replacement.new_text) > countLeadingNumbers(replacement.old_text))
        throw createEditError(`new_text has line numbers. ${LINE_NUMBER_ADVICE}`);
      return replace(current, replacement);
    } catch (error) {
      const failure = error instanceof NoMatchError ? createEditError(explainMiss(readOriginal(), replacement)) : error;
      if (replacements.length === 1 || !isFailure(failure, 'file_refused')) throw failure;
      const why = failure.message.slice(NOTHING_CHANGED.length);
      throw createEditError(`edit ${index + 1} of ${replacements.length} failed, so none was made. Its fault: ${why}`);
    }
  }, toDraft(text)).text;
}

/**
 * Makes all the replacements in a file's bytes and leaves every other byte unchanged, or throws with the reason why it
 * cannot. `named` is the encoding that the model named.
 */
export function editBytes(bytes: Buffer, given: readonly Replacement[], named?: string | null): Buffer {
  const encoding = detectEncoding(bytes, named);
  if (encoding === BINARY)
    throw createEditError('the file is binary. If it is UTF-16 with no mark, say so in "encoding".');
  let original: string | undefined;
  const readOriginal = (): string => (original ??= normalizeNewlines(decodeForDisplay(bytes, named)?.text ?? ''));
  const replacements = given.map((each) => withoutLineNumbers(each, readOriginal));
  const oldText = replacements.map((each) => each.old_text).join('');
  const newText = replacements.map((each) => each.new_text).join('');

  // An ASCII edit is made on the bytes, so it is right even where the guess would be wrong.
  if (encoding === 'utf-8' || (encoding === UNKNOWN_ENCODING && /^\p{ASCII}*$/u.test(oldText + newText))) {
    // Latin-1 maps each byte to one character, so that invalid bytes elsewhere in the file survive.
    const asBytes = (text: string): string => Buffer.from(text).toString('latin1');
    // In Shift JIS, GBK and Big5, the second byte of a character can look like ASCII.
    const check = (text: string, at: number): void => {
      if (encoding === UNKNOWN_ENCODING && text.charCodeAt(at - 1) > 0x7f && text.charCodeAt(at) >= 0x30)
        throw createEditError(`the file is not UTF-8, and old_text may begin inside a character. ${ENCODING_ADVICE}`);
    };
    const replace: Replace = (draft, each) =>
      replaceText(draft, asBytes(each.old_text), asBytes(each.new_text), each.replace_all ?? false, check);
    return Buffer.from(replaceEach(bytes.toString('latin1'), replacements, readOriginal, replace), 'latin1');
  }

  const name = encoding === UNKNOWN_ENCODING ? guessEncoding(bytes) : encoding;
  // Finding other letters under the guess speaks for it. ASCII would be found under a wrong guess too.
  if (encoding === UNKNOWN_ENCODING && /^\p{ASCII}*$/u.test(oldText))
    throw createEditError(`the file is not UTF-8, and may be ${name}, but new_text is not ASCII. ${ENCODING_ADVICE}`);
  const advice =
    encoding === UNKNOWN_ENCODING ? ' That encoding is a guess. If it is wrong, name another in "encoding".' : '';
  const text = decode(bytes, name);
  const encode = createEncoder(bytes, name);
  if (!encode(text).equals(bytes))
    throw createEditError(`the file has bytes that would not survive being read and written as ${name}.${advice}`);
  const edited = replaceEach(text, replacements, readOriginal, (current, each) =>
    replaceText(current, each.old_text, each.new_text, each.replace_all ?? false),
  );
  const result = encode(edited);
  if (decode(result, name) !== edited)
    throw createEditError(`new_text has a character that ${name} cannot hold.${advice}`);
  return result;
}
