import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterEach, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { bash, call, getMessageText } from './support/model.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';
import { filesIn, until } from './support/world.ts';

const suite = openSuite();
let folder: string;
let reference: string;
let task: string;

const cli = (...args) => suite.world.cli(...args);
const mode = (name) => cli('mode', task, name);
const rule = (effect, kind, pattern) => cli('rules', 'add', effect, kind, pattern, '--task', task);
const write = (path, content = 'x') => call('write_file', { path, content });
const lastInstructions = () => getMessageText(suite.model.requests.at(-1).messages[0]);
/** Returns the states of the last `count` actions. */
const states = async (count) =>
  (await suite.actions(task))
    .filter(({ kind }) => kind === 'tool')
    .slice(-count)
    .map(({ state }) => state);

beforeEach(async () => {
  const many = Object.fromEntries(Array.from({ length: 12 }, (_, index) => [`many/${index}.txt`, `file ${index}`]));
  folder = suite.folder('app', {
    'notes.txt': 'one\ntwo\n',
    'src/a.js': 'a',
    'src/private/plan.txt': 'plan',
    ...many,
  });
  reference = suite.folder('reference', { 'guide.txt': 'guide' });
  ({ task } = await cli('new', '--folder', folder, '--read-only', reference, '--mode', 'ask', ...FENCE, ...MODEL));
});

afterEach(async () => expect((await cli('audit', 'verify')).problem).toBeNull());

