import { INTERPRETERS, names, RUNNERS, SHELLS } from './programs.ts';
import { isAssignment } from './variables.ts';
import { ANY_WORD, ANY_WORDS, couldBe, familyOf, literal, programOf, type Word } from './word.ts';

/**
 * Describes how a command runs another command. `transparent` means that the outer command adds no effect of its own,
 * so a rule for the inner command covers both.
 */
export type Launch =
  | { kind: 'command'; words: Word[]; variables: Word[]; plain: boolean }
  | { kind: 'script'; source: string; bash: boolean; plain: boolean }
  /** A command is somewhere in these words, and a shell may expand them once more. */
  | { kind: 'somewhere'; words: readonly Word[] }
  /** These words are code in another language, which may name a command. */
  | { kind: 'code'; words: readonly Word[] }
  | { kind: 'unknown'; doubt: string };

interface Wrapper {
  /** Matches the options that are one word, including any attached value. */
  flags?: RegExp;
  /** Matches the options whose value is the next word. */
  valued?: RegExp;
  /** Matches the options that start a shell. */
  shell?: RegExp;
  /** The number of operands before the command. */
  operands?: number;
  variables?: boolean;
  plain?: boolean;
}

const WRAPPERS = new Map<string, Wrapper>([
  ['env', { flags: /^-i$/, valued: /^-[uC]$/, variables: true, plain: true }],
  ['time', { flags: /^-p$/, plain: true }],
  ['command', { plain: true }],
  ['nice', { flags: /^-n?\d+$/, valued: /^-n$/, plain: true }],
  [
    'timeout',
    {
      flags: /^(?:-v|--(?:verbose|foreground|preserve-status|(?:signal|kill-after)=.+))$/,
      valued: /^-[sk]$/,
      operands: 1,
      plain: true,
    },
  ],
  ['sudo', { flags: /^-[EHnk]+$/, valued: /^-[ug]$/, shell: /^(?:-\w*[si]|--shell|--login)/, variables: true }],
  ['stdbuf', { flags: /^-[ioe]\w+$/ }],
  ['npx', { flags: /^(?:-y|--yes|--no-install)$/ }],
  ...['doas', 'exec', 'builtin', 'nohup', 'setsid', 'busybox', 'toybox', 'bunx', 'pnpx', 'uvx'].map(bare),
  ...['npm exec', 'npm x', 'pnpm exec', 'pnpm dlx', 'yarn exec', 'yarn dlx', 'bun x', 'bundle exec'].map(bare),
  ...['uv', 'poetry', 'pdm', 'pipenv', 'pipx', 'hatch', 'pixi', 'conda'].map((tool) => bare(`${tool} run`)),
]);

const XARGS: Wrapper = {
  flags: /^(?:-[0rtx]+|-[nPLsdI].+|--(?:null|no-run-if-empty|verbose|max-(?:args|procs)=\d+))$/,
  valued: /^-[nPLsdIa]$/,
};

/** Matches the arguments with which git runs a command that is given on its command line. */
const GIT_RUNS = /^(?:alias\.|core\.|bisect$|foreach$|filter-branch$|-x|--(?:exec|extcmd|upload-pack|receive-pack))/;

/** These runners may start a shell that reads commands from their input. */
const OPENS_SHELL = names('su runuser sg newgrp chroot unshare nsenter script at batch parallel');

const LATE: Launch = { kind: 'unknown', doubt: 'runs a command that is only known once it runs' };
const FED: Launch = { kind: 'unknown', doubt: 'feeds commands to a shell' };

function bare(name: string): [string, Wrapper] {
  return [name, {}];
}

export function isLauncher(name: string): boolean {
  return WRAPPERS.has(name) || RUNNERS.has(name) || ['xargs', 'find', 'eval', 'trap', 'source', '.'].includes(name);
}

/** Only the system's own copy of a wrapper is trusted to be transparent, since `./env` could be any program. */
function isSystemProgram(word: Word, name: string): boolean {
  return [name, `/bin/${name}`, `/usr/bin/${name}`].includes(word.value ?? '');
}

function unwrap(wrapper: Wrapper, args: readonly Word[], trusted: boolean): Launch {
  let at = 0;
  for (let word = args[at]; word?.lead.startsWith('-'); word = args[at]) {
    const option = word.value ?? '';
    at += wrapper.valued?.test(option) ? 2 : 1;
    if (option === '--') break;
    if (wrapper.shell?.test(option)) return FED;
    if (!wrapper.valued?.test(option) && !wrapper.flags?.test(option)) return { kind: 'somewhere', words: args };
  }
  at += wrapper.operands ?? 0;
  const own = args.slice(0, at);
  if (own.some((word) => word.many)) return LATE;
  // An operand that is not literal may turn out to be an option, which shifts the position of the command.
  if (wrapper.operands && own.at(-1)?.value === null) {
    return { kind: 'somewhere', words: args.slice(at) };
  }
  const rest = args.slice(at);
  const start = wrapper.variables ? rest.findIndex((word) => !isAssignment(word)) : 0;
  const words = start < 0 ? [] : rest.slice(start);
  if (wrapper.variables && words[0]?.lead.includes('=')) return { kind: 'somewhere', words: rest };
  // The options of `env` change the environment, while those of the other transparent wrappers only set limits.
  const modest = wrapper.variables ? own.length === 0 : own.every((word) => word.value !== null);
  const plain = trusted && wrapper.plain === true && modest && words.length > 0;
  return { kind: 'command', words, variables: rest.slice(0, Math.max(start, 0)), plain };
}

