import { describe, expect, it } from 'vitest';
import { ALWAYS_ASKS, ALWAYS_REFUSED, Mode } from '../../../protocol/modes.ts';
import type { Subject } from '../subject.ts';
import { buildGatePrompt } from './prompt.ts';
import { APP, connect, DOCS, edit, LIB, makePolicy, mcpCall, type RuleText, read, run } from './testing/policy.ts';
import { describeWildcardLimit } from './tool-names.ts';
import { computeVerdict } from './verdict.ts';

describe('the mode ladder', () => {
  it.each<[string, Subject, string]>([
    ['a read', read('/work/app/a'), 'allow allow allow allow'],
    ["a read of the sandbox's own disk", read('/etc/os-release'), 'allow allow allow allow'],
    ['a subagent', { class: 'delegate', tool: 'delegate' }, 'allow allow allow allow'],
    ['an edit', edit('/work/app/a'), 'ask allow allow allow'],
    ['a command', run('ls'), 'ask ask allow allow'],
    ['an MCP server in the sandbox', mcpCall('find', false), 'ask ask allow allow'],
    ['an MCP server outside it', mcpCall('find', true), 'ask ask ask ask'],
    ['a package source', connect('pkg.test', 443, true), 'ask ask ask allow'],
    ['another host', connect('example.com'), 'ask ask ask ask'],
  ])('decides %s', (_, subject, effects) => {
    const verdicts = Mode.options.map((mode) => computeVerdict(subject, makePolicy(mode)));
    expect(verdicts.map(({ effect }) => effect).join(' ')).toBe(effects);
    for (const each of verdicts) expect(each).toMatchObject({ source: 'mode', rules: [] });
  });

  it('does not say that it allows reading files of a tool that reads none', () => {
    const { reason } = computeVerdict({ class: 'internal', tool: 'fetch_page' }, makePolicy('ask'));
    expect(reason).toBe('The mode "Ask first" allows the tool "fetch_page".');
  });
});

describe('precedence', () => {
  it.each<[RuleText[], string, RuleText]>([
    [['allow path src', 'ask path src', 'deny path src'], 'deny', 'deny path src'],
    [['allow path src/a', 'deny tool write_*'], 'deny', 'deny tool write_*'],
    [['allow tool write_file', 'ask path .'], 'ask', 'ask path .'],
    [['allow path src', 'deny tool bash', 'deny command src'], 'allow', 'allow path src'],
  ])('ranks %j in every mode', (rules, effect, decider) => {
    for (const mode of Mode.options) {
      const found = computeVerdict(edit('/work/app/src/a'), makePolicy(mode, rules));
      expect(found).toMatchObject({ effect, source: 'rule', rules: [decider] });
    }
  });
});

describe('the floor', () => {
  it.each([
    '/etc/passwd',
    '/work/app-old/a',
    '/work/app/../a',
    '/work/docs/a',
    '/work/app/.git/config',
    '/work/app/vendor/.GIT/hooks/pre-commit',
  ])('refuses an edit of %s whatever the rules say', (target) => {
    const found = computeVerdict(edit(target), makePolicy('auto', ['allow tool *', 'allow path /'], [APP, DOCS]));
    expect(found).toMatchObject({
      effect: 'deny',
      source: 'floor',
      reason: expect.stringContaining('Scratch files can go in'),
    });
  });

  it('lets a task without folders edit below its working folder only', () => {
    const policy = makePolicy('edits', [], []);
    expect(computeVerdict(edit('/work/scratch/a'), policy).effect).toBe('allow');
    expect(computeVerdict(edit('/work/a'), policy).source).toBe('floor');
  });

  it.each([
    ['vm', '/tmp/a', [], 'ask allow allow'],
    ['fence', '/tmp/deep/a', ['deny path /tmp/deep'], 'deny deny deny'],
    ['vm', '/tmp/../etc/a', [], 'deny deny deny'],
    ['vm', '/tmpfs/a', [], 'deny deny deny'],
    ['vm', '/home/agent/.gitconfig', ['allow tool write_file', 'allow path /'], 'ask ask allow'],
    ['fence', '/home/agent/a', ['deny tool bash'], 'deny deny deny'],
    ['none', '/room/tmp/a', [], 'ask allow allow'],
    ['none', '/tmp/a', ['allow tool *'], 'deny deny deny'],
    ['none', '/home/agent/a', ['allow tool *'], 'deny deny deny'],
  ])('in %s, judges a scratch file at %s with the rules %j', (isolation, target, rules, effects) => {
    const temporary = isolation === 'none' ? '/room/tmp' : '/tmp';
    const judge = (mode) =>
      computeVerdict(edit(target), {
        ...makePolicy(mode, rules),
        isolation,
        temporary,
        own: ['/home/agent', temporary],
      });
    expect(['ask', 'edits', 'sandbox'].map((mode) => judge(mode).effect).join(' ')).toBe(effects);
  });

  it('leaves reads alone', () => {
    expect(computeVerdict(read('/work/docs/.git/HEAD'), makePolicy('ask', [], [DOCS])).effect).toBe('allow');
  });
});