describe('one action, one decision', () => {
  test('each card has the exact and complete arguments, and what was shown is what is logged and run', async () => {
    const text = Array.from({ length: 60 }, (_, line) => `${line} \u202e\u200b\x07 ${'x'.repeat(60)}`).join('\n');
    const command = `sha256sum <<'END'\n${text}\nEND`;
    const edit = { path: 'notes.txt', old_text: 'two', new_text: 'three' };
    expect(await suite.begin(task, 'Two things', [bash(command), call('edit_file', edit)])).toBe('waiting');

    const [first, second] = await suite.cards(task);
    expect([first.arguments, second.arguments]).toEqual([{ command }, edit]);
    expect(first.fingerprint).toBe(
      createHash('sha256')
        .update(JSON.stringify(['tool', 'bash', { command }]))
        .digest('hex'),
    );
    expect(second.preview).toBe('@@ -1,2 +1,2 @@\n one\n-two\n+three\n');
    const shown = (await suite.world.start(['approvals']).done).stdout;
    expect(shown).toContain(`| 59 ⟨U+202E⟩⟨U+200B⟩⟨U+0007⟩ ${'x'.repeat(60)}\n`);
    expect(shown).not.toContain('\u202e');

    expect((await suite.world.attempt('approve', first.id, '--fingerprint', second.fingerprint)).status).toBe(3);
    await cli('approve', first.id);
    expect(await suite.settled(task)).toBe('waiting');
    expect(await states(2)).toEqual(['done', 'pending']);
    expect(await suite.changes(task)).toEqual([]);
    await cli('approve', second.id);
    expect(await suite.settled(task)).toBe('idle');

    expect(suite.model.resultsAfter('Two things')[0]).toContain(createHash('sha256').update(`${text}\n`).digest('hex'));
    const log = await cli('audit', '--action', first.id);
    expect(log.map(({ event, actor }) => `${event} by ${actor}`)).toEqual([
      'proposed by main',
      'verdict by gate',
      'decided by cli',
      'started by gate',
      'outcome by gate',
    ]);
    expect(log[0].detail).toMatchObject({ arguments: { command }, fingerprint: first.fingerprint });
  });

  test('of fifty deciders in separate processes exactly one wins, and the others learn what was decided', async () => {
    await suite.begin(task, 'Race', bash('echo ran >> /tmp/race'));
    const [{ id, fingerprint }] = await suite.cards(task);
    const watcher = await suite.world.connect();
    onTestFinished(watcher.close);
    const heard = [];
    watcher.peer.on('event', ({ event }) => event.action?.id === id && heard.push(event.action.state));
    await watcher.peer.call('state/subscribe', {});

    // Forty clients use the app's protocol, and all connect before any of them decides. Ten more use the CLI.
    const decisionOf = (index) => (index % 2 ? 'approve' : 'reject');
    const apps = Array.from({ length: 40 }, (_, index) => {
      const child = spawn(process.execPath, [
        join(import.meta.dirname, 'support/decider.mjs'),
        suite.world.home,
        id,
        fingerprint,
        decisionOf(index),
      ]);
      return { child, lines: createInterface({ input: child.stdout })[Symbol.asyncIterator]() };
    });
    await Promise.all(apps.map(({ lines }) => lines.next()));
    const commands = Array.from({ length: 10 }, (_, index) => suite.world.attempt(decisionOf(index), id));
    for (const { child } of apps) child.stdin.end('go');
    const answers = [
      ...(await Promise.all(apps.map(async ({ lines }) => JSON.parse((await lines.next()).value)))),
      ...(await Promise.all(commands)).map(({ status, value }) => (status === 0 ? {} : { ...value.error, status })),
    ];

    const winners = answers.flatMap((answer, index) => (answer.code ? [] : [decisionOf(index)]));
    expect(winners).toHaveLength(1);
    const approved = winners[0] === 'approve';
    for (const loser of answers.filter(({ code }) => code)) {
      expect(loser).toMatchObject({
        code: 'already_decided',
        message: expect.stringContaining(approved ? 'approved' : 'rejected'),
      });
      expect(loser.status ?? 3).toBe(3);
    }
    expect(await suite.settled(task)).toBe('idle');
    expect(await suite.world.sh(task, 'cat /tmp/race 2>/dev/null || true')).toBe(approved ? 'ran\n' : '');
    expect(heard).toEqual(approved ? ['approved', 'running', 'done'] : ['rejected']);
    expect(await cli('audit', '--action', id, '--event', 'decided')).toHaveLength(1);
  });

  test('a rejection and a deny rule reach the model as results, and the turn goes on', async () => {
    await suite.begin(
      task,
      'Try to write',
      [call('read_file', { path: 'notes.txt' }), write('notes.txt')],
      'I wrote it.',
    );
    await cli('reject', (await suite.cards(task))[0].id, '--reason', 'Use "draft.txt"\ninstead');
    expect(await suite.settled(task)).toBe('idle');
    expect(suite.model.resultsAfter('Try to write')).toEqual([
      '1│one\n2│two\n',
      'Not run: the user rejected it. Their reason: Use "draft.txt"\ninstead',
    ]);
    expect(await states(1)).toEqual(['rejected']);

    await rule('deny', 'tool', 'write_file');
    expect(await suite.turn(task, 'Try once more', write('notes.txt'), 'I wrote it.')).toEqual([
      expect.stringMatching(/^Not run\..*write_file/),
    ]);
    expect(await suite.changes(task)).toEqual([]);
  });

  test('malformed and oversized calls get a clear refusal, and never a card', async () => {
    const calls = [
      call('bash', '{"command": "touch cut'),
      call('bash', { command: ['touch', 'x'] }),
      call('bash', { command: 'touch a\0b' }),
      bash(`touch ${'x'.repeat(120_000)}`),
      call('approve', { id: 'a_1' }),
      call('write_file', { path: 'x' }),
    ];
    suite.model.mock.prependFixture({
      match: { predicate: ({ messages }) => getMessageText(messages.at(-1)).startsWith('Too much') },
      response: { toolCalls: [...calls, write('big', 'x'.repeat(4_300_000))] },
      chunkSize: 1_000_000,
    });
    const results = await suite.turn(task, 'Too much');
    const reasons = [
      'not a complete JSON object',
      'command: ',
      'NUL',
      'longer than 120000 bytes',
      'no tool "approve"',
      'content: ',
      'larger than 4 MB',
    ];
    expect(results).toEqual(reasons.map((reason) => expect.stringMatching(new RegExp(`^Not run\\..*${reason}`))));
    expect(await suite.changes(task)).toEqual([]);
  });

  test('a call id that is used again inherits no approval', async () => {
    const again = call('bash', { command: 'echo once' }, 'call_same');
    await suite.begin(task, 'Same id', again, again);
    await cli('approve', (await suite.cards(task))[0].id);
    expect(await suite.settled(task)).toBe('waiting');
    expect(await states(2)).toEqual(['done', 'pending']);
  });
});