function command(words: Word[]): Launch {
  return { kind: 'command', words, variables: [], plain: false };
}

function scriptFile(args: readonly Word[]): Launch {
  const file = args[0];
  return file === undefined || /(?:^|\/)(?:dev|proc|fd)\/|^stdin$|^-$/.test(file.lead) ? FED : command([...args]);
}

function shell(name: Word, program: string, args: readonly Word[]): Launch[] {
  let at = 0;
  let letters = '';
  let plain = isSystemProgram(name, program) && ['bash', 'sh', 'dash'].includes(program);
  for (let word = args[at]; word && /^[-+]./.test(word.lead); word = args[at]) {
    const option = word.value;
    at++;
    if (option === '--') break;
    if (option === '--version' || option === '--help') return [];
    if (option === '--login' || option === '--norc' || option === '--noprofile') continue;
    if (option === null || !/^[-+][a-zA-Z]+$/.test(option)) return [LATE];
    letters += option;
    plain &&= /^-[lceuxo]+$/.test(option);
    for (const _ of option.matchAll(/o/gi)) {
      const setting = args[at++]?.value ?? null;
      if (setting === null) return [LATE];
      plain &&= ['pipefail', 'errexit', 'nounset', 'xtrace'].includes(setting);
    }
  }
  if (!letters.includes('c')) return [letters.includes('s') ? FED : scriptFile(args.slice(at))];
  const source = args[at]?.value ?? null;
  if (source === null) return [LATE];
  const script: Launch = { kind: 'script', source, bash: program === 'bash', plain: plain && at === args.length - 1 };
  return ['bash', 'sh', 'dash', 'ash'].includes(program) ? [script] : [script, { kind: 'somewhere', words: args }];
}

function evaluated(args: readonly Word[]): Launch {
  if (args.some((word) => word.value === null)) return LATE;
  return { kind: 'script', source: args.map((word) => word.value).join(' '), bash: false, plain: false };
}

function filledIn(words: readonly Word[], marker: string): Word[] {
  return words.map((word) => (word.value === null || !word.value.includes(marker) ? word : ANY_WORD));
}

function xargs(args: readonly Word[]): Launch {
  const launch = unwrap(XARGS, args, false);
  if (launch.kind !== 'command') return LATE;
  if (launch.words.length === 0) return launch;
  const options = args.slice(0, args.length - launch.words.length);
  let words = launch.words;
  for (const [index, option] of options.entries()) {
    if (!option.lead.startsWith('-I')) continue;
    const marker = option.lead.slice(2) || options[index + 1]?.value;
    if (!marker || words !== launch.words) return LATE;
    words = filledIn(words, marker);
  }
  return command([...words, ANY_WORDS]);
}

function find(args: readonly Word[]): Launch[] {
  if (args.some((word) => word.many && word.lead === '' && word.tail === '')) return [LATE];
  const disguised = args.some((word) => word.value === null && couldBe(word, '-exec'));
  const ends = args.some((word) => word.value === ';' || word.value === '+');
  const launches: Launch[] = disguised && ends ? [{ kind: 'code', words: args }] : [];
  let words: Word[] | null = null;
  for (const word of [...args, literal(';')]) {
    if (words === null) {
      if (/^-(?:exec|ok)(?:dir)?$/.test(word.value ?? '')) words = [];
    } else if (word.value === ';' || (word.value === '+' && words.at(-1)?.value === '{}')) {
      launches.push(command(filledIn(words, '{}')));
      words = null;
    } else words.push(word);
  }
  return launches;
}

function interpreter(family: string, args: readonly Word[], input: readonly Word[]): Launch[] {
  if (family === 'python' && args[0]?.value === '-m') return [command(args.slice(1))];
  const inline = family.endsWith('awk') || args.some((word) => /^(?:-\w*[ceEpr]|--eval|--print|eval$)/.test(word.lead));
  const file = args[0]?.value && !inline ? [command([...args])] : [];
  return [...file, { kind: 'code', words: inline ? [...args, ...input] : input }];
}

/** Finds the other commands that a command runs. `input` is the text of its here-documents. */
export function launchesOf(words: readonly Word[], input: readonly Word[]): Launch[] {
  const [name, ...args] = words;
  if (name === undefined) return [];
  const program = programOf(name);
  if (program === null) return [LATE];
  const family = familyOf(program);
  const operands = args[0]?.value === '--' ? args.slice(1) : args;
  if (program === 'command' && /^-[vV]$/.test(args[0]?.value ?? '')) return [];
  if (program === 'eval') return [evaluated(operands)];
  if (program === 'trap') return [evaluated(operands.slice(0, 1))];
  if (program === 'source' || program === '.') return [scriptFile(operands)];
  if (program === 'xargs') return [xargs(args)];
  if (program === 'find') return find(args);
  if (SHELLS.has(family)) return shell(name, family, args);
  const wrapper = WRAPPERS.get(program);
  if (wrapper) return [unwrap(wrapper, args, isSystemProgram(name, program))];
  const subcommand = WRAPPERS.get(`${program} ${args[0]?.value}`);
  if (subcommand) return [unwrap(subcommand, args.slice(1), false)];
  if (RUNNERS.has(family)) return [OPENS_SHELL.has(family) ? FED : { kind: 'somewhere', words: args }];
  if (INTERPRETERS.has(family)) return interpreter(family, args, input);
  return program === 'git' && args.some((word) => GIT_RUNS.test(word.lead)) ? [{ kind: 'code', words }] : [];
}
