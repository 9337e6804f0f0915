import { INTERPRETERS, RUNNERS, SHELLS, toNameSet } from './programs.ts';
import { isAssignment } from './variables.ts';
import { ANY_WORD, ANY_WORDS, couldBe, getProgramFamily, getProgramName, literalWord, type ShellWord } from './word.ts';

/**
 * Describes how a command runs another command. `transparent` means that the outer command adds no effect of its own,
 * so a rule for the inner command covers both.
 */
export type Launch =
  | { kind: 'command'; words: ShellWord[]; variables: ShellWord[]; transparent: boolean }
  | { kind: 'script'; source: string; bash: boolean; transparent: boolean }
  /** A command is somewhere in these words, and a shell may expand them once more. */
  | { kind: 'somewhere'; words: readonly ShellWord[] }
  /** These words are code in another language, which may name a command. */
  | { kind: 'code'; words: readonly ShellWord[] }
  | { kind: 'unknown'; whyOpaque: string };

interface Wrapper {
  /** Matches the options that are one word, including any attached value. */
  flags?: RegExp;
  /** Matches the options whose value is the next word. */
  valueOptions?: RegExp;
  /** Matches the options that start a shell. */
  shellOptions?: RegExp;
  /** The number of operands before the command. */
  operands?: number;
  takesAssignments?: boolean;
  transparent?: boolean;
}

const WRAPPERS = new Map<string, Wrapper>([
  ['env', { flags: /^-i$/, valueOptions: /^-[uC]$/, takesAssignments: true, transparent: true }],
  ['time', { flags: /^-p$/, transparent: true }],
  ['command', { transparent: true }],
  ['nice', { flags: /^-n?\d+$/, valueOptions: /^-n$/, transparent: true }],
  [
    'timeout',
    {
      flags: /^(?:-v|--(?:verbose|foreground|preserve-status|(?:signal|kill-after)=.+))$/,
      valueOptions: /^-[sk]$/,
      operands: 1,
      transparent: true,
    },
  ],
  [
    'sudo',
    {
      flags: /^-[EHnk]+$/,
      valueOptions: /^-[ug]$/,
      shellOptions: /^(?:-\w*[si]|--shell|--login)/,
      takesAssignments: true,
    },
  ],
  ['stdbuf', { flags: /^-[ioe]\w+$/ }],
  ['npx', { flags: /^(?:-y|--yes|--no-install)$/ }],
  ...['doas', 'exec', 'builtin', 'nohup', 'setsid', 'busybox', 'toybox', 'bunx', 'pnpx', 'uvx'].map(withoutOptions),
  ...['npm exec', 'npm x', 'pnpm exec', 'pnpm dlx', 'yarn exec', 'yarn dlx', 'bun x', 'bundle exec'].map(
    withoutOptions,
  ),
  ...['uv', 'poetry', 'pdm', 'pipenv', 'pipx', 'hatch', 'pixi', 'conda'].map((tool) => withoutOptions(`${tool} run`)),
]);

const XARGS: Wrapper = {
  flags: /^(?:-[0rtx]+|-[nPLsdI].+|--(?:null|no-run-if-empty|verbose|max-(?:args|procs)=\d+))$/,
  valueOptions: /^-[nPLsdIa]$/,
};

/** Matches the arguments with which git runs a command that is given on its command line. */
const GIT_COMMAND_ARGUMENTS =
  /^(?:alias\.|core\.|bisect$|foreach$|filter-branch$|-x|--(?:exec|extcmd|upload-pack|receive-pack))/;

/** These runners may start a shell that reads commands from their input. */
const SHELL_OPENERS = toNameSet('su runuser sg newgrp chroot unshare nsenter script at batch parallel');

const KNOWN_ONLY_AT_RUN_TIME: Launch = { kind: 'unknown', whyOpaque: 'runs a command that is only known once it runs' };
const FEEDS_A_SHELL: Launch = { kind: 'unknown', whyOpaque: 'feeds commands to a shell' };

function withoutOptions(name: string): [string, Wrapper] {
  return [name, {}];
}

export function isLauncher(name: string): boolean {
  return WRAPPERS.has(name) || RUNNERS.has(name) || ['xargs', 'find', 'eval', 'trap', 'source', '.'].includes(name);
}