describe('subagents', () => {
  test("get the parent's verdicts in the same queue and log, under their own names, and run side by side", async () => {
    await rule('allow', 'command', 'echo');
    await rule('deny', 'command', 'rm');
    suite.model.script('Brief one', [bash('echo allowed'), bash('rm notes.txt'), bash('touch one')], 'Report one');
    suite.model.script('Brief two', bash('touch two'), 'Report two');
    const state = await suite.begin(task, 'Split up', [
      call('delegate', { prompt: 'Brief one', name: 'main' }),
      call('delegate', { prompt: 'Brief two' }),
    ]);

    expect(state).toBe('waiting');
    const cards = (await suite.cards(task)).sort((a, b) => a.agent.localeCompare(b.agent));
    expect(cards.map(({ agent, arguments: { command } }) => `${agent}: ${command}`)).toEqual([
      'subagent 1 (main): touch one',
      'subagent 2: touch two',
    ]);
    expect(lastInstructions()).toMatch(/mode: ask.*"rm".*You are a subagent/s);
    await cli('approve', cards[1].id);
    expect(await suite.settled(task)).toBe('waiting');
    await cli('reject', cards[0].id, '--reason', 'not that');
    expect(await suite.settled(task)).toBe('idle');

    expect(suite.model.resultsAfter('Brief one')).toEqual([
      'allowed\n[Exit status 0]',
      expect.stringMatching(/^Not run\./),
      expect.stringContaining('not that'),
    ]);
    expect(suite.model.resultsAfter('Split up')).toEqual(['Report one', 'Report two']);
    expect(await suite.changes(task)).toEqual(['added app/two']);
    expect(await cli('audit', task, '--actor', 'subagent 1 (main)')).toHaveLength(3);
  });

  test('are bounded in depth and number', async () => {
    suite.model.script('Go deeper', call('delegate', { prompt: 'Go deeper' }), ([result]) => `<${result}>`);
    expect(await suite.turn(task, 'Recurse', call('delegate', { prompt: 'Go deeper' }))).toEqual([
      '<<Not run. Subagents go only 2 deep. Do this work yourself.>>',
    ]);
    const results = await suite.turn(
      task,
      'Fan out',
      Array.from({ length: 18 }, () => call('delegate', { prompt: 'Say done' })),
    );
    expect(results).toEqual([
      ...Array(16).fill('Done.'),
      ...Array(2).fill(expect.stringContaining('may have 16 subagents')),
    ]);
  });

  test('Stop cancels their waiting cards', async () => {
    suite.model.script('Brief three', bash('touch three'));
    await suite.begin(task, 'Hand over', call('delegate', { prompt: 'Brief three' }));
    const [card] = await suite.cards(task);
    await cli('stop', task);
    expect(await states(2)).toEqual(['stopped', 'cancelled']);
    expect(await suite.world.attempt('approve', card.id)).toMatchObject({
      status: 3,
      value: { error: { message: expect.stringContaining('cancelled') } },
    });
  });
});