describe('path rules', () => {
  it.each(['src', './src/', 'src/**', '/home/ada/app/src', '/work/app/src/'])('mean the same written as %s', (src) => {
    const policy = makePolicy('ask', [`allow path ${src}`, `deny path ${src.replace('src', 'src/private')}`]);
    const effect = (path: string) => computeVerdict(edit(`/work/app/${path}`), policy).effect;
    expect(['src/a', 'lib/../src/a', 'src/private-notes'].map(effect)).toEqual(['allow', 'allow', 'allow']);
    expect(['src-old/a', 'SRC/a', 'lib/src/a'].map(effect)).toEqual(['ask', 'ask', 'ask']);
    expect(['src/private', 'src/x/../private/a', 'Src/PRIVATE./a'].map(effect)).toEqual(['deny', 'deny', 'deny']);
  });

  it.each<[RuleText, string, string]>([
    ['deny path caf\u00e9', '/work/app/CAFE\u0301/a', 'deny'],
    ['deny path src', '/work/lib/src/a', 'deny'],
    ['deny path lib/src', '/work/lib/src/a', 'deny'],
    ['deny path lib/src', '/work/app/src/a', 'allow'],
    ['deny path lib', '/work/lib/a', 'deny'],
    ['deny path c:\\users\\ada\\lib\\src', '/work/lib/src/a', 'deny'],
    ['deny path /home/ada', '/work/app/a', 'deny'],
    ['deny path /home/ad', '/work/app/a', 'allow'],
    ['ask path /etc', '/etc/passwd', 'ask'],
    ['deny path etc', '/etc/passwd', 'allow'],
    ['deny path .', '/etc/passwd', 'allow'],
  ])('%s, on a read of %s: %s', (rule, target, effect) => {
    expect(computeVerdict(read(target), makePolicy('ask', [rule], [APP, LIB])).effect).toBe(effect);
  });
});

describe.each([
  ['Geh\u00e4lter', 'Geha\u0308lter'],
  ['Geha\u0308lter', 'Geh\u00e4lter'],
])('a rule typed as %j', (typed, used) => {
  it.each<[RuleText, Subject, string]>([
    [`allow path ${typed}`, edit(`/work/app/${used}/a`), 'allow'],
    [`allow command cat ${typed}`, run(`cat ${used}`), 'allow'],
    [`deny command cat ${typed}`, run(`cat ${used}`), 'deny'],
  ])('matches the other form of the name: %s', (rule, subject, effect) => {
    expect(computeVerdict(subject, makePolicy('ask', [rule]))).toMatchObject({ effect, source: 'rule' });
  });

  it.each([`cat -n ./${used}`, `cat ${used.slice(0, -2)}*`])('suspects %s', (line) => {
    expect(computeVerdict(run(line), makePolicy('auto', [`deny command cat ${typed}`])).effect).toBe('ask');
  });
});

describe('a route or a remote server', () => {
  const route = { ...connect('api.test'), route: { id: 'c', name: 'api' } };
  const remote = mcpCall('find', true);
  const own = `mcp__${remote.server.name}`;

  it.each<[string, Subject]>([
    ['*', route],
    ['r*', route],
    ['route:*', route],
    ['route:api*', route],
    ['*', remote],
    ['mcp__*', remote],
    [`${own}*`, remote],
    [`${own}_*`, remote],
  ])('is not opened by the wildcard %s, which can still restrict it', (pattern, subject) => {
    expect(computeVerdict(subject, makePolicy('auto', [`allow tool ${pattern}`]))).toMatchObject({
      effect: 'ask',
      reason: expect.stringContaining('does not name this'),
    });
    expect(describeWildcardLimit({ effect: 'allow', kind: 'tool', pattern })).toContain('opens no');
    for (const effect of ['ask', 'deny'])
      expect(computeVerdict(subject, makePolicy('auto', [`${effect} tool ${pattern}`]))).toMatchObject({
        effect,
        source: 'rule',
      });
  });

  it.each<[string, Subject]>([
    ['route:api', route],
    [`${own}__*`, remote],
    [`${own}__f*`, remote],
  ])('is opened by %s', (pattern, subject) => {
    expect(computeVerdict(subject, makePolicy('ask', [`allow tool ${pattern}`])).effect).toBe('allow');
    expect(describeWildcardLimit({ effect: 'allow', kind: 'tool', pattern })).toBe(null);
  });
});

describe('host rules', () => {
  it.each<[string, string, number, boolean]>([
    ['example.com', 'EXAMPLE.com.', 22, true],
    ['example.com', 'a.example.com', 443, false],
    ['example.com:443', 'example.com', 80, false],
    ['*.example.com', 'a.b.example.com', 443, true],
    ['*.example.com', 'example.com', 443, false],
    ['*.example.com', 'badexample.com', 443, false],
    ['192.0.2.1', '0xc0000201', 80, true],
    ['192.0.2.1', '::ffff:192.0.2.1', 80, true],
    ['[2001:db8::1]:80', '2001:DB8:0::1', 80, true],
  ])('%s against %s:%i', (pattern, host, port, matches) => {
    const found = computeVerdict(connect(host, port), makePolicy('auto', [`allow host ${pattern}`]));
    expect(found.effect).toBe(matches ? 'allow' : 'ask');
  });

  it('come before the mode for a package source', () => {
    expect(computeVerdict(connect('pkg.test', 443, true), makePolicy('auto', ['deny host pkg.test'])).effect).toBe(
      'deny',
    );
  });

  it.each(['', '*.com', 'a.test/.example.com', 'a@example.com'])('never match the malformed host %j', (host) => {
    expect(computeVerdict(connect(host), makePolicy('auto', ['allow host *.com'])).effect).toBe('deny');
  });
});

describe('the briefing', () => {
  it('states the mode, the floor, the always-ask cases and the rules', () => {
    const text = buildGatePrompt(makePolicy('edits', ['deny command echo "a"'], [APP, DOCS]));
    for (const part of [
      'mode: edits',
      ...ALWAYS_REFUSED,
      ...ALWAYS_ASKS,
      'deny command "echo \\"a\\""',
      '"/work/docs"',
    ]) {
      expect(text).toContain(part);
    }
    expect(text).toMatch(/without a question: [^.]*editing[^.]*\. These wait[^.]*running commands/);
  });
});
