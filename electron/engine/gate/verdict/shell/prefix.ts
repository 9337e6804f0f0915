import { isLauncher } from './launch.ts';
import {
  DECLARATION_BUILTINS,
  INTERPRETERS,
  SHELLS,
  TASK_RUNNERS,
  TOOLS_WITH_SUBCOMMANDS,
  toNameSet,
} from './programs.ts';
import { getProgramFamily, getProgramName, literalWord, type ShellWord } from './word.ts';

/**
 * No rule is offered for downloaders, programs with their own command language, or builtins that affect later commands.
 */
const NEVER_OFFERED =
  toNameSet(`curl curlie wget aria2c axel http https httpie xh fetch lynx w3m links ftp lftp tftp sftp scp rsync
  rclone nc ncat netcat socat telnet openssl yt-dlp corepack sed gsed ed ex vi vim nvim emacs less man m dc sqlite psql
  mysql fd fdfind crontab open xdg-open cd pushd popd set shopt unset read let mapfile readarray getopts coproc`);

/** These subcommands run, fetch or configure whatever their arguments name. */
const OPEN_ENDED_SUBCOMMANDS =
  toNameSet(`exec x dlx eval repl shell sh run run-script create init explore config set env tool with
  node global workspace workspaces recursive api alias extension clone download rebase bisect submodule filter-branch
  difftool mergetool develop debug container`);

/** For these tools, `run` takes the name of one of the project's scripts. */
const SCRIPT_RUNNERS = toNameSet('npm pnpm yarn bun composer');

/** These tools run a program when no script has its name, so `yarn node` runs node. */
const BIN_RUNNERS = toNameSet('pnpm yarn bun');

/** For these tools, the first operand names a group of subcommands. */
const GROUPED_TOOLS = toNameSet('gh glab aws gcloud az');
const SUBCOMMAND_GROUPS = toNameSet('compose pip');

/** These run a command in the project's environment without fetching it. */
const ENVIRONMENT_RUNNERS = new Set(['uv run', 'poetry run', 'pdm run', 'pipenv run', 'bundle exec', 'pnpm exec']);

const PYTHON_MODULES = toNameSet(
  'pytest unittest mypy pyright ruff black isort flake8 pylint pip venv build compileall py_compile',
);

const SCRIPT_FILE = /^\w[\w./-]*\.(?:py|[cm]?[jt]s|rb|pl|php|lua|sh|bash|R|jl)$/;

function looksSecret(text: string): boolean {
  const runs = text.match(/[A-Za-z0-9]{12,}/g) ?? [];
  return (
    runs.some((run) => run.length >= 24 || /\d/.test(run)) ||
    /(?:^|[/:])(?:gh[pousr]_|github_pat_|glpat-|[sr]k[-_]|xox[a-z]-|hf_|AKIA|eyJ)|[\da-f]{8}-[\da-f]{4}-/.test(text)
  );
}

function runsAnything(family: string): boolean {
  return (
    SHELLS.has(family) ||
    INTERPRETERS.has(family) ||
    NEVER_OFFERED.has(family) ||
    DECLARATION_BUILTINS.has(family) ||
    isLauncher(family)
  );
}

function isName(text: string | undefined): text is string {
  return text !== undefined && /^[a-z][\w:.-]{0,39}$/.test(text);
}

/** Counts the leading words that name one job of a tool with subcommands. Returns 0 if no prefix is narrow enough. */
function subcommandLength(family: string, [first, second]: readonly string[]): number {
  const script = (first === 'run' || first === 'run-script') && SCRIPT_RUNNERS.has(family);
  const named = getProgramFamily((script ? second : first) ?? '');
  if (BIN_RUNNERS.has(family) && (runsAnything(named) || TOOLS_WITH_SUBCOMMANDS.has(named) || TASK_RUNNERS.has(named)))
    return 0;
  if (script) return isName(second) ? 3 : 0;
  if (['cargo run', 'git init'].includes(`${family} ${first}`)) return 2;
  const grouped =
    GROUPED_TOOLS.has(family) || SUBCOMMAND_GROUPS.has(first ?? '') || (family === 'deno' && first === 'task');
  if (!isName(first) || OPEN_ENDED_SUBCOMMANDS.has(first)) return 0;
  if (!grouped) return 2;
  return isName(second) && !OPEN_ENDED_SUBCOMMANDS.has(second) ? 3 : 0;
}

function prefixLength(words: readonly string[]): number {
  const [name, ...args] = words;
  if (name === undefined || !/^[\w./][\w./+-]{0,99}$/.test(name)) return 0;
  const program = getProgramName(literalWord(name)) ?? '';
  const family = getProgramFamily(program);
  const [first = '', second = ''] = args;
  if (
    ENVIRONMENT_RUNNERS.has(`${family} ${first}`) ||
    (family === 'python' && first === '-m' && PYTHON_MODULES.has(second))
  ) {
    const length = ENVIRONMENT_RUNNERS.has(`${second} ${args[2]}`) ? 0 : prefixLength(args.slice(1));
    return length && length + 2;
  }
  if (family === 'node' && first === '--test') return 2;
  if ((INTERPRETERS.has(family) || SHELLS.has(family)) && SCRIPT_FILE.test(first.replace(/^\.\//, ''))) return 2;
  if (TOOLS_WITH_SUBCOMMANDS.has(family) && !NEVER_OFFERED.has(family)) return subcommandLength(family, args);
  if (TASK_RUNNERS.has(family)) return isName(first) && !OPEN_ENDED_SUBCOMMANDS.has(first) ? 2 : 0;
  return runsAnything(family) || runsAnything(program) || program.startsWith('ld-') ? 0 : 1;
}

/**
 * Returns the leading words that name what a command does, to be offered as a rule, or null if no prefix is narrow
 * enough. A word after the program is taken only where the program is known to expect a name, so free text never ends
 * up in a rule.
 */
export function findNarrowPrefix(words: readonly ShellWord[]): string[] | null {
  const leading = words.slice(0, 8).map((word) => word.value ?? '');
  const prefix = leading.slice(0, prefixLength(leading));
  return prefix.length > 0 && !prefix.some(looksSecret) ? prefix : null;
}