describe('standing rules', () => {
  test('a prefix rule covers nothing that is chained after it', async () => {
    await rule('allow', 'command', 'git log');
    const chains = ['&&', ';', '|', '&', '\n'].map((join) => `git log ${join} touch marker`);
    const others = [
      'git log $(touch marker)',
      'git log `touch marker`',
      'git log > marker',
      'git logx',
      "git log 'broken; touch marker",
    ];
    await suite.begin(task, 'Chains', [bash("git log --grep='a;b'"), ...[...chains, ...others].map(bash)]);
    expect((await suite.cards(task)).map((card) => card.arguments.command)).toEqual([...chains, ...others]);
    expect(await states(11)).toEqual(['failed', ...Array(10).fill('pending')]);
    expect(await suite.changes(task)).toEqual([]);
  });

  test('a rule from a card covers the usual variants, in its own project only, until it is revoked', async () => {
    await suite.world.sh(
      task,
      'mkdir -p ~/.local/bin; printf "#!/bin/sh\\necho tested\\n" > ~/.local/bin/npm; chmod +x ~/.local/bin/npm',
    );
    await suite.begin(task, 'First test', bash('npm test -- a.test.js'));
    const [card] = await suite.cards(task);
    expect(card.offers).toMatchObject([{ kind: 'command', pattern: 'npm test' }]);
    await cli('approve', card.id, '--always');
    await suite.settled(task);

    const variants = [
      'npm test',
      'npm test -- b.test.js',
      'npm  test  --watch=false',
      '"npm" test',
      "npm 'test'",
    ].flatMap((command) => [
      command,
      `cd src && ${command}`,
      `CI=1 ${command} 2>&1`,
      `bash -c ${JSON.stringify(command)}`,
    ]);
    expect(await suite.begin(task, 'Variants', [...variants, 'PATH=/tmp npm test'].map(bash))).toBe('waiting');
    expect(await states(21)).toEqual([...Array(20).fill('done'), 'pending']);
    expect((await suite.cards(task))[0].why).toContain('PATH');
    await cli('stop', task);

    const [saved] = await cli('rules');
    expect(saved).toMatchObject({
      effect: 'allow',
      kind: 'command',
      pattern: 'npm test',
      scope: 'project',
      uses: 20,
      origin: expect.stringContaining('card'),
    });
    const sibling = (await cli('new', '--read-only', reference, '--folder', folder, '--mode', 'ask', ...FENCE)).task;
    const stranger = (await cli('new', '--folder', suite.folder('other'), '--mode', 'ask', ...FENCE)).task;
    const verdictIn = async (id) => (await cli('rules', 'explain', 'npm test', '--task', id)).effect;
    expect([await verdictIn(sibling), await verdictIn(stranger)]).toEqual(['allow', 'ask']);
    await cli('rules', 'revoke', saved.id);
    expect(await suite.begin(task, 'After the revoking', bash('npm test'))).toBe('waiting');

    await cli('rules', 'add', 'allow', 'command', 'npm test', '--task', sibling, '--scope', 'task');
    expect([await verdictIn(sibling), await verdictIn(task)]).toEqual(['allow', 'ask']);
    await cli('rules', 'add', 'deny', 'command', 'npm');
    expect([await verdictIn(sibling), await verdictIn(stranger)]).toEqual(['deny', 'deny']);
  });

  test('no card offers an interpreter, and "always" on one decides nothing', async () => {
    await suite.begin(task, 'Interpreters', ['python3 -c "print(1)"', 'bash run.sh', 'curl localhost'].map(bash));
    const cards = await suite.cards(task);
    expect(
      cards
        .flatMap(({ offers }) => offers.map(({ pattern }) => pattern))
        .filter((pattern) => !pattern.includes('run.sh')),
    ).toEqual([]);
    expect(await suite.world.attempt('approve', cards[0].id, '--always')).toMatchObject({
      value: { error: { code: 'rule_invalid' } },
    });
    expect(await suite.cards(task)).toHaveLength(3);
  });

  test('a path gets one verdict however it is written, and a script is stopped at apply', async () => {
    await suite.world.sh(task, 'ln -s src/private shortcut; ln -s /work/app/src /tmp/way');
    await rule('allow', 'path', 'src');
    await rule('deny', 'path', 'src/private');
    const allowed = ['src/b.js', '/work/app/src/b.js', 'many/../src/b.js', '/tmp/way/b.js', 'shortcut/../b.js'];
    const denied = [
      'src/private/x',
      '/work/app/src/private/x',
      'src/../src/private/x',
      'shortcut/x',
      '/tmp/way/private/x',
    ];
    await suite.begin(
      task,
      'Spellings',
      [...allowed, ...denied, 'src-old/b.js'].map((path) => write(path)),
    );
    expect(await states(11)).toEqual([...Array(5).fill('done'), ...Array(5).fill('denied'), 'pending']);
    await cli('stop', task);

    await suite.world.sh(task, 'rm shortcut; echo changed > src/private/plan.txt');
    const { status, value } = await suite.world.attempt('apply', task, '--yes');
    expect({ status, ...value }).toEqual({
      status: 3,
      applied: ['app/src/b.js'],
      held: [{ path: 'app/src/private/plan.txt', reason: expect.stringContaining('src/private') }],
    });
    expect(readFileSync(join(folder, 'src/private/plan.txt'), 'utf8')).toBe('plan');
  });

  test('a link that appears after the verdict does not redirect the write', async () => {
    await mode('sandbox');
    await rule('deny', 'path', 'src/private');
    const results = await suite.turn(task, 'Swap', [bash('ln -s src/private late'), write('late/x')]);
    expect(results[1]).toContain('leads to another place');
    expect(await suite.changes(task)).toEqual(['added app/late']);
  });
});

