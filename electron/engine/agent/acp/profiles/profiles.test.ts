import { describe, expect, test } from 'vitest';
import { describeCall } from '../describe-call.ts';
import { previewDiff } from '../inspect-effect.ts';
import { ToolCall } from '../messages.ts';
import { claude } from './claude.ts';
import { codex } from './codex.ts';
import { gemini } from './gemini.ts';
import { opencode } from './opencode.ts';

// The calls here have the shapes that the pinned programs send. e2e/agents.slow.ts runs the programs themselves.

const toEffects = (profile, call) => describeCall(profile.normalizeCall(ToolCall.parse({ toolCallId: '1', ...call })));
const toActions = (profile, call) => toEffects(profile, call).map((effect) => [effect.tool, effect.arguments]);
const diff = (path, oldText, newText, kind?) => ({ type: 'diff', path, oldText, newText, _meta: kind && { kind } });

describe('Claude Code', () => {
  test.for([
    [false, '@@ -1,3 +1,3 @@\n-old\n+new\n and\n old\n'],
    [true, '@@ -1,3 +1,3 @@\n-old\n+new\n and\n-old\n+new\n'],
  ])('the preview of an edit with replace_all %s shows every line that changes', ([replaceAll, preview]) => {
    const rawInput = { file_path: '/work/a', old_string: 'old', new_string: 'new', replace_all: replaceAll };
    const [effect] = toEffects(claude, { kind: 'edit', rawInput, content: [diff('/work/a', 'old', 'new')] });
    expect(previewDiff(effect.diff, 'old\nand\nold\n')).toBe(preview);
  });
});

describe('Codex', () => {
  test.for([
    ['ls', 'ls'],
    [`echo "it's" > c.txt`, `echo "it's" > c.txt`],
    [`'echo "a $HOME" '"'b"'!'"' \\\\\necho 2"`, `echo "a $HOME" 'b!' \\\necho 2`],
    [`"$(rm a)"'b'`, `"$(rm a)"'b'`],
    [`'my program'`, `'my program'`],
  ])('the command %j is shown as %j', ([sent, command]) => {
    const call = { kind: 'execute', title: 'List files', rawInput: { command: sent, cwd: '/work' } };
    expect(toActions(codex, call)).toEqual([['bash', { command }]]);
  });

  test('a patch is a deletion, a write and an edit', () => {
    const content = [diff('/a', 'x\n', '', 'delete'), diff('/b', null, 'y\n', 'add'), diff('/c', 'z\n', '', 'update')];
    expect(toActions(codex, { kind: 'edit', title: 'Edit files', content })).toEqual([
      ['delete_file', { path: '/a' }],
      ['write_file', { path: '/b', content: 'y\n' }],
      ['edit_file', { path: '/c', old_text: 'z\n', new_text: '' }],
    ]);
  });
});

describe('Gemini CLI', () => {
  test('a command is taken from the title', () => {
    const content = [{ type: 'content', content: { type: 'text', text: '[current working directory /work] (Why)' } }];
    const call = { kind: 'execute', title: 'ls | wc -l', content, locations: [] };
    expect(toActions(gemini, call)).toEqual([['bash', { command: 'ls | wc -l' }]]);
  });

  test('emptying a file is no deletion', () => {
    const call = { kind: 'edit', title: 'Writing to a', content: [diff('/a', 'x\n', '', 'delete')] };
    expect(toActions(gemini, call)).toEqual([['edit_file', { path: '/a', old_text: 'x\n', new_text: '' }]]);
  });
});

test("opencode's patch names the file that it deletes, and both ends of a move", () => {
  const files = [
    { filePath: '/gone', type: 'delete' },
    { filePath: '/from', type: 'move', movePath: '/to' },
  ];
  const effects = toEffects(opencode, {
    kind: 'edit',
    title: '2 files',
    locations: [{ path: '/gone' }, { path: '/from' }, { path: '/to' }],
    rawInput: { filepath: 'gone, from', files },
    content: [diff('/gone', 'x\n', ''), diff('/to', 'old\n', 'new\n')],
  });
  expect(effects.map(({ tool, path }) => `${tool} ${path}`)).toEqual([
    'delete_file /gone',
    'edit_file /to',
    'agent_tool /from',
  ]);
});

test("opencode's request to read, if it comes before the report with the path, is unclear", () => {
  const call = { kind: 'read', title: 'read', locations: [], rawInput: {} };
  expect(toEffects(opencode, call)).toMatchObject([{ class: 'other', isUnclear: true }]);
});

test("opencode's list of things to do is its plan", () => {
  const todos = [
    { content: 'Read', status: 'completed', priority: 'high' },
    { content: 'Guess', status: 'cancelled', priority: 'low' },
  ];
  expect(opencode.readPlan({ kind: 'other', rawInput: { todos } })).toEqual([{ content: 'Read', status: 'completed' }]);
  expect(opencode.readPlan({ kind: 'other', rawInput: { name: 'a-skill' } })).toBeNull();
});

describe.for([
  ['Claude Code', claude, '.claude/.credentials.json'],
  ['Codex', codex, '.codex/auth.json'],
  ['Gemini CLI', gemini, '.gemini/oauth_creds.json'],
  ['opencode', opencode, '.local/share/opencode/auth.json'],
])('the profile of %s', ([, profile, signIn]) => {
  const place = { programs: '/opt/agent', home: '/home/agent', folders: ['/work/a', '/work/b'] };
  const route = { origin: 'http://127.0.0.1:9', token: 'stand-in', format: 'chat', model: 'tiny', contextSize: 8000 };

  test('names a key and a model only with a route', () => {
    const relayed = JSON.stringify(profile.launch({ ...place, route }));
    for (const part of [route.origin, route.token, route.model]) expect(relayed).toContain(part);
    expect(JSON.stringify(profile.launch({ ...place, route: null }))).not.toMatch(
      /api.?key|base.?url|model_?provider/i,
    );
  });

  test('writes only in the home folder, and its history holds neither those files nor the sign-in', () => {
    const written = Object.keys(profile.launch({ ...place, route }).files ?? {});
    for (const path of [...written, `/home/agent/${signIn}`]) {
      expect(path).toMatch(/^\/home\/agent\//);
      expect(profile.historyPaths.filter((history) => `${path}/`.startsWith(`/home/agent/${history}/`))).toEqual([]);
    }
  });
});
