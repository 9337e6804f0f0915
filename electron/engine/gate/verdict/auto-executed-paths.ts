/**
 * Paths that programs on the host run or load automatically, grouped by description. Applying one always needs
 * approval. An entry is a folded path that matches at any depth, with everything below it. An entry that ends in `/` is
 * a folder, and the folder's name alone matches only a link.
 */
const AUTO_EXECUTED_PATHS: Record<string, string> = {
  'editor settings or tasks': `.vscode/ .idea/ .run/ .vs/ .fleet/ .zed/ .helix/ .vim/ .nvim/ .theia/ .settings/
    .externaltoolbuilders/ .project .exrc .vimrc .lvimrc .nvimrc .nvim.lua .lazy.lua .dir-locals.el .dir-locals-2.el
    .ycm_extra_conf.py`,
  'a file that shells or debuggers load': `.envrc .direnv/ .autoenv .autoenv.zsh .bashrc .bash_profile .bash_login
    .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin .config/fish/ .gdbinit .lldbinit .rprofile
    .irbrc .pryrc .rvmrc .tool-versions mise.toml .mise.toml mise.local.toml .mise.local.toml .mise/ .config/mise/
    .config/mise.toml .rtx.toml sitecustomize.py usercustomize.py`,
  'a git hook or its settings': `.husky/ .githooks/ .git-hooks/ .hooks/ .lefthook/ .lefthook-local/ .git_hooks/
    .pre-commit-config.yaml .pre-commit-config.yml prek.toml .overcommit.yml .hg/ .jj/ .svn/ .sl/`,
  'a CI workflow': `.github/workflows/ .github/actions/ .github/dependabot.yml .github/dependabot.yaml .gitlab-ci.yml
    .gitlab/ci/ .gitea/workflows/ .forgejo/workflows/ .circleci/ .buildkite/ .woodpecker/ .woodpecker.yml .teamcity/
    .semaphore/ .tekton/ .travis.yml .drone.yml .cirrus.yml appveyor.yml .appveyor.yml azure-pipelines.yml
    azure-pipelines.yaml .azure-pipelines/ bitbucket-pipelines.yml cloudbuild.yaml cloudbuild.yml buildspec.yml
    jenkinsfile`,
  'a file that decides what git or Guesthouse sees': `.gitignore .gitattributes .gitmodules .gitconfig .lfsconfig
    .guesthouseignore .guesthouseignore.txt .hgignore .ignore .rgignore .dockerignore .npmignore`,
  "a package manager's settings": `.npmrc .yarnrc .yarnrc.yml .yarn/plugins/ .yarn/releases/ .pnpmfile.cjs .pnpmfile.mjs
    .pnp.cjs bunfig.toml .pypirc pip.conf pip.ini uv.toml .condarc .gemrc .bundle/config .cargo/config .cargo/config.toml
    .mvn/ nuget.config gradle/wrapper/`,
  "a development container's settings": '.devcontainer/ .devcontainer.json .gitpod.yml .replit',
  "another agent's settings or instructions": `.claude/ .codex/ .cursor/ .gemini/ .windsurf/ .continue/ .roo/ .kiro/
    .amazonq/ .opencode/ .agents/ .junie/ .clinerules .cursorrules .cursorignore .windsurfrules .roomodes
    .aider.conf.yml .mcp.json mcp.json opencode.json opencode.jsonc agents.md claude.md claude.local.md gemini.md
    .github/copilot-instructions.md .github/instructions/ .github/agents/ .github/hooks/ .github/skills/
    skill.md`,
  'a file that file managers obey': 'desktop.ini autorun.inf .directory',
};

const AUTO_EXECUTED_NAME_PATTERNS: readonly [RegExp, string][] = [
  [/\.(?:code-workspace|sublime-project)$/, 'editor settings or tasks'],
  [/^\.envrc\./, 'a file that shells or debuggers load'],
  [
    /^\.?(?:lefthook(?:-local)?\.|huskyrc|lintstagedrc|lint-staged\.config\.|simple-git-hooks\.)/,
    'a git hook or its settings',
  ],
];

/** Matches an 8.3 short name. Windows also opens `.vscode` as `VSCODE~1`. */
const SHORT_NAME = /^[^.]{1,6}~\d(?:\.[^.]{1,3})?$/;

interface Entry {
  names: string[];
  folder: boolean;
  what: string;
}

const ENTRIES_BY_FIRST_NAME = Map.groupBy(
  Object.entries(AUTO_EXECUTED_PATHS).flatMap(([what, paths]) =>
    paths
      .split(/\s+/)
      .map((path): Entry => ({ names: path.split('/').filter(Boolean), folder: path.endsWith('/'), what })),
  ),
  (entry) => entry.names[0],
);

/** Returns the reason why applying this file or link needs approval, or null. `names` comes from `toFoldedSegments`. */
export function findAutoExecutedCaution(names: readonly string[], isLink: boolean): string | null {
  const describe = (what: string): string =>
    `This path holds ${what}, which can take effect without you running anything.`;
  for (const [start, name] of names.entries()) {
    if (SHORT_NAME.test(name)) return 'Windows could take this name for the short name of another file or folder.';
    const remaining = names.length - start;
    for (const entry of ENTRIES_BY_FIRST_NAME.get(name) ?? []) {
      if (!entry.names.every((wanted, index) => index >= remaining || names[start + index] === wanted)) continue;
      if (remaining >= entry.names.length + (entry.folder ? 1 : 0)) return describe(entry.what);
      if (isLink) return `This link stands in for a folder that can hold ${entry.what}.`;
    }
  }
  const shaped = AUTO_EXECUTED_NAME_PATTERNS.find(([shape]) => shape.test(names.at(-1) ?? ''));
  return shaped ? describe(shaped[1]) : null;
}