/** Only the system's own copy of a wrapper is trusted to be transparent, since `./env` could be any program. */
function isSystemProgram(word: ShellWord, name: string): boolean {
  return [name, `/bin/${name}`, `/usr/bin/${name}`].includes(word.value ?? '');
}

function analyzeWrapper(wrapper: Wrapper, args: readonly ShellWord[], trusted: boolean): Launch {
  let at = 0;
  for (let word = args[at]; word?.knownStart.startsWith('-'); word = args[at]) {
    const option = word.value ?? '';
    at += wrapper.valueOptions?.test(option) ? 2 : 1;
    if (option === '--') break;
    if (wrapper.shellOptions?.test(option)) return FEEDS_A_SHELL;
    if (!wrapper.valueOptions?.test(option) && !wrapper.flags?.test(option)) return { kind: 'somewhere', words: args };
  }
  at += wrapper.operands ?? 0;
  const own = args.slice(0, at);
  if (own.some((word) => word.maySplit)) return KNOWN_ONLY_AT_RUN_TIME;
  // An operand that is not literal may turn out to be an option, which shifts the position of the command.
  if (wrapper.operands && own.at(-1)?.value === null) {
    return { kind: 'somewhere', words: args.slice(at) };
  }
  const rest = args.slice(at);
  const start = wrapper.takesAssignments ? rest.findIndex((word) => !isAssignment(word)) : 0;
  const words = start < 0 ? [] : rest.slice(start);
  if (wrapper.takesAssignments && words[0]?.knownStart.includes('=')) return { kind: 'somewhere', words: rest };
  // The options of `env` change the environment, while those of the other transparent wrappers only set limits.
  const hasHarmlessOptions = wrapper.takesAssignments ? own.length === 0 : own.every((word) => word.value !== null);
  const transparent = trusted && wrapper.transparent === true && hasHarmlessOptions && words.length > 0;
  return { kind: 'command', words, variables: rest.slice(0, Math.max(start, 0)), transparent };
}

function commandLaunch(words: ShellWord[]): Launch {
  return { kind: 'command', words, variables: [], transparent: false };
}

function analyzeScriptFile(args: readonly ShellWord[]): Launch {
  const file = args[0];
  return file === undefined || /(?:^|\/)(?:dev|proc|fd)\/|^stdin$|^-$/.test(file.knownStart)
    ? FEEDS_A_SHELL
    : commandLaunch([...args]);
}

function analyzeShell(name: ShellWord, program: string, args: readonly ShellWord[]): Launch[] {
  let at = 0;
  let letters = '';
  let transparent = isSystemProgram(name, program) && ['bash', 'sh', 'dash'].includes(program);
  for (let word = args[at]; word && /^[-+]./.test(word.knownStart); word = args[at]) {
    const option = word.value;
    at++;
    if (option === '--') break;
    if (option === '--version' || option === '--help') return [];
    if (option === '--login' || option === '--norc' || option === '--noprofile') continue;
    if (option === null || !/^[-+][a-zA-Z]+$/.test(option)) return [KNOWN_ONLY_AT_RUN_TIME];
    letters += option;
    transparent &&= /^-[lceuxo]+$/.test(option);
    for (const _ of option.matchAll(/o/gi)) {
      const setting = args[at++]?.value ?? null;
      if (setting === null) return [KNOWN_ONLY_AT_RUN_TIME];
      transparent &&= ['pipefail', 'errexit', 'nounset', 'xtrace'].includes(setting);
    }
  }
  if (!letters.includes('c')) return [letters.includes('s') ? FEEDS_A_SHELL : analyzeScriptFile(args.slice(at))];
  const source = args[at]?.value ?? null;
  if (source === null) return [KNOWN_ONLY_AT_RUN_TIME];
  const script: Launch = {
    kind: 'script',
    source,
    bash: program === 'bash',
    transparent: transparent && at === args.length - 1,
  };
  return ['bash', 'sh', 'dash', 'ash'].includes(program) ? [script] : [script, { kind: 'somewhere', words: args }];
}

function analyzeEval(args: readonly ShellWord[]): Launch {
  if (args.some((word) => word.value === null)) return KNOWN_ONLY_AT_RUN_TIME;
  return { kind: 'script', source: args.map((word) => word.value).join(' '), bash: false, transparent: false };
}

