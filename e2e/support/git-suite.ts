import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { openSuite } from './suite.ts';

export const USER = 'Test User <user@example.invalid>';
export const TRAILER = 'Co-authored-by: Guesthouse agent <agent@guesthouse.invalid>';

const CONFIG = `[user]\nname = Test User\nemail = user@example.invalid\n[init]\ndefaultBranch = main
[protocol "file"]\nallow = always\n[uploadpack]\nallowFilter = true\n[advice]\ndetachedHead = false\n`;

/**
 * These shell functions are available on the host and in the sandbox. `edit FILE N WORD` turns "line N." into "WORD
 * N.".
 */
const HELPERS = `lines() { mkdir -p "$(dirname "$1")"; seq -f "line %g. of $1" 30 > "$1"; }
edit() { perl -0777 -pi -e 'BEGIN { ($old, $new) = splice @ARGV, 1 } for $gap ("", "\\0") {
  ($a, $b) = map { join $gap, split // } $old, $new; s/\\Q$a/$b/ and $done = 1 } END { exit !$done }' "$1" "line $2." "$3 $2."; }
save() { git add -A; git commit -qm "\${1:-Save}"; }
start() { git init -q "$@"; lines f.txt; lines g.txt; lines other/o.txt; save First; }
`;

/**
 * Opens a suite whose git has one test user and none of this computer's settings. Its tasks run in a fence by default.
 */
export function openGitSuite() {
  const home = mkdtempSync(join(tmpdir(), 'guesthouse-git-'));
  writeFileSync(join(home, 'config'), CONFIG);
  const variables = { GIT_CONFIG_GLOBAL: join(home, 'config'), GIT_CONFIG_NOSYSTEM: '1', XDG_CONFIG_HOME: home };
  const suite = openSuite(variables);
  let folders = 0;
  afterAll(() => rmSync(home, { recursive: true }));

  const host = (cwd, script) =>
    execFileSync('sh', ['-ec', HELPERS + script], {
      cwd,
      env: { ...process.env, ...variables },
      encoding: 'utf8',
      stdio: 'pipe',
    });
  const call = (method, params) => suite.world.call(method, params);

  /** Runs the script `setUp` in a new folder, and creates a task on the script's final working directory. */
  async function open(setUp, { isolation = 'fence', mode = 'ask', letIn = [] } = {}) {
    const base = suite.world.folder(`case-${++folders}/repository`);
    const folder = host(base, `{ ${setUp}\n} >&2; pwd`).trim();
    for (const path of letIn) await suite.world.cli('survey', folder, '--include', path);
    const { id: task } = await call('task/create', {
      folders: [{ path: folder, readOnly: false }],
      isolation,
      mode,
      model: 'compatible/mock',
    });
    const take = (params = {}) => call('changes/branch', { task, ...params });
    return {
      folder,
      task,
      take,
      user: (script) => host(folder, script),
      agent: (script) => suite.world.sh(task, HELPERS + script),
      call: (method, params = {}) => call(method, { task, ...params }),
      refusal: (params = {}) =>
        take(params).then(
          ({ branch }) => `It made ${branch}.`,
          ({ message }) => message,
        ),
      /** Lists the edited lines of a file in a commit, each as "WORD N". An unedited line begins with "line". */
      edits: (revision, path = 'f.txt', cwd = '.') =>
        host(folder, `cd ${cwd}; git cat-file --filters '${revision}:./${path}' | tr -d '\\0\\377\\376'`).match(
          /^(?!line)[a-z]+ \d+/gm,
        ) ?? [],
      close: () => call('task/remove', { task, yes: true }),
    };
  }
  return Object.assign(suite, { open, host });
}
