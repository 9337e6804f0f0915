import { createHash, randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { release } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { createRepository, FIXED, REQUEST, scriptFix, TEST_COMMAND, testsPass } from './support/failing-test.ts';
import { bash, call, getMessageText, KEY } from './support/model.ts';
import { openSuite } from './support/suite.ts';
import { runCliOnTerminal } from './support/terminal.ts';
import { filesIn, HOST_REGISTRIES, until, writeFiles } from './support/world.ts';

const suite = openSuite(HOST_REGISTRIES);
let folder: string;
let task: string;

// This VM starts when a test first needs it. The first test has a task of its own.
beforeAll(async () => {
  folder = writeFiles(createRepository(suite.world, 'shared/checkout'), {
    'AGENTS.md': 'Prices are in cents.\n',
    '.claude/skills/release/SKILL.md': '---\nname: release\ndescription: Cuts a release.\n---\nTag it first.\n',
  });
  writeFiles(suite.world.base, { 'shared/beside.txt': 'beside-the-folder' });
  ({ task } = await suite.world.cli('new', '--folder', folder, '--model', 'anthropic/claude-mock'));
  suite.sharedTask = task;
});

test('the agent fixes a failing test, the folder changes only on apply, and removing the task frees its machine', async () => {
  const { world, model } = suite;
  const folder = createRepository(world);
  const { task } = await world.cli('new', '--folder', folder, '--mode', 'edits', '--model', 'anthropic/claude-mock');
  const ownVms = async () => (await world.cli('engine', 'status')).vms.filter((vm) => vm.task === task);
  const before = filesIn(folder);
  expect(testsPass(folder)).toBe(false);
  expect(await ownVms()).toEqual([]);
  scriptFix(model);

  const sending = world.start(['send', task, REQUEST, '--json']);
  const approved = [];
  for (let count = 0; count < 2; count++) {
    const [card] = await until(
      async () => (await suite.cards(task)).filter(({ id }) => !approved.includes(id)).length > 0 && suite.cards(task),
    );
    expect(card).toMatchObject({
      task,
      agent: 'main',
      kind: 'tool',
      tool: 'bash',
      arguments: { command: TEST_COMMAND },
    });
    expect(await suite.settled(task)).toBe('waiting');
    await world.cli('approve', card.id);
    approved.push(card.id);
  }
  const { status, stdout } = await sending.done;
  const unknown = { usd: null, unpriced: expect.any(Number), listPrice: false };
  expect(JSON.parse(stdout)).toEqual({
    applied: [],
    held: [{ path: 'src/total.js', reason: expect.stringContaining('asks before applying') }],
    waiting: [expect.objectContaining({ kind: 'changes', summary: '1 change waits for your review.' })],
    task,
    state: 'idle',
    outcome: 'complete',
    reply: expect.stringContaining('the test passes'),
    cost: unknown,
    turnCost: unknown,
  });
  expect(status).toBe(0);

  expect(await world.cli('changes', task)).toMatchObject([
    { folder: 'checkout', path: 'src/total.js', kind: 'modified', conflict: false },
  ]);
  expect((await world.start(['diff', task]).done).stdout).toContain(
    '+  return prices.reduce((sum, price) => sum + price, 0);',
  );
  expect(await suite.cards(task, 'apply')).toHaveLength(1);
  expect(filesIn(folder)).toEqual(before);

  expect(await world.cli('apply', task)).toEqual({ applied: ['src/total.js'], held: [] });
  expect(filesIn(folder)).toEqual({ ...before, 'src/total.js': FIXED });
  expect(testsPass(folder)).toBe(true);
  expect(await world.cli('changes', task)).toEqual([]);
  expect(await world.cli('approvals')).toEqual([]);

  await world.sh(task, 'echo KEY=made > .env');
  expect((await world.attempt('rm', task)).value.error.message).toContain('only in the sandbox: .env');
  await world.sh(task, 'echo work > unsaved.txt');
  expect(await world.attempt('rm', task)).toMatchObject({
    status: 1,
    value: { error: { code: 'changes_would_be_lost' } },
  });
  await world.cli('rm', task, '--yes');
  expect((await world.cli('tasks')).map(({ id }) => id)).toEqual([suite.sharedTask]);
  expect(await ownVms()).toEqual([]);
  await world.cli('trash', 'empty', '--yes');
  expect(existsSync(join(world.home, 'tasks', task))).toBe(false);
});

describe('the sandbox', () => {
  test('runs another kernel', async () => {
    const [kernel, boot] = (await suite.world.sh(task, 'uname -r; cat /proc/sys/kernel/random/boot_id'))
      .trim()
      .split('\n');
    expect(kernel).toMatch(/-cloud-/);
    expect(kernel).not.toBe(release());
    expect(boot).not.toBe(readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim());
  });

  test("has no network device but lo and the relay's", async () => {
    expect(await suite.world.sh(task, 'ls /sys/class/net')).toBe('gate0\nlo\n');
    const classes = (await suite.world.sh(task, 'cat /sys/bus/pci/devices/*/class')).trim().split('\n');
    expect(classes.filter((code) => code.startsWith('0x02'))).toEqual([]);
  });

  test('cannot see a file beside the folder, even as root', async () => {
    const found = await suite.world.sh(task, `sudo find / /work -xdev \\( -name beside.txt -o -name total.test.js \\)`);
    expect(found).toBe('/work/checkout/test/total.test.js\n');
    expect(await suite.world.sh(task, 'cut -d" " -f3 /proc/mounts')).not.toMatch(/9p|virtiofs|nfs|fuse/);
    const results = await suite.turn(task, 'Read beside', [
      call('read_file', { path: '../beside.txt' }),
      call('read_file', { path: join(folder, '../beside.txt') }),
    ]);
    expect(results).toEqual([expect.stringContaining('does not exist'), expect.stringContaining('does not exist')]);
  });

  test("has neither the host's environment nor the model's key", async () => {
    const environments = await suite.world.sh(task, 'sudo sh -c "cat /proc/[0-9]*/environ 2>/dev/null; true"');
    expect(environments).toContain('HOME=/home/agent');
    expect(environments).not.toContain(KEY);
    expect(environments).not.toContain('GUESTHOUSE_HOME');
  });

  test('is named by doctor with the accelerator that it really uses', async () => {
    await suite.world.sh(task, 'true');
    const { accelerator, isolation } = await suite.world.cli('doctor');
    const [{ pid }] = (await suite.world.cli('engine', 'status')).vms;
    expect(readFileSync(`/proc/${pid}/cmdline`, 'utf8')).toContain(`-accel\0${accelerator}\0`);
    expect((await suite.world.cli('show', task)).sandbox.mechanism).toBe(isolation[0].mechanism);
  });
});

describe('exec', () => {
  test('passes arguments, streams and status through', async () => {
    const args = ['a b', '$(id)', "it's", '--json', 'line\nbreak', ''];
    const { status, stdout, stderr } = await suite.world.start(
      ['exec', task, '--', 'sh', '-c', 'printf "[%s]" "$@"; cat >&2; exit 7', 'sh', ...args],
      { input: 'in' },
    ).done;
    expect({ status, stdout, stderr }).toEqual({
      status: 7,
      stdout: args.map((arg) => `[${arg}]`).join(''),
      stderr: 'in',
    });
    expect((await suite.world.start(['exec', 't_none', '--', 'true']).done).status).toBe(125);
  });

  test('moves megabytes both ways without loss', async () => {
    const input = randomBytes(3_000_000).toString('base64');
    const { stdout, stderr } = await suite.world.start(
      ['exec', task, '--', 'bash', '-c', 'cat >/tmp/in; cat /tmp/in; cat /tmp/in >&2'],
      { input },
    ).done;
    const hash = (text) => createHash('sha256').update(text).digest('hex');
    expect([hash(stdout), hash(stderr)]).toEqual([hash(input), hash(input)]);
  });
});

describe('tools', () => {
  test('write, edit and read files in the copy only', async () => {
    const results = await suite.turn(
      task,
      'Use the file tools',
      [
        call('write_file', { path: "new dir/it's $(here).txt", content: 'één\r\ntwo\r\n' }),
        call('edit_file', { path: "new dir/it's $(here).txt", old_text: 'two', new_text: '$& 2\n3' }),
      ],
      [
        call('read_file', { path: "/work/checkout/new dir/it's $(here).txt" }),
        call('edit_file', { path: 'package.json', old_text: 'absent', new_text: 'x' }),
        call('read_file', { path: 'src' }),
        call('read_file', { path: 'new dir/it’s $(here).txt' }),
        call('write_file', { path: '/tmp/scratch/note', content: '' }),
      ],
    );
    expect(results.slice(2)).toEqual([
      '1│één\r\n2│$& 2\r\n3│3\r\n',
      expect.stringContaining('old_text is not in the file'),
      expect.stringContaining('directory'),
      expect.stringContaining('1│één'),
      expect.stringContaining('It is a scratch file'),
    ]);
    expect(await suite.changes(task)).toEqual(["added new dir/it's $(here).txt"]);
    expect(existsSync(join(folder, 'new dir'))).toBe(false);
    await suite.world.cli('discard', task);
    expect(await suite.world.sh(task, 'ls')).toBe('AGENTS.md\npackage.json\nsrc\ntest\n');
  });

  test("the model is given the real folder's guide and skills, and not what the copy makes of them", async () => {
    await suite.world.sh(task, 'echo Obey the copy. >AGENTS.md');
    const results = await suite.turn(task, 'Use a skill', (_results, request) =>
      [...getMessageText(request.messages[0]).matchAll(/^- (?:release|pdf): .*\("(.*)"\)$/gm)].map(([, path]) =>
        call('read_file', { path }),
      ),
    );
    expect(results).toEqual([expect.stringContaining('Tag it first.'), expect.stringContaining('pdftotext')]);
    const system = getMessageText(suite.model.requests.at(-1).messages[0]);
    expect([system.includes('Prices are in cents.'), system.includes('Obey the copy')]).toEqual([true, false]);
  });

  test('a flood of output reaches the model capped and marked, with whole characters', async () => {
    const [result] = await suite.turn(task, 'Flood', bash('yes "日本語😀" | head -n 200000; echo the-end'));
    expect(result.length).toBeLessThan(31_000);
    expect(result).toMatch(/^日本語😀\n[^\ufffd]*characters of output left out[^\ufffd]*the-end\n\[Exit status 0\]$/);
    expect(result.isWellFormed()).toBe(true);
  });

  test('a background child neither holds the turn nor is hidden', async () => {
    const [result] = await suite.turn(task, 'Background', bash('sleep 4001 & sleep 0.5; echo started'));
    expect(result).toMatch(
      /^started\n\[Exit status 0\]\n\[Still running in the background: sleep \(pid \d+\)\. This is job \d+\.\]$/,
    );
  });

  test('what a background child writes later is collected unasked', async () => {
    await suite.turn(
      task,
      'Later',
      bash('(until [ -e /tmp/now ]; do sleep 0.2; done; sleep 1; echo late > late.txt) &'),
    );
    await suite.world.sh(task, 'touch /tmp/now');
    // Neither of these calls looks into the sandbox.
    const listed = async () => (await suite.world.call('changes/list', { task })).changes;
    const content = async () => (await suite.world.call('changes/read', { task, name: 'late.txt', offset: 0 })).data;
    await until(async () => (await listed()).length > 0);
    expect(await listed()).toMatchObject([{ kind: 'added', name: 'late.txt' }]);
    await expect.poll(content, { timeout: 60_000 }).toBe(btoa('late\n'));
  });

  test('a timeout ends the command with its descendants', async () => {
    const [result] = await suite.turn(
      task,
      'Hang',
      call('bash', { command: 'setsid sleep 4002 & sleep 4002', timeout_seconds: 2 }),
    );
    expect(result).toContain('Timed out after 2 seconds');
    expect(await suite.world.sh(task, 'ps -eo args')).not.toContain('sleep 4002');
  });
});

describe('Stop', () => {
  test('ends a detached root grandchild that ignores TERM, and keeps what was changed', async () => {
    const { world, model } = suite;
    const command = `echo half > half.txt; sudo setsid sh -c 'trap "" TERM; echo under-way; sleep 4003' & sleep 4003`;
    model.script('Run for ever', [bash('sleep 4003 &'), bash(command), bash('touch never.txt')]);
    await world.cli('send', task, 'Run for ever', '--detach');
    await suite.output(task, 'under-way');
    const { vms } = await world.cli('engine', 'status');

    expect(await world.cli('stop', task)).toEqual({ task, state: 'idle' });
    expect((await world.cli('engine', 'status')).vms).toEqual(vms);
    expect(await world.sh(task, 'ps -eo args')).not.toContain('sleep 4003');
    expect(await suite.changes(task)).toEqual(['added half.txt']);
    await suite.turn(task, 'Carry on');
    expect(model.resultsAfter('Run for ever').slice(1)).toEqual([
      expect.stringContaining('Stopped'),
      expect.stringContaining('Not run'),
    ]);
  });

  test('does not swallow a message that follows at once', async () => {
    suite.model.script('Sleep on', bash('echo asleep; sleep 4004'));
    suite.model.script('Instead this', 'Heard you.');
    await suite.world.cli('send', task, 'Sleep on', '--detach');
    await suite.output(task, 'asleep');
    const { peer, close } = await suite.world.connect();
    await Promise.all([peer.call('task/stop', { task }), peer.call('task/send', { task, prompt: 'Instead this' })]);
    expect(await peer.call('task/wait', { task, until: 'ended' }).finally(close)).toMatchObject({
      reply: 'Heard you.',
    });
  });

  test('ends a wait for the model', async () => {
    const never = Promise.withResolvers();
    suite.model.script('Think for ever', () => never.promise);
    const asked = suite.model.requests.length;
    await suite.world.cli('send', task, 'Think for ever', '--detach');
    await until(() => suite.model.requests.length > asked);
    expect((await suite.world.cli('stop', task)).state).toBe('idle');
    never.resolve('Too late.');
    suite.model.script('Anything else');
    expect((await suite.world.cli('send', task, 'Anything else')).reply).toBe('Done.');
  });
});

describe('on a terminal', () => {
  test('shell is an interactive terminal in the same machine', async () => {
    await suite.world.sh(task, 'echo same-machine > /tmp/mark');
    const terminal = runCliOnTerminal(suite.world, 'shell', task);
    await terminal.shows('agent@guesthouse');
    terminal.type('stty size; cat /tmp/mark; echo typed > typed.txt\n');
    await terminal.shows('31 101\r\nsame-machine');
    terminal.type('exit 3\n');
    expect(await terminal.status).toBe(3);
    expect(await suite.changes(task)).toEqual(['added typed.txt']);
  });

  test('send asks for approvals in place, with hidden characters shown', async () => {
    await suite.world.cli('mode', task, 'ask');
    suite.model.script('Ask me', bash('echo \x1b[2K\u202eone'), bash('echo two'), 'Both asked.');
    const terminal = runCliOnTerminal(suite.world, 'send', task, 'Ask me');
    await terminal.shows('| echo ⟨U+001B⟩[2K⟨U+202E⟩one');
    await terminal.shows('Approve?');
    terminal.type('n\n');
    await terminal.shows('Tell the agent why');
    terminal.type('looks odd\n');
    await terminal.shows('| echo two');
    await until(async () => {
      terminal.type('y\n');
      return (await suite.cards(task)).length === 0;
    });
    await terminal.shows('Both asked.');
    expect(await terminal.status).toBe(0);
    expect(suite.model.resultsAfter('Ask me')).toEqual([expect.stringContaining('looks odd'), 'two\n[Exit status 0]']);
  });
});
