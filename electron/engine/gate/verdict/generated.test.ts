// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the strings are shell text
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { normalizePattern } from './pattern.ts';
import { suggestRules } from './suggested-rules.ts';
import { APP, connect, edit, LIB, makePolicy, type RuleText, run } from './testing/policy.ts';
import { computeVerdict } from './verdict.ts';

const seed = 7;

function quoted(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Each function turns a line into another line that still runs the same command. */
const SURROUNDS: ((line: string) => string)[] = [
  ...['&&', '||', ';', '|', '&', '\n'].flatMap((joint) => [
    (line: string) => `listed ok ${joint} ${line}`,
    (line: string) => `{ ${line}\n} ${joint} listed ok`,
  ]),
  (line) => `( ${line}\n)`,
  (line) => `listed ok $( ${line}\n)`,
  (line) => `listed ok "a$( ${line}\n)"`,
  (line) => `listed ok \`${line.replace(/[\\`$]/g, '\\$&')}\``,
  (line) => `listed ok <( ${line}\n)`,
  (line) => `listed ok \${a:-$( ${line}\n)}`,
  (line) => `CI=$( ${line}\n) listed ok`,
  (line) => `listed ok <<< "$( ${line}\n)"`,
  (line) => `for a in 1; do ${line}\ndone`,
  (line) => `if listed ok; then ${line}\nfi`,
  (line) => `case a in a) ${line}\n;; esac`,
  (line) => `f() { ${line}\n}; f`,
  (line) => `bash -c ${quoted(line)}`,
  (line) => `timeout 5 sh -ec ${quoted(line)}`,
  (line) => `env -i bash -c ${quoted(line)}`,
  (line) => `eval ${quoted(line)}`,
  (line) => `echo ${quoted(line)} | bash`,
  (line) => `a=${quoted(line)}; eval "$a"`,
];

const WRAPPERS = ['env', 'env CI=1', 'env -u A', 'timeout 5', 'nice -n 1', 'command', 'sudo', 'xargs', 'flock a'];
const NAMES = ['other', '\\other', `o"th"'er'`, "$'\\x6fther'", './bin/other', 'oth\\\ner', '${a:-other}', '{other,}'];

const spelled = fc
  .tuple(
    fc.array(fc.constantFrom(...WRAPPERS), { maxLength: 3 }),
    fc.constantFrom(...NAMES),
    fc.constantFrom('go', '"go" a', '-C a go', '$(echo go)', 'g?'),
    fc.array(fc.constantFrom(...SURROUNDS), { maxLength: 4 }),
  )
  .map(([wrappers, name, args, surrounds]) =>
    surrounds.reduce((line, surround) => surround(line), [...wrappers, name, args].join(' ')),
  );

it('never lets a prefix rule cover a line with an unlisted command', async () => {
  const policy = makePolicy('ask', ['allow command listed ok', 'allow command echo']);
  const asks = fc.property(spelled, (line) => computeVerdict(run(line), policy).effect === 'ask');
  await fc.assert(asks, { seed, numRuns: 2000 });
});

it.each(['other', 'other go'])('never allows a spelling of the denied command %j', async (pattern) => {
  const policy = makePolicy('auto', [`deny command ${pattern}`, 'allow tool bash']);
  const stopped = fc.property(spelled, (line) => computeVerdict(run(line), policy).effect !== 'allow');
  await fc.assert(stopped, { seed, numRuns: 2000 });
});

