import { beforeEach, expect, test } from 'vitest';
import { bash, call, getMessageText } from './support/model.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';
import { until } from './support/world.ts';

const suite = openSuite();
let task: string;

const cli = (...args) => suite.world.cli(...args);
const sh = (script) => suite.world.sh(task, script);
const start = (command, more = {}) => call('bash', { command, background: true, ...more });
const jobOf = async (text) => (await cli('jobs', task)).findLast(({ command }) => command.includes(text));
const pathIn = (result) => /in (\/var\/tmp\/\S+) \.\.\.\]/.exec(result)[1];
const lastRequest = () => suite.model.requests.at(-1).messages.map(getMessageText).join('\n');

beforeEach(async () => {
  ({ task } = await cli('new', '--folder', suite.folder('site', { 'index.html': 'Hello' }), ...FENCE, ...MODEL));
});

test('the agent starts a server, reads what is new, and stops it', async () => {
  const results = await suite.turn(
    task,
    'Serve',
    start('until [ -e /tmp/go ]; do sleep 0.1; done; python3 -m http.server 8000'),
    [bash('touch /tmp/go'), call('job_output', { job: 1, wait_for_text: 'Serving HTTP' })],
    [bash('curl -s localhost:8000'), call('job_output', { job: 1, wait: 'output' })],
    [call('job_output', { job: 7 }), call('job_stop', { job: 1 }), bash('curl -s localhost:8000')],
  );
  expect(results).toEqual([
    '[No new output.]\n[Job 1 is running.]',
    '[Exit status 0]',
    expect.stringMatching(/^Serving HTTP .*\n\[Job 1 is running\.\]$/),
    'Hello\n[Exit status 0]',
    expect.stringMatching(/^\S+ .*"GET \/ HTTP\/1.1" 200 -\n\[Job 1 is running\.\]$/),
    expect.stringMatching(/^There is no job 7\.\nJob 1 is running\. Command: until/),
    '[No new output.]\n[Job 1 was stopped. The agent asked for that.]',
    '[Exit status 7]',
  ]);
});

test('a job passes the gate as any command does', async () => {
  await cli('rules', 'add', 'deny', 'command', 'touch', '--task', task);
  expect(await suite.turn(task, 'Denied', start('touch /tmp/never'))).toEqual([expect.stringContaining('denies')]);
  await cli('rules', 'add', 'ask', 'tool', 'bash', '--task', task);
  expect(await suite.begin(task, 'Asked', start('echo asked; exit 3'))).toBe('waiting');
  const [card] = await suite.cards(task);
  expect([card.arguments, await cli('jobs', task)]).toEqual([{ command: 'echo asked; exit 3', background: true }, []]);
  await cli('approve', card.id);
  await suite.settled(task);
  await until(async () => (await jobOf('asked')).status === 3);
});

test('a card that a job raises shows its command, and the refusal is in its output', async () => {
  const command = 'curl -s https://job.test; echo tried';
  await suite.begin(task, 'Fetch', start(command), call('job_output', { job: 1, wait: 'end' }));
  const [card] = await until(async () => {
    const cards = await suite.cards(task, 'network');
    return cards.length > 0 && cards;
  });
  expect(card.arguments).toMatchObject({ host: 'job.test', command });
  await cli('reject', card.id, '--reason', 'Not there');
  await until(async () => (await suite.settled(task)) === 'idle');
  expect(suite.model.resultsAfter('Fetch').join('\n')).toMatch(/job\.test:443 was blocked.*Not there.*Job 1 ended/s);
  expect((await cli('jobs', 'output', task, '1')).output).toMatch(/job\.test:443 was blocked.*Not there/);
});

