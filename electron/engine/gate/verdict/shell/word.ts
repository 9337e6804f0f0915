import type { Command, CommandArgument, CommandExpansionPart, WordPart } from 'unbash';

/** What is known about a word before the shell expands it. */
export interface ShellWord {
  /** The word's text, or null if the word is not literal. */
  value: string | null;
  /** Whatever the word expands to starts with `knownStart` and ends with `knownEnd`. */
  knownStart: string;
  knownEnd: string;
  /** The word may expand to several words, or to none. */
  maySplit: boolean;
}

export const ANY_WORD: ShellWord = { value: null, knownStart: '', knownEnd: '', maySplit: false };
export const ANY_WORDS: ShellWord = { ...ANY_WORD, maySplit: true };

export function literalWord(value: string): ShellWord {
  return { value, knownStart: value, knownEnd: value, maySplit: false };
}

export function couldBe(word: ShellWord, text: string): boolean {
  return word.value === null ? text.startsWith(word.knownStart) && text.endsWith(word.knownEnd) : word.value === text;
}

/**
 * Returns the file name that a command word runs, or null if unknown. It is lower case, because macOS runs `rm` for
 * `RM`.
 */
export function getProgramName(word: ShellWord): string | null {
  if (word.value === null && (word.maySplit || !word.knownEnd.includes('/'))) return null;
  return word.knownEnd.slice(word.knownEnd.lastIndexOf('/') + 1).toLowerCase();
}

/** Removes the version from a program's name, so that `python3.13` gives `python`. */
export function getProgramFamily(program: string): string {
  return /^(.{0,63}?[a-z])-?(?:\d[\d.]*[a-z]?)?(?:\.exe|\.cmd)?$/.exec(program)?.[1] ?? program;
}

/**
 * Recognises `$(cat <<'EOF' … EOF)`, the usual way to pass several lines as one argument, and returns its `cat` and
 * text.
 */
export function parseCatHereDocument(part: CommandExpansionPart): { cat: Command; text: string } | null {
  const opening = /^\$\( *cat +<< *(['"])(\w+)\1 *\n/.exec(part.text);
  const [statement, ...others] = (opening && part.script?.commands) || [];
  if (!opening || statement?.command.type !== 'Command' || others.length > 0 || part.script?.errors?.length)
    return null;
  const document = statement.command.redirects[0];
  if (document?.type !== 'HereDoc' || !document.closing) return null;
  const text = document.body.text;
  // Inside a substitution, bash also ends the here-document at a line that merely begins with the delimiter.
  if (`\n${text}`.includes(`\n${opening[2]}`)) return null;
  let end = text.length;
  while (text[end - 1] === '\n') end--;
  return { cat: statement.command, text: text.slice(0, end) };
}

/**
 * A piece of a word is literal text, or an expansion to `one` or `several` words. `splits` is an expansion whose result
 * is split into words, so the text around it says nothing about them.
 */
type Piece = { text: string } | 'one' | 'several' | 'splits';

function toPieces(part: WordPart, quoted: boolean): Piece[] {
  switch (part.type) {
    case 'Literal':
    case 'SingleQuoted':
    case 'AnsiCQuoted':
      return [{ text: part.value }];
    case 'DoubleQuoted':
    case 'LocaleString':
      return part.parts.flatMap((child) => toPieces(child, true));
    case 'Glob':
      return ['several'];
    case 'BraceExpansion':
      return [/[$`]/.test(part.text) ? 'splits' : 'several'];
    case 'ProcessSubstitution':
      return [{ text: '/dev/fd/' }, 'one'];
    case 'CommandExpansion':
      return [quoted ? (parseCatHereDocument(part) ?? 'one') : 'splits'];
    default:
      return [quoted && !/[@!]/.test(part.text) ? 'one' : 'splits'];
  }
}

function joinLiteralPieces(pieces: readonly Piece[]): string {
  return pieces.map((piece) => (typeof piece === 'string' ? '' : piece.text)).join('');
}

export function toShellWord(node: CommandArgument): ShellWord {
  if (node.type === 'Assignment') {
    const name = `${node.name}${node.index ? `[${node.index.text}]` : ''}${node.append ? '+' : ''}=`;
    const value = node.value.type === 'Word' ? toShellWord(node.value).value : null;
    return value === null ? { ...ANY_WORD, knownStart: name } : literalWord(name + value);
  }
  const pieces = node.parts?.flatMap((part) => toPieces(part, false)) ?? [{ text: node.value }];
  if (pieces.includes('splits')) return ANY_WORDS;
  const home = node.text.startsWith('~');
  const first = pieces.findIndex((piece) => typeof piece === 'string');
  if (first < 0 && !home) return literalWord(joinLiteralPieces(pieces));
  const knownEnd = joinLiteralPieces(pieces.slice(pieces.findLastIndex((piece) => typeof piece === 'string') + 1));
  return {
    value: null,
    knownStart: home ? '/' : joinLiteralPieces(pieces.slice(0, first)),
    knownEnd: first < 0 ? knownEnd.replace(/^[^/]*/, '') : knownEnd,
    maySplit: pieces.includes('several'),
  };
}
