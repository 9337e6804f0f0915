import { describe, expect, it } from 'vitest';
import { Mode } from '../../../protocol/modes.ts';
import type { AppliedPath } from '../subject.ts';
import { computeApplyVerdicts } from './apply.ts';
import { APP, DOCS, makePolicy, type RuleText } from './testing/policy.ts';

function change(path: string, facts: Partial<AppliedPath> = {}): AppliedPath {
  return { folder: 'app', path, kind: 'modified', type: 'file', leadsOut: false, undoable: true, ...facts };
}

function judge(path: AppliedPath, rules: RuleText[] = [], mode: Mode = 'auto'): string {
  const [found] = computeApplyVerdicts([path], () => 100, makePolicy(mode, rules, [APP, DOCS]));
  return `${found?.effect} by ${found?.source}`;
}

function deletions(directory: string, count: number): AppliedPath[] {
  return Array.from({ length: count }, (_, index) => change(`${directory}${index}`, { kind: 'deleted' }));
}

it('applies without a question only in full autonomy', () => {
  const verdicts = Mode.options.map((mode) => judge(change('a'), [], mode));
  expect(verdicts).toEqual(['ask by mode', 'ask by mode', 'ask by mode', 'allow by mode']);
});

describe('the floor', () => {
  it.each([
    '.git',
    '.git/config',
    'vendor/x/.git/hooks/pre-commit',
    '.GIT/config',
    '.git. ./config',
    '.g\u200cit/config',
    '\ufeff.git/config',
    'GIT~1/config',
    '.git::$INDEX_ALLOCATION/config',
    '.git .:x/config',
    'a\\.git\\config',
    '../a',
    'a\\..\\..\\b',
    '/etc/passwd',
    '',
  ])('refuses %j', (path) => {
    expect(judge(change(path), ['allow tool apply', 'allow path .'])).toBe('deny by floor');
  });

  it.each(['docs', 'unknown'])('refuses the folder %s', (folder) => {
    expect(judge(change('a', { folder }))).toBe('deny by floor');
  });
});

describe('rules', () => {
  it.each<[RuleText[], string, Mode, string]>([
    [['allow path src', 'deny path src/private'], 'SRC/Private/a', 'auto', 'deny by rule'],
    [['ask path src'], 'src/a', 'auto', 'ask by rule'],
    [['deny path src'], 'src-old/a', 'auto', 'allow by mode'],
    [['allow path src'], 'src/a', 'sandbox', 'ask by mode'],
    [['allow tool *'], 'a', 'sandbox', 'ask by mode'],
    [['allow tool apply'], 'a', 'ask', 'allow by rule'],
    [['ask tool apply'], 'a', 'auto', 'ask by rule'],
    [['deny tool apply'], '.envrc', 'auto', 'deny by rule'],
    [['ask path .'], '.envrc', 'auto', 'ask by always'],
  ])('%j on %s in %s', (rules, path, mode, expected) => {
    expect(judge(change(path), rules, mode)).toBe(expected);
  });

  it('deny a link that would supply a denied path', () => {
    expect(judge(change('src', { type: 'link' }), ['deny path src/private'])).toBe('deny by rule');
  });
});

describe('always asking', () => {
  it.each([
    ...`.vscode/tasks.json web/.VSCode/settings.json VSCODE~1/tasks.json a.code-workspace .idea/workspace.xml .envrc
      .envrc. .envrc::$DATA .husky/pre-commit lefthook.yml .pre-commit-config.yaml .github/workflows/ci.yml Jenkinsfile
      .gitlab-ci.yml a/.gitignore .gitattributes .gitmodules .guesthouseignore a/.GuesthouseIgnore.txt .npmrc .cargo/config.toml .mcp.json
      .devcontainer/devcontainer.json .claude/settings.json`
      .split(/\s+/)
      .map((path) => change(path)),
    change('.gitignore', { kind: 'deleted' }),
    change('.vscode', { type: 'link', kind: 'added' }),
    change('a/.github', { type: 'link', kind: 'added' }),
    change('out', { type: 'link', kind: 'added', leadsOut: true }),
    change('large.bin', { undoable: false }),
  ])('covers $path', (path) => {
    expect(judge(path, ['allow tool apply'])).toBe('ask by always');
  });

  it.each([
    ...['package.json', 'Makefile', 'src/hooks/use.ts', '.github/README.md', 'a.git/b', '.gitkeep', 'a..b'].map(
      (path) => change(path),
    ),
    change('.github', { type: 'folder', kind: 'added' }),
    change('inside', { type: 'link' }),
    change('out', { type: 'link', kind: 'deleted', leadsOut: true }),
  ])('spares $path', (path) => {
    expect(judge(path)).toBe('allow by mode');
  });
});

describe('mass deletion', () => {
  it.each([
    [50, 1000, 'allow'],
    [51, 1000, 'ask'],
    [5, 10, 'allow'],
    [6, 10, 'ask'],
    [9, 9, 'allow'],
  ])('of %i files among %i: %s', (count, total, effect) => {
    const verdicts = computeApplyVerdicts([change('kept'), ...deletions('', count)], () => total, makePolicy('auto'));
    expect(verdicts.map((each) => each.effect)).toEqual(['allow', ...Array(count).fill(effect)]);
    if (effect === 'ask') expect(verdicts[1]?.reason).toContain(`deleting ${count} `);
  });

  it('marks only the deletions in the directory concerned', () => {
    const paths = [...deletions('a/b/', 3), ...deletions('a/c/', 4), ...deletions('ab/', 1)];
    const verdicts = computeApplyVerdicts(paths, (_, directory) => (directory === 'a' ? 12 : 500), makePolicy('auto'));
    expect(verdicts.map((each) => each.effect)).toEqual([...Array(7).fill('ask'), 'allow']);
    expect(verdicts[0]?.reason).toContain('7 of the 12 files in "a"');
  });

  it('judges 200,000 paths in seconds', () => {
    const paths = deletions('src/deep/er/', 200_000);
    const start = process.cpuUsage();
    const verdicts = computeApplyVerdicts(paths, () => 200_000, makePolicy('auto', ['deny path src/private']));
    const { user, system } = process.cpuUsage(start);
    expect((user + system) / 1000).toBeLessThan(15_000);
    expect(verdicts.every((each) => each.source === 'always')).toBe(true);
  });
});
