// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the strings are shell text
import { describe, expect, it } from 'vitest';
import { makePolicy, type RuleText, run } from './testing/policy.ts';
import { computeVerdict, explainCommand } from './verdict.ts';

describe('an allow rule', () => {
  const policy = makePolicy('ask', ['allow command npm test', 'allow command git log', 'allow command git commit']);

  it.each([
    'npm test',
    'npm test -- src/a.test.ts',
    'npm test -- src/*.test.ts src/{a,b}.ts',
    'npm test -- -t "adds two numbers"',
    'npm test -- "$FILE" ${OTHER}',
    'cd web && npm test',
    'cd /work/app/web; npm test',
    'cd web && npm test && cd ../api && npm test',
    '(cd "my web" && npm test)',
    "bash -lc 'npm test'",
    'sh -c "cd web && CI=1 npm test"',
    "/bin/bash -euo pipefail -c 'npm test'",
    'CI=1 npm test',
    'NODE_ENV=test FORCE_COLOR=0 npm test',
    'export CI=1 && npm test',
    'env CI=1 npm test',
    'npm test 2>&1',
    'npm test >/dev/null 2>&1',
    'npm test &>/dev/null </dev/null',
    'time npm test',
    'timeout 60 npm test',
    'timeout -k 5 60s env CI=1 npm test',
    `"npm" 'test'`,
    '  npm \\\n  te\\st # again\n',
    'npm test && git log | git log',
    "git log --grep='a;b'",
    "git log --grep='$(touch x)' HEAD@{1} HEAD~2",
    'git commit -m "One\n\nTwo; three"',
    `git commit -m "$(cat <<'EOF'\nDon't run \`a\` or $(b) :)\n\n"Two"\nEOF\n)"`,
    "git commit -F - <<'EOF'\n$(a)\nEOF",
  ])('covers %j', (command) => {
    expect(computeVerdict(run(command), policy)).toMatchObject({ effect: 'allow', source: 'rule' });
  });

  it.each([
    ...['&&', '||', ';', '|', '|&', '&', '\n'].map((joint) => [`git log ${joint} touch x`, 'also runs "touch x"']),
    ['git log | head', 'also runs "head"'],
    ['git log $(touch x)', 'substitution'],
    ['git log "`touch x`"', 'substitution'],
    ['git log <(touch x)', 'substitution'],
    ['git log {a,$(touch x)}', 'substitution'],
    ['git log <<< $(touch x)', 'substitution'],
    ['git log <<E\n$(touch x)\nE', 'here-document'],
    ['git commit -m "$(cat <<EOF\n$(touch x)\nEOF\n)"', 'substitution'],
    [`git commit -m "$(cat <<'EOF'\na\nEOF\ntouch x\n)"`, 'substitution'],
    [`git commit -m "$(cat <<'EOF' >x\na\nEOF\n)"`, 'substitution'],
    ['git log ${a:=b}', 'expansion'],
    ['git log $((a))', 'expansion'],
    ['git log {$,}{a@P}', ''],
    ['git log > x', 'redirect'],
    ['git log >& x', 'redirect'],
    ['{ git log; } >> x', 'redirect'],
    ['git log; > x', 'redirect'],
    ['git log {PATH}>/dev/null', 'redirect'],
    ["git log 'a", 'broken'],
    ['git log )', 'broken'],
    ['git logx', ''],
    ['git $LOG', ''],
    ['./git log', '"./git"'],
    ['sudo git log', 'through "sudo"'],
    ['env -i git log', 'through "env"'],
    ['./env git log', 'through "./env"'],
    ['PATH=/tmp npm test', 'sets "PATH"'],
    ['PATH=/tmp; npm test', 'sets "PATH"'],
    ['export PATH=/tmp; npm test', 'sets "PATH"'],
    ['env LD_PRELOAD=a.so npm test', 'sets "LD_PRELOAD"'],
    ["bash -c 'NODE_OPTIONS=-r npm test'", 'sets "NODE_OPTIONS"'],
    ["BASH_ENV=a bash -c 'npm test'", 'sets "BASH_ENV"'],
    ['GIT_PAGER=a git log', 'sets "GIT_PAGER"'],
    ['for PATH in /tmp; do git log; done', 'loop'],
    ['git() { npm test; }; git log', 'function'],
    ['cd /tmp && npm test', 'outside'],
    ['cd && npm test', 'outside'],
    ['cd ~ && npm test', 'outside'],
    ['cd $DIR && npm test', 'outside'],
    ['cd missing; cd .. && npm test', 'outside'],
    ['(cd web) && cd .. && npm test', 'outside'],
    ["sh -c 'git log &>/dev/null touch x'", 'different ways'],
    [`sh -c "git log \\$'\\\\'; touch x; #'"`, 'different ways'],
  ])('does not cover %j, and says why', (command, why) => {
    expect(computeVerdict(run(command), policy)).toMatchObject({ effect: 'ask', reason: expect.stringContaining(why) });
  });

  it.each(['printf -v PATH /tmp', "test -v 'a[$(touch x)]'"])('does not cover the builtin in %j', (command) => {
    const builtins = makePolicy('ask', ['allow command printf', 'allow command test']);
    expect(computeVerdict(run(command), builtins).effect).toBe('ask');
    expect(computeVerdict(run('test -f "$a" && printf "%s" "$a"'), builtins).effect).toBe('allow');
  });
});

