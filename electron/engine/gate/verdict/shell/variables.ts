import { quoteUntrusted } from '../wording.ts';
import type { ShellWord } from './word.ts';

/** These variables change how a program reports or how hard it works, but never which code it loads. */
const HARMLESS_VARIABLES = new Set(
  `CI NODE_ENV RAILS_ENV RACK_ENV MIX_ENV APP_ENV DEBUG VERBOSE LOG_LEVEL PORT TZ LANG LANGUAGE LC_ALL LC_COLLATE
  LC_CTYPE LC_MESSAGES LC_NUMERIC LC_TIME TERM COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE
  NODE_NO_WARNINGS NODE_DISABLE_COLORS PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONUTF8
  PYTHONFAULTHANDLER RUST_BACKTRACE RUST_LOG RUST_TEST_THREADS CARGO_TERM_COLOR CGO_ENABLED GOOS GOARCH GOMAXPROCS
  OMP_NUM_THREADS DEBIAN_FRONTEND SOURCE_DATE_EPOCH DO_NOT_TRACK`.split(/\s+/),
);

/** Some program runs the value of these variables as a command. */
const COMMAND_VARIABLES =
  /^(?:\w*(?:EDITOR|PAGER|COMMAND|ASKPASS|_SSH|_DIFF)|VISUAL|BROWSER|BASH_ENV|BASH_(?:CMDS|ALIASES)|PS4)\b/;

export function isAssignment(word: ShellWord): boolean {
  return !word.maySplit && /^[A-Za-z_]\w*=/.test(word.knownStart);
}

export function holdsCommand(assignment: ShellWord): boolean {
  return COMMAND_VARIABLES.test(assignment.knownStart);
}

/**
 * Returns the reason why no allow rule can cover a command that runs with this `NAME=value`, or null if it is harmless.
 */
export function checkAssignment(assignment: ShellWord): string | null {
  const name = /^\w+/.exec(assignment.knownStart)?.[0];
  if (name === undefined) return 'changes variables in a way that is not checked';
  if (!HARMLESS_VARIABLES.has(name)) return `sets ${quoteUntrusted(name)}, which could change what runs`;
  const plain = assignment.value !== null && /^\w+=[\w.,:*+=@/ -]*$/.test(assignment.value);
  return plain ? null : `sets ${quoteUntrusted(name)} to something other than plain text`;
}