it('offers only valid rules that turn the question into a yes', async () => {
  const words = fc.constantFrom('npm', 'git', 'run', 'test', 'ls', 'env', '-m', 'python3', '&&', '|', '"a b"', '>');
  const names = fc.array(fc.constantFrom('src', 'lib', 'a b', '[id]', '*', 'É', '.git'), {
    minLength: 1,
    maxLength: 3,
  });
  const subjects = fc.oneof(
    fc.array(words, { maxLength: 6 }).map((line) => run(line.join(' '))),
    names.map((path) => edit(`/work/app/${path.join('/')}`)),
    fc.tuple(fc.oneof(fc.domain(), fc.ipV6()), fc.nat(65_535)).map(([host, port]) => connect(host, port)),
  );
  const standing = fc.subarray<RuleText>(['allow command ls', 'ask command git test', 'deny path lib']);
  let offered = 0;
  const helps = fc.property(subjects, standing, (subject, rules) => {
    const offers = suggestRules(subject, makePolicy('ask', rules, [APP, LIB]));
    if (offers.length === 0) return;
    offered++;
    const added = offers.map(({ kind, pattern }): RuleText => `allow ${kind} ${normalizePattern(kind, pattern)}`);
    expect(computeVerdict(subject, makePolicy('ask', rules, [APP, LIB])).effect).toBe('ask');
    expect(computeVerdict(subject, makePolicy('ask', [...rules, ...added], [APP, LIB])).effect).toBe('allow');
  });
  await fc.assert(helps, { seed, numRuns: 1000 });
  expect(offered).toBeGreaterThan(300);
});

/** No fragment can join another to name a path outside the test's folder. */
const FRAGMENTS = [
  ...[
    ' ',
    ' ',
    ' ',
    '\n',
    '\t',
    '\r',
    ';',
    '&',
    '&&',
    '|',
    '||',
    '(',
    ')',
    '{',
    '}',
    ',',
    '#',
    '!',
    '=',
    '*',
    '[',
    ']',
  ],
  ...["'", "'", '"', '"', '\\', '\\\n', '`', '$', "$'", '$"', '$(', '${a', '$((', '<(', ':-', ' 2>&1', ' &>/dev/null '],
  ...['<<E\n', "<<'E'\n", '<<-E\n', '<<<', '\nE\n', '\nE', `"$(cat <<'E'\n`, '\nE\n)"', 'CI=1 ', 'time ', 'env '],
  ...['listed ok ', '\nlisted ok ', 'other', ' other ', ';other;', '\nother\n', '$(other)', '`other`'],
];

it.skipIf(process.platform !== 'linux')('agrees with the real shells on what an allowed line runs', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'verdict-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const bin = join(folder, 'bin');
  mkdirSync(bin);
  // Descriptor 9 is a pipe, so the run also waits for whatever the line left in the background.
  for (const name of ['listed', 'other']) {
    writeFileSync(join(bin, name), `#!/bin/sh\necho "ran ${name} $1." >&9\n`, { mode: 0o755 });
  }
  const ran = (line: string): string[] => {
    const { output } = spawnSync('bash', ['--norc', '-c', line], {
      cwd: folder,
      env: { PATH: `${bin}:/usr/bin:/bin`, HOME: folder },
      stdio: [...Array(9).fill('ignore'), 'pipe'],
      timeout: 10_000,
    });
    return String(output[9]).match(/^ran .*/gm) ?? [];
  };
  const lines = fc
    .tuple(fc.array(fc.constantFrom(...FRAGMENTS), { minLength: 2, maxLength: 9 }), fc.constantFrom('', '', 'sh'))
    .map(([fragments, shell]) => {
      const line = `listed ok ${fragments.join('')}`;
      return shell ? `${shell} -c ${quoted(line)}` : line;
    });
  const allowing = makePolicy('ask', ['allow command listed ok']);
  const denying = makePolicy('sandbox', ['deny command other']);
  const checked = { allowed: 0, undenied: 0 };

  expect(ran('listed ok; other &')).toEqual(['ran listed ok.', 'ran other .']);
  for (const line of await fc.sample(lines, { seed, numRuns: 5000 })) {
    if (!line.includes('other')) continue;
    if (computeVerdict(run(line), allowing).effect === 'allow') {
      checked.allowed++;
      for (const record of ran(line)) expect(record, JSON.stringify(line)).toBe('ran listed ok.');
    } else if (computeVerdict(run(line), denying).effect === 'allow') {
      checked.undenied++;
      expect(ran(line).join(), JSON.stringify(line)).not.toContain('ran other');
    }
  }
  expect(Math.min(checked.allowed, checked.undenied)).toBeGreaterThan(50);
});
