import { isLauncher } from './launch.ts';
import { DECLARERS, INTERPRETERS, names, SHELLS, SUBCOMMANDS, TASK_RUNNERS } from './programs.ts';
import { familyOf, literal, programOf, type Word } from './word.ts';

/**
 * No rule is offered for downloaders, programs with their own command language, or builtins that affect later commands.
 */
const NEVER = names(`curl curlie wget aria2c axel http https httpie xh fetch lynx w3m links ftp lftp tftp sftp scp rsync
  rclone nc ncat netcat socat telnet openssl yt-dlp corepack sed gsed ed ex vi vim nvim emacs less man m dc sqlite psql
  mysql fd fdfind crontab open xdg-open cd pushd popd set shopt unset read let mapfile readarray getopts coproc`);

/** These subcommands run, fetch or configure whatever their arguments name. */
const OPEN_ENDED = names(`exec x dlx eval repl shell sh run run-script create init explore config set env tool with
  node global workspace workspaces recursive api alias extension clone download rebase bisect submodule filter-branch
  difftool mergetool develop debug container`);

/** For these tools, `run` takes the name of one of the project's scripts. */
const SCRIPT_RUNNERS = names('npm pnpm yarn bun composer');

/** These tools run a program when no script has its name, so `yarn node` runs node. */
const BIN_RUNNERS = names('pnpm yarn bun');

/** For these tools, the first operand names a group of subcommands. */
const GROUPED = names('gh glab aws gcloud az');
const GROUPS = names('compose pip');

/** These run a command in the project's environment without fetching it. */
const ENVIRONMENTS = new Set(['uv run', 'poetry run', 'pdm run', 'pipenv run', 'bundle exec', 'pnpm exec']);

const PYTHON_MODULES = names(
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
    SHELLS.has(family) || INTERPRETERS.has(family) || NEVER.has(family) || DECLARERS.has(family) || isLauncher(family)
  );
}

function isName(text: string | undefined): text is string {
  return text !== undefined && /^[a-z][\w:.-]{0,39}$/.test(text);
}

/** Counts the leading words that name one job of a tool with subcommands. Returns 0 if no prefix is narrow enough. */
function subcommandLength(family: string, [first, second]: readonly string[]): number {
  const script = (first === 'run' || first === 'run-script') && SCRIPT_RUNNERS.has(family);
  const named = familyOf((script ? second : first) ?? '');
  if (BIN_RUNNERS.has(family) && (runsAnything(named) || SUBCOMMANDS.has(named) || TASK_RUNNERS.has(named))) return 0;
  if (script) return isName(second) ? 3 : 0;
  if (['cargo run', 'git init'].includes(`${family} ${first}`)) return 2;
  const grouped = GROUPED.has(family) || GROUPS.has(first ?? '') || (family === 'deno' && first === 'task');
  if (!isName(first) || OPEN_ENDED.has(first)) return 0;
  if (!grouped) return 2;
  return isName(second) && !OPEN_ENDED.has(second) ? 3 : 0;
}

function prefixLength(words: readonly string[]): number {
  const [name, ...args] = words;
  if (name === undefined || !/^[\w./][\w./+-]{0,99}$/.test(name)) return 0;
  const program = programOf(literal(name)) ?? '';
  const family = familyOf(program);
  const [first = '', second = ''] = args;
  if (ENVIRONMENTS.has(`${family} ${first}`) || (family === 'python' && first === '-m' && PYTHON_MODULES.has(second))) {
    const length = ENVIRONMENTS.has(`${second} ${args[2]}`) ? 0 : prefixLength(args.slice(1));
    return length && length + 2;
  }
  if (family === 'node' && first === '--test') return 2;
  if ((INTERPRETERS.has(family) || SHELLS.has(family)) && SCRIPT_FILE.test(first.replace(/^\.\//, ''))) return 2;
  if (SUBCOMMANDS.has(family) && !NEVER.has(family)) return subcommandLength(family, args);
  if (TASK_RUNNERS.has(family)) return isName(first) && !OPEN_ENDED.has(first) ? 2 : 0;
  return runsAnything(family) || runsAnything(program) || program.startsWith('ld-') ? 0 : 1;
}

/**
 * Returns the leading words that name what a command does, to be offered as a rule, or null if no prefix is narrow
 * enough. A word after the program is taken only where the program is known to expect a name, so free text never ends
 * up in a rule.
 */
export function narrowPrefix(words: readonly Word[]): string[] | null {
  const leading = words.slice(0, 8).map((word) => word.value ?? '');
  const prefix = leading.slice(0, prefixLength(leading));
  return prefix.length > 0 && !prefix.some(looksSecret) ? prefix : null;
}