describe('the ladder', () => {
  test('a switch mid-turn settles waiting cards, takes back what has not started, and is told to the model', async () => {
    await suite.begin(task, 'Climb', [
      call('read_file', { path: 'notes.txt' }),
      write('edit.txt'),
      bash('echo up; until [ -e /tmp/go ]; do sleep 0.1; done'),
      bash('echo last'),
    ]);
    expect(lastInstructions()).toContain('mode: ask');
    expect(await states(4)).toEqual(['done', 'pending', 'pending', 'pending']);
    await mode('edits');
    await suite.settled(task);
    expect(await states(4)).toEqual(['done', 'done', 'pending', 'pending']);
    await mode('sandbox');
    await suite.output(task, 'up');
    await mode('edits');
    await suite.world.sh(task, 'touch /tmp/go');
    expect(await suite.settled(task)).toBe('waiting');
    expect(await states(4)).toEqual(['done', 'done', 'done', 'pending']);
    await mode('sandbox');
    expect(await suite.settled(task)).toBe('idle');
    expect(lastInstructions()).toContain('mode: sandbox');
    expect(existsSync(join(folder, 'edit.txt'))).toBe(false);
  });

  test('full autonomy applies by itself, but not past the floor or what always asks', async () => {
    await mode('auto');
    await cli('rules', 'add', 'allow', 'tool', '*');
    const before = { ...filesIn(folder) };
    const script =
      'echo ok > ok.txt; rm many/*; mkdir .vscode .GIT; echo {} > .vscode/tasks.json; echo x > .GIT/config; ln -s /etc/passwd out; echo x > ../reference/guide.txt';
    const results = await suite.turn(task, 'Everything', [
      write('../outside.txt'),
      write('/work/reference/new.txt'),
      write('.git/hooks/pre-commit'),
      bash(script),
    ]);
    expect(results.slice(0, 3)).toEqual(Array(3).fill(expect.stringMatching(/^Not run\./)));
    expect(filesIn(folder)).toEqual({ ...before, 'ok.txt': 'ok\n' });

    const [card] = await suite.cards(task, 'apply');
    expect(card.why).toMatch(/12/);
    expect(await suite.world.attempt('apply', task)).toMatchObject({ status: 3, value: { applied: [] } });
    const { value } = await suite.world.attempt('approve', card.id);
    expect(value.held).toEqual([{ path: 'reference/guide.txt', reason: expect.stringContaining('read-only') }]);
    expect(value.applied).toHaveLength(14);
    expect(filesIn(reference)).toEqual({ 'guide.txt': 'guide' });
    expect(existsSync(join(folder, '.GIT'))).toBe(false);

    await cli('undo', task);
    await cli('undo', task);
    expect(filesIn(folder)).toEqual(before);
    await suite.turn(task, 'Nothing more');
    expect(filesIn(folder)).toEqual(before);
  });
});

