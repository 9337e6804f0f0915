import { parse } from 'unbash';
import { toNameSet } from './programs.ts';
import { toShellWord } from './word.ts';

const KEYWORDS = toNameSet('if then elif else fi for select in while until do done case esac function time coproc');

/** Returns the words of a text that is exactly one simple command of literal words, and null for any other text. */
export function parseLiteralCommand(text: string): string[] | null {
  const script = parse(text);
  const node = script.commands[0]?.command;
  if (script.errors?.length || node?.type !== 'Command' || node.pos !== 0 || node.end !== text.length) return null;
  if (!node.name || node.prefix.length > 0 || node.redirects.length > 0) return null;
  const words = [node.name, ...node.args].map((word) => toShellWord(word).value);
  return words[0] !== '' && words.every((word) => word !== null) ? words : null;
}

/** The inverse of `parseLiteralCommand`. It adds quotes only where they are needed. */
export function formatShellCommand(words: readonly string[]): string {
  return words
    .map((word, index) => {
      const special = index === 0 && (word.includes('=') || KEYWORDS.has(word));
      return !special && /^[\p{L}\p{N}_@%+=:,./-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
    })
    .join(' ');
}