describe('a deny rule', () => {
  const denied: RuleText[] = ['deny command rm', 'deny command git push', 'deny command chmod -R 777'];
  const policy = makePolicy('sandbox', [...denied, 'allow tool bash']);

  it.each([
    '/bin/rm x',
    '\\rm x',
    `r""m x`,
    "$'\\x72m' x",
    '"$HOME/bin/rm" x',
    'A=1 rm x',
    'sudo -u root rm x',
    'env A=1 rm x',
    'command rm x',
    'nohup nice -n 5 timeout 5 rm x',
    "bash -c 'rm x'",
    "eval 'rm x'",
    "trap 'rm x' EXIT",
    'echo $(rm x)',
    'echo "${a:-`rm x`}"',
    'cat <<E\n$(rm x)\nE',
    'for f in *; do rm "$f"; done',
    'f() { rm x; }',
    '[[ -n $(rm x) ]]',
    '(cd a && git push origin)',
    'ls | xargs -n 1 rm',
    'find . -exec rm {} +',
    'uv run rm x',
  ])('refuses %j', (command) => {
    expect(computeVerdict(run(command), policy)).toMatchObject({ effect: 'deny', source: 'rule' });
  });

  it.each([
    '$CMD x',
    '"$(which rm)" x',
    '/bin/r? x',
    '{rm,x}',
    'eval "$CMD"',
    'bash -c "$CMD"',
    'echo cm0geA== | base64 -d | sh',
    'bash <<E\nrm x\nE',
    'source <(echo rm x)',
    'echo rm x | sudo -s',
    'echo rm x | xargs env',
    'echo rm | xargs -I{} {} x',
    'echo push | xargs git',
    'find /bin -name "r?" -exec {} x \\;',
    'env -S "rm x"',
    'env --unset=A rm x',
    'find . "$ACTION" rm {} +',
    'env -i bash -c "$CMD"',
    'watch "rm x"',
    'alias a=rm',
    `python3 -c "import os; os.system('rm x')"`,
    "GIT_EDITOR='rm x' git commit",
    "a='b[$(rm x)]'; echo $((a))",
    "echo $(( '$(rm x)' ))",
    "[[ 'a[$(rm x)]' -eq 1 ]]",
    "echo >&'$(rm x)'",
    "declare -a a='($(rm x))'",
    `sh -c "cat <<\\$'E'\n\\$E\nrm x\nE"`,
    'git -C x push',
    'git --no-pager -c a=b push',
    'git $VERB',
    'git -c alias.p=push p',
    'chmod 777 --recursive x',
    'chmod -vR 777 x',
    'echo "broken',
  ])('asks about %j', (command) => {
    const found = computeVerdict(run(command), policy);
    expect(found).toMatchObject({ effect: 'ask', source: 'rule', reason: expect.stringContaining('another spelling') });
  });

  it.each([
    'echo $HOME',
    'echo rm',
    'rmdir x',
    'grep -r "rm -rf" . > out.txt',
    'for f in *.txt; do wc -l "$f"; done',
    'if [ -f "$a" ]; then echo "$(date)" $((1 + 2)); fi',
    'PATH=/opt/bin:$PATH make',
    'command -v rm',
    'sudo apt-get install -y jq',
    'timeout "$T" make',
    'ls | xargs grep rm',
    'find . -name "*.ts" -exec wc -l {} +',
    'git commit -m push',
    'git -C x log --grep push',
    'git log $RANGE',
    'git rm x',
    'chmod 777 x',
    'chmod -R 755 x',
    '~/bin/tool',
    'source .venv/bin/activate && bash build.sh',
    "cat > a.sh <<'E'\nrm $x\nE",
    "python3 - <<'E'\nprint(1)\nE",
  ])('leaves %j alone', (command) => {
    expect(computeVerdict(run(command), makePolicy('sandbox', denied))).toMatchObject({
      effect: 'allow',
      source: 'mode',
    });
  });

  it('is matched in the same way as an ask rule, which beats an allow rule', () => {
    const asking = makePolicy('auto', ['allow command git', 'ask command git push']);
    const effects = ['git log', 'git push', 'git -C x push'].map(
      (command) => computeVerdict(run(command), asking).effect,
    );
    expect(effects).toEqual(['allow', 'ask', 'ask']);
  });
});

