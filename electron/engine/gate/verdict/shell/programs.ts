export function toNameSet(list: string): ReadonlySet<string> {
  return new Set(list.split(/\s+/));
}

/** This set and those below hold program families, as `getProgramFamily` spells them: lower case, without a version. */
export const SHELLS = toNameSet('bash rbash sh dash ash hush zsh ksh mksh yash posh fish csh tcsh nu xonsh elvish');

export const INTERPRETERS =
  toNameSet(`python pythonw py pypy ipython node nodejs deno bun tsx ts-node zx qjs perl ruby irb
  php lua luajit tclsh wish expect r rscript julia java jshell groovy scala kotlin elixir iex erl ghci runghc guile
  racket pwsh powershell cmd osascript awk gawk mawk nawk`);

/** These programs run a command that is somewhere among their arguments. */
export const RUNNERS = toNameSet(`su runuser pkexec sg newgrp chroot unshare nsenter setpriv setarch prlimit capsh bwrap
  firejail proot fakeroot faketime flock watch parallel script strace ltrace gdb lldb valgrind perf hyperfine taskset
  chrt ionice numactl systemd-run start-stop-daemon daemonize at batch tmux screen ssh entr nodemon watchexec
  concurrently cross-env dotenv direnv xvfb-run dbus-run-session unbuffer chronic ifne rlwrap caffeinate arch
  proxychains torsocks run-parts ld.so alias hash enable bind complete compgen fc`);

/** The first operand of these programs chooses what they do. */
export const TOOLS_WITH_SUBCOMMANDS =
  toNameSet(`git hg svn jj gh glab npm pnpm yarn bun deno corepack pip pipx uv poetry pdm pipenv
  hatch conda mamba micromamba pixi cargo rustup go gem bundle rails composer dotnet swift mix cabal stack zig dart
  flutter docker podman docker-compose kubectl helm terraform tofu pulumi aws gcloud az apt apt-get dnf yum apk brew
  nix mise asdf systemctl openssl`);

/** The operands of these programs name tasks of the project. */
export const TASK_RUNNERS = toNameSet('make gmake just task rake gradle gradlew mvn mvnw sbt bazel turbo nx');

/** The arguments of these builtins set variables. */
export const DECLARATION_BUILTINS = toNameSet('export declare typeset local readonly');

/** These builtins take a variable's name, and evaluate its subscript as code. */
export const VARIABLE_NAME_BUILTINS = toNameSet('read mapfile readarray getopts let unset wait printf test [');