function replacePlaceholders(words: readonly ShellWord[], marker: string): ShellWord[] {
  return words.map((word) => (word.value === null || !word.value.includes(marker) ? word : ANY_WORD));
}

function analyzeXargs(args: readonly ShellWord[]): Launch {
  const launch = analyzeWrapper(XARGS, args, false);
  if (launch.kind !== 'command') return KNOWN_ONLY_AT_RUN_TIME;
  if (launch.words.length === 0) return launch;
  const options = args.slice(0, args.length - launch.words.length);
  let words = launch.words;
  for (const [index, option] of options.entries()) {
    if (!option.knownStart.startsWith('-I')) continue;
    const marker = option.knownStart.slice(2) || options[index + 1]?.value;
    if (!marker || words !== launch.words) return KNOWN_ONLY_AT_RUN_TIME;
    words = replacePlaceholders(words, marker);
  }
  return commandLaunch([...words, ANY_WORDS]);
}

function analyzeFind(args: readonly ShellWord[]): Launch[] {
  if (args.some((word) => word.maySplit && word.knownStart === '' && word.knownEnd === ''))
    return [KNOWN_ONLY_AT_RUN_TIME];
  const disguised = args.some((word) => word.value === null && couldBe(word, '-exec'));
  const ends = args.some((word) => word.value === ';' || word.value === '+');
  const launches: Launch[] = disguised && ends ? [{ kind: 'code', words: args }] : [];
  let words: ShellWord[] | null = null;
  for (const word of [...args, literalWord(';')]) {
    if (words === null) {
      if (/^-(?:exec|ok)(?:dir)?$/.test(word.value ?? '')) words = [];
    } else if (word.value === ';' || (word.value === '+' && words.at(-1)?.value === '{}')) {
      launches.push(commandLaunch(replacePlaceholders(words, '{}')));
      words = null;
    } else words.push(word);
  }
  return launches;
}

function analyzeInterpreter(family: string, args: readonly ShellWord[], input: readonly ShellWord[]): Launch[] {
  if (family === 'python' && args[0]?.value === '-m') return [commandLaunch(args.slice(1))];
  const inline =
    family.endsWith('awk') || args.some((word) => /^(?:-\w*[ceEpr]|--eval|--print|eval$)/.test(word.knownStart));
  const file = args[0]?.value && !inline ? [commandLaunch([...args])] : [];
  return [...file, { kind: 'code', words: inline ? [...args, ...input] : input }];
}

/** Finds the other commands that a command runs. `input` is the text of its here-documents. */
export function findLaunches(words: readonly ShellWord[], input: readonly ShellWord[]): Launch[] {
  const [name, ...args] = words;
  if (name === undefined) return [];
  const program = getProgramName(name);
  if (program === null) return [KNOWN_ONLY_AT_RUN_TIME];
  const family = getProgramFamily(program);
  const operands = args[0]?.value === '--' ? args.slice(1) : args;
  if (program === 'command' && /^-[vV]$/.test(args[0]?.value ?? '')) return [];
  if (program === 'eval') return [analyzeEval(operands)];
  if (program === 'trap') return [analyzeEval(operands.slice(0, 1))];
  if (program === 'source' || program === '.') return [analyzeScriptFile(operands)];
  if (program === 'xargs') return [analyzeXargs(args)];
  if (program === 'find') return analyzeFind(args);
  if (SHELLS.has(family)) return analyzeShell(name, family, args);
  const wrapper = WRAPPERS.get(program);
  if (wrapper) return [analyzeWrapper(wrapper, args, isSystemProgram(name, program))];
  const subcommand = WRAPPERS.get(`${program} ${args[0]?.value}`);
  if (subcommand) return [analyzeWrapper(subcommand, args.slice(1), false)];
  if (RUNNERS.has(family)) return [SHELL_OPENERS.has(family) ? FEEDS_A_SHELL : { kind: 'somewhere', words: args }];
  if (INTERPRETERS.has(family)) return analyzeInterpreter(family, args, input);
  return program === 'git' && args.some((word) => GIT_COMMAND_ARGUMENTS.test(word.knownStart))
    ? [{ kind: 'code', words }]
    : [];
}