test('what "&" leaves running is a job: its output and changes come in, and the user stops it', async () => {
  const script = 'until [ -e /tmp/now ]; do sleep 0.1; done; echo late | tee late.txt; sleep 4201';
  const [result] = await suite.turn(task, 'Leave', bash(`(${script}) &`));
  expect(result).toContain('This is job 1.');
  const following = suite.world.start(['jobs', 'output', task, '1', '--follow']);
  await sh('touch /tmp/now; sleep 4202 >/dev/null 2>&1 &');
  await until(() => following.output.stdout === 'late\n');
  const collected = await until(async () => (await suite.world.call('changes/list', { task })).changes[0]);
  expect(collected).toMatchObject({ kind: 'added', name: 'late.txt' });

  expect(await jobOf('4202')).toMatchObject({ number: 2, origin: 'user', state: 'running' });
  expect(await cli('jobs', 'stop', task, '1')).toMatchObject({ state: 'stopped' });
  expect(await following.done).toMatchObject({ status: 0, stderr: 'Job 1 was stopped. The user asked for that.\n' });
  expect(await suite.turn(task, 'Tidy', call('job_stop', { job: 2 }))).toEqual([expect.stringContaining("user's own")]);
  expect(lastRequest()).toContain('[Guesthouse] Job 1 was stopped. The user asked for that.');
  expect(await sh(`ps -eo args | grep '^sleep 42'; kill $(pgrep -xf 'sleep 4202')`)).toBe('sleep 4202\n');
  await until(async () => (await jobOf('4202')).state === 'exited');
  expect(await suite.world.attempt('jobs', 'stop', task, '99')).toMatchObject({
    value: { error: { code: 'not_found' } },
  });
});

test('long output is kept whole in the sandbox, where the oldest is deleted', async () => {
  await sh('mkdir -p /var/tmp/guesthouse-output; cd /var/tmp/guesthouse-output; touch -d yesterday $(seq 25)');
  const results = await suite.turn(
    task,
    'Count',
    [bash('seq 50000'), bash('seq 50')],
    ([long]) => call('read_file', { path: pathIn(long), offset: 25_000, limit: 1 }),
    bash('(until [ -e /tmp/count ]; do sleep 0.1; done; seq 50000) &'),
    [bash('touch /tmp/count'), call('job_output', { job: 1, wait_for_text: '50000' })],
  );
  expect(results[2]).toMatch(/^25000│25000\n\[Lines 25000 to 25000 of 50000/);
  expect(results[5].length).toBeLessThan(31_000);
  const same = [results[0], results[5]].map((result) => `seq 50000 | cmp -s - ${pathIn(result)}`).join(' && ');
  await until(async () => (await sh(`if ${same}; then ls /var/tmp/guesthouse-output | wc -l; fi`)) === '20\n');
});

test('Stop ends an endless flood and the jobs of its turn, and a rewind those that it takes back', async () => {
  await suite.turn(task, 'Earlier', bash('sleep 4203 &'));
  const checkpoint = (await cli('checkpoints', task)).at(-1).number;
  await suite.turn(task, 'Later', bash('sleep 4204 &'));
  suite.model.script('Flood', bash('sleep 4205 &'), bash(`yes '日本語😀'`));
  await cli('send', task, 'Flood', '--detach');
  await suite.output(task, 'left out');
  await cli('stop', task);
  const { output } = (await suite.actions(task)).findLast(({ tool }) => tool === 'bash');
  expect(output).toMatch(
    /^日本語😀\n[^\ufffd]*left out[^\ufffd]* in \/var\/tmp\/[^\ufffd]*\[Stopped before it finished\.\]$/,
  );
  expect(output.length).toBeLessThan(31_000);
  await until(async () => (await jobOf('4205')).reason === 'The turn that started it was stopped.');
  expect((await jobOf('4204')).state).toBe('running');

  await cli('rewind', task, String(checkpoint));
  expect((await jobOf('4204')).reason).toBe('The task was rewound to before it began.');
  expect(await sh(`ps -eo args | grep -E '^(sleep 42|yes)'`)).toBe('sleep 4203\n');
});