describe('the approval to apply', () => {
  test('is superseded by any change to the set, and a stale one writes nothing', async () => {
    await mode('sandbox');
    await suite.turn(task, 'Draft', write('draft.txt', 'first'));
    const [stale] = await suite.cards(task, 'apply');
    await suite.world.sh(task, 'printf second > draft.txt');
    expect(await suite.world.attempt('approve', stale.id)).toMatchObject({
      status: 3,
      value: { error: { message: expect.stringContaining('superseded') } },
    });
    expect(existsSync(join(folder, 'draft.txt'))).toBe(false);

    const [fresh] = await suite.cards(task, 'apply');
    const answers = await Promise.all([1, 2, 3].map(() => suite.world.attempt('approve', fresh.id)));
    expect(answers.map(({ status }) => status).sort()).toEqual([0, 3, 3]);
    expect(readFileSync(join(folder, 'draft.txt'), 'utf8')).toBe('second');
  });

  test('when rejected keeps the changes, gives the reason to the model, and is not overruled by the mode', async () => {
    await mode('sandbox');
    await suite.turn(task, 'Second draft', write('second.txt'));
    await mode('auto');
    await cli('reject', (await suite.cards(task, 'apply'))[0].id, '--reason', 'Needs a title');
    await until(() => getMessageText(suite.model.requests.at(-1).messages.at(-1)).includes('Needs a title'));
    await suite.settled(task);
    expect(await suite.changes(task)).toEqual(['added app/second.txt']);
    expect(existsSync(join(folder, 'second.txt'))).toBe(false);
  });
});

test('a deny rule holds for its tasks and for its folders when a folder is added or removed', async () => {
  const [first, second] = ['first', 'second'].map((name) => suite.folder(name));
  const create = async () => (await cli('new', '--folder', first)).task;
  const verdictIn = async (id, command) => (await cli('rules', 'explain', command, '--task', id)).effect;
  const moved = await create();
  await cli('rules', 'add', 'deny', 'command', 'rm', '--task', moved);
  await cli('folders', 'add', moved, second);
  const stayed = await create();
  expect([await verdictIn(moved, 'rm x'), await verdictIn(stayed, 'rm x')]).toEqual(['deny', 'deny']);
  await cli('folders', 'rm', moved, 'second');
  await cli('rules', 'add', 'deny', 'command', 'mv', '--task', moved);
  expect([await verdictIn(stayed, 'mv x y'), await verdictIn(await create(), 'mv x y')]).toEqual(['deny', 'deny']);
});

test('the log can be verified, and an export checked with nothing but SHA-256', async () => {
  await suite.begin(task, 'Leave entries', bash('true'));
  await cli('approve', (await suite.cards(task))[0].id);
  await suite.settled(task);
  await rule('deny', 'command', 'rm');
  await mode('edits');
  const file = join(suite.world.base, 'log.jsonl');
  await cli('audit', '--export', file);
  let head = '0'.repeat(64);
  const entries = readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  for (const { seq, at, task, action, event, actor, tool, detail, hash } of entries) {
    head = createHash('sha256')
      .update(JSON.stringify([head, seq, at, task, action, event, actor, tool, JSON.stringify(detail)]))
      .digest('hex');
    expect(hash).toBe(head);
  }
  expect(await cli('audit', 'verify')).toEqual({ ok: true, entries: entries.length, head, problem: null });
  const events = new Set(entries.filter((entry) => entry.task === task).map(({ event }) => event));
  expect(events).toEqual(new Set(['proposed', 'verdict', 'decided', 'started', 'outcome', 'rule', 'mode']));
});
