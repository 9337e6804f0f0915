import { posix } from 'node:path';
import type { ShellCall } from './call.ts';
import { TOOLS_WITH_SUBCOMMANDS } from './programs.ts';
import { couldBe, getProgramFamily, getProgramName, literalWord, type ShellWord } from './word.ts';

/** The strict match for allow rules: the words must be literally the same, apart from Unicode normalisation. */
export function startsWithWords(words: readonly ShellWord[], prefix: readonly string[]): boolean {
  return prefix.every((text, index) => words[index]?.value?.normalize() === text.normalize());
}

function getRuleProgram(prefix: readonly string[]): string {
  return getProgramName(literalWord(prefix[0] ?? '')) ?? '';
}

/** The match for deny and ask rules. It is like `startsWithWords`, but ignores the program's directory and case. */
export function matchesRestriction(call: ShellCall, prefix: readonly string[]): boolean {
  const name = call.words[0];
  return (
    name !== undefined &&
    getProgramName(name) === getRuleProgram(prefix) &&
    startsWithWords(call.words.slice(1), prefix.slice(1))
  );
}

function isOption(text: string): boolean {
  return /^[-+]./.test(text);
}

/** Errs towards a match, since `-f`, `-rf`, `--force` and `--forc` may all mean the same. */
function couldBeOption(word: ShellWord, option: string): boolean {
  if (word.value === null) return word.knownStart === '' ? couldBe(word, option) : word.knownStart.startsWith('-');
  if (!isOption(word.value) || word.value === '--') return word.value === option;
  const given = word.value.toLowerCase().split('=')[0] ?? '';
  const wanted = option.toLowerCase().split('=')[0] ?? '';
  const letter = wanted.replace(/^--?/, '').charAt(0);
  if (!given.startsWith('--')) return given.includes(letter, 1);
  return wanted.startsWith('--') ? wanted.startsWith(given) || given.startsWith(wanted) : given[2] === letter;
}

function hasOptions(args: readonly ShellWord[], wanted: readonly string[]): boolean {
  return wanted
    .flatMap((option) => (/^-[a-zA-Z]+$/.test(option) ? [...option.slice(1)].map((letter) => `-${letter}`) : [option]))
    .every((option) => args.some((word) => couldBeOption(word, option)));
}

function couldBeOperand(word: ShellWord, operand: string, subcommand: boolean): boolean {
  if (word.value === null) return ['NFC', 'NFD'].some((form) => couldBe(word, operand.normalize(form)));
  if (word.value === '') return operand === '';
  if (subcommand) return operand.startsWith(word.value);
  const [given, wanted] = [word.value.normalize(), operand.normalize()];
  return posix.join(given, '.', '/') === posix.join(wanted, '.', '/') || given.endsWith(`=${wanted}`);
}

function hasOperands(args: readonly ShellWord[], wanted: readonly string[], subcommands: boolean): boolean {
  let found = 0;
  let afterOption = false;
  for (const word of args) {
    const before = found;
    for (let next = wanted[found]; next !== undefined; next = wanted[found]) {
      if (!couldBeOperand(word, next, subcommands && found === 0)) break;
      found++;
      if (!word.maySplit) break;
    }
    const option = isOption(word.knownStart);
    // A plain word that is not an option's value is the subcommand, and it differs from the rule's subcommand.
    if (subcommands && before === 0 && found === 0 && word.value !== null && !option && !afterOption) return false;
    afterOption = option || word.value === null;
  }
  return found === wanted.length;
}

function hasArguments(args: readonly ShellWord[], wanted: readonly string[], subcommands: boolean): boolean {
  const operands = wanted.filter((text) => !isOption(text));
  return hasOptions(args, wanted.filter(isOption)) && hasOperands(args, operands, subcommands);
}

function resemblesPrefix(words: readonly ShellWord[], prefix: readonly string[]): boolean {
  const program = words[0] && getProgramName(words[0]);
  if (!program) return false;
  const family = getProgramFamily(getRuleProgram(prefix));
  if (program === `${family}-${prefix[1]}`) return hasArguments(words.slice(1), prefix.slice(2), false);
  return (
    getProgramFamily(program) === family &&
    hasArguments(words.slice(1), prefix.slice(1), TOOLS_WITH_SUBCOMMANDS.has(family))
  );
}

function embedsPrefix(call: ShellCall, prefix: readonly string[]): boolean {
  const family = getProgramFamily(getRuleProgram(prefix));
  const at = call.embeddedWords.findIndex((token) => getProgramFamily(getRuleProgram([token])) === family);
  return at >= 0 && hasArguments(call.embeddedWords.slice(at + 1).map(literalWord), prefix.slice(1), false);
}

/**
 * Returns the reason why a call could be the command that a deny or ask rule names, worded to follow "because it".
 * Returns null if the call cannot be that command.
 */
export function explainPossibleMatch(call: ShellCall, prefix: readonly string[]): string | null {
  if (call.whyOpaque !== null) return call.whyOpaque;
  if (resemblesPrefix(call.words, prefix)) return 'runs that program with arguments that may mean the same';
  return embedsPrefix(call, prefix) ? 'hands those words to a program that can run them' : null;
}