describe('extreme input', () => {
  const policy = makePolicy('ask', ['deny command rm', 'allow command ls']);
  // The parser takes seconds over a full line of unclosed substitutions, so those lines are shorter.
  const fill = (unit: string) => unit.repeat(Math.floor((unit.includes('$(') ? 20_000 : 119_000) / unit.length));
  const units = ['$(', '"$(', '( ', '{ ', '$((', '$((a) ', '${a:-', 'env ', 'eval ', 'sudo ', 'if a; then ', 'a <<a '];

  it.each([...units, 'find -exec ', 'xargs ', 'cd a&&', 'watch a', 'a[', 'a=[', '1'])(
    'survives %j repeated',
    (unit) => {
      const start = process.cpuUsage();
      expect(computeVerdict(run(`${fill(unit)} a`), policy).effect).toBe('ask');
      const { user, system } = process.cpuUsage(start);
      expect((user + system) / 1000).toBeLessThan(10_000);
    },
  );

  it('survives an expression that is too deep for the parser', () => {
    expect(computeVerdict(run(`ls $((${fill('1+')}1))`), policy)).toMatchObject({ effect: 'ask', source: 'rule' });
  });

  it('reads a long flat line to its end', () => {
    expect(computeVerdict(run(fill('ls;')), policy).effect).toBe('allow');
    expect(computeVerdict(run(`${fill('ls&&')}rm x`), policy).effect).toBe('deny');
  });
});

describe('an explanation', () => {
  it('gives the verdict on the line, and on each command in it', () => {
    const policy = makePolicy('ask', ['allow command npm test', 'deny command rm']);
    const command = "cd web && bash -c 'npm test | tee log'; sudo rm x";
    const { parts, ...whole } = explainCommand(command, policy);
    expect(whole).toEqual(computeVerdict(run(command), policy));
    expect(parts.map((part) => `${part.effect}: ${part.command}`)).toEqual([
      'allow: cd web',
      'allow: npm test',
      'ask: tee log',
      'deny: sudo rm x',
    ]);
  });
});
