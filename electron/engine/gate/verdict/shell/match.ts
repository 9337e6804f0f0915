import { posix } from 'node:path';
import type { Call } from './call.ts';
import { SUBCOMMANDS } from './programs.ts';
import { couldBe, familyOf, literal, programOf, type Word } from './word.ts';

/** The strict match for allow rules: the words must be literally the same, apart from Unicode normalisation. */
export function startsWith(words: readonly Word[], prefix: readonly string[]): boolean {
  return prefix.every((text, index) => words[index]?.value?.normalize() === text.normalize());
}

function nameOf(prefix: readonly string[]): string {
  return programOf(literal(prefix[0] ?? '')) ?? '';
}

/** The match for deny and ask rules. It is like `startsWithWords`, but ignores the program's directory and case. */
export function isSpellingOf(call: Call, prefix: readonly string[]): boolean {
  const name = call.words[0];
  return name !== undefined && programOf(name) === nameOf(prefix) && startsWith(call.words.slice(1), prefix.slice(1));
}

function isOption(text: string): boolean {
  return /^[-+]./.test(text);
}

/** Errs towards a match, since `-f`, `-rf`, `--force` and `--forc` may all mean the same. */
function couldGiveOption(word: Word, option: string): boolean {
  if (word.value === null) return word.lead === '' ? couldBe(word, option) : word.lead.startsWith('-');
  if (!isOption(word.value) || word.value === '--') return word.value === option;
  const given = word.value.toLowerCase().split('=')[0] ?? '';
  const wanted = option.toLowerCase().split('=')[0] ?? '';
  const letter = wanted.replace(/^--?/, '').charAt(0);
  if (!given.startsWith('--')) return given.includes(letter, 1);
  return wanted.startsWith('--') ? wanted.startsWith(given) || given.startsWith(wanted) : given[2] === letter;
}

function hasOptions(args: readonly Word[], wanted: readonly string[]): boolean {
  return wanted
    .flatMap((option) => (/^-[a-zA-Z]+$/.test(option) ? [...option.slice(1)].map((letter) => `-${letter}`) : [option]))
    .every((option) => args.some((word) => couldGiveOption(word, option)));
}

function couldGiveOperand(word: Word, operand: string, subcommand: boolean): boolean {
  if (word.value === null) return ['NFC', 'NFD'].some((form) => couldBe(word, operand.normalize(form)));
  if (word.value === '') return operand === '';
  if (subcommand) return operand.startsWith(word.value);
  const [given, wanted] = [word.value.normalize(), operand.normalize()];
  return posix.join(given, '.', '/') === posix.join(wanted, '.', '/') || given.endsWith(`=${wanted}`);
}

function hasOperands(args: readonly Word[], wanted: readonly string[], subcommands: boolean): boolean {
  let found = 0;
  let afterOption = false;
  for (const word of args) {
    const before = found;
    for (let next = wanted[found]; next !== undefined; next = wanted[found]) {
      if (!couldGiveOperand(word, next, subcommands && found === 0)) break;
      found++;
      if (!word.many) break;
    }
    const option = isOption(word.lead);
    // A plain word that is not an option's value is the subcommand, and it differs from the rule's subcommand.
    if (subcommands && before === 0 && found === 0 && word.value !== null && !option && !afterOption) return false;
    afterOption = option || word.value === null;
  }
  return found === wanted.length;
}

function hasArguments(args: readonly Word[], wanted: readonly string[], subcommands: boolean): boolean {
  const operands = wanted.filter((text) => !isOption(text));
  return hasOptions(args, wanted.filter(isOption)) && hasOperands(args, operands, subcommands);
}

function resembles(words: readonly Word[], prefix: readonly string[]): boolean {
  const program = words[0] && programOf(words[0]);
  if (!program) return false;
  const family = familyOf(nameOf(prefix));
  if (program === `${family}-${prefix[1]}`) return hasArguments(words.slice(1), prefix.slice(2), false);
  return familyOf(program) === family && hasArguments(words.slice(1), prefix.slice(1), SUBCOMMANDS.has(family));
}

function mentions(call: Call, prefix: readonly string[]): boolean {
  const family = familyOf(nameOf(prefix));
  const at = call.mentions.findIndex((token) => familyOf(nameOf([token])) === family);
  return at >= 0 && hasArguments(call.mentions.slice(at + 1).map(literal), prefix.slice(1), false);
}

/**
 * Returns the reason why a call could be the command that a deny or ask rule names, worded to follow "because it".
 * Returns null if the call cannot be that command.
 */
export function suspicion(call: Call, prefix: readonly string[]): string | null {
  if (call.doubt !== null) return call.doubt;
  if (resembles(call.words, prefix)) return 'runs that program with arguments that may mean the same';
  return mentions(call, prefix) ? 'hands those words to a program that can run them' : null;
}
