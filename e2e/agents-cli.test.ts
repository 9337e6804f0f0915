import { beforeEach, expect, test } from 'vitest';
import { AGENT_RULES_CAUTION, describeAgentRequest } from '../electron/protocol/agent-cautions.ts';
import { AGENT_CLAIMS, RELAY_CLAIMS, SUBSCRIPTION_CLAIMS, VENDOR_AGENTS } from '../electron/protocol/agents.ts';
import { addTestAgent, withSteps } from './support/acp-agent.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';
import { until } from './support/world.ts';

const suite = openSuite();
let agentFlags = [];
beforeEach(async () => {
  agentFlags = [...(await addTestAgent(suite.world)), ...FENCE];
});

const run = (...args) => suite.world.start(args).done;

test('agents are listed, added, replaced and removed', async () => {
  const { cli, attempt } = suite.world;
  const added = await cli('agents', 'add', 'Mine', `npx -y 'my agent' --acp`);
  expect(added).toMatchObject({ name: 'mine', kind: 'custom', command: ['npx', '-y', 'my agent', '--acp'] });
  expect((await attempt('agents', 'add', 'mine', 'other')).value.error.code).toBe('name_taken');
  await cli('agents', 'add', 'mine', '--replace', '--', 'other', 'a b', '--json');
  for (const line of ['', 'agent "open', 'KEY=1 agent', 'cd x && agent'])
    expect((await attempt('agents', 'add', 'bad', line)).status, line).toBe(2);

  const agents = await cli('agents');
  expect(agents.map(({ name }) => name).join(' ')).toBe('guesthouse claude codex gemini opencode mine tester');
  expect(agents[3]).toMatchObject({ version: VENDOR_AGENTS.gemini.version, providers: ['google'] });
  expect(agents[5].command).toEqual(['other', 'a b', '--json']);
  expect(await cli('agents', 'rm', 'MINE')).toEqual({ name: 'mine', tasks: 0 });
  expect((await attempt('agents', 'rm', 'mine')).value.error.code).toBe('not_found');
});

test('a flag that the agent cannot honour is refused, and leaves no task behind', async () => {
  for (const [reason, ...flags] of [
    ['--effort is only for', '--effort', 'low'],
    ['Plan first could not hold it', '--plan'],
    ['chooses its own model', '--subscription', ...MODEL],
    ['cannot count or limit', '--subscription', '--max-cost', '1'],
  ]) {
    const { status, value } = await suite.world.attempt('run', 'Go', ...agentFlags, ...flags);
    expect([status, value.error.message]).toEqual([2, expect.stringContaining(reason)]);
  }
  expect(await run('mcp', '--agent', 'tester')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('run --agent'),
  });
  expect(await suite.world.cli('tasks')).toEqual([]);
});

test('what is enforced is said on standard error, and a call that did not ask is never shown as allowed', async () => {
  const { cli, start } = suite.world;
  const lookUp = { title: 'Look it up', kind: 'think' };
  const prompt = withSteps('Go', { run: 'echo a', unasked: true }, { call: lookUp }, { say: 'Done.' });
  const { output, done } = start([
    'run',
    prompt,
    '--folder',
    suite.folder('notes'),
    ...agentFlags,
    ...MODEL,
    '--mode',
    'ask',
  ]);
  await until(() => output.stderr.includes('Waiting for a decision on [tester] agent_tool Look it up'));
  const [{ id, task, why, caution }] = await cli('approvals');
  expect(why).toBe('The agent asked, and the mode leaves this to you.');
  expect(caution).toBe(describeAgentRequest({ name: 'tester' }));
  await cli('approve', id);
  const { status, stdout, stderr } = await done;
  expect([status, stdout]).toEqual([0, 'Done.\n']);
  expect(stderr).toContain(`tester drives this task.\n- ${AGENT_CLAIMS}\n- ${RELAY_CLAIMS}\n`);
  expect(stderr.match(/^> .*/gm)).toEqual(['> Did not ask: [tester] bash echo a', '> [tester] agent_tool Look it up']);

  const [shown, audit, mode, explained] = await Promise.all([
    run('show', task),
    run('audit', task),
    run('mode', task),
    run('rules', 'explain', 'ls', '--task', task),
  ]);
  expect(shown.stdout).toMatch(/^agent tester$.*^Did not ask: \[tester\] bash echo a \(done\)$/ms);
  expect(shown.stdout).not.toContain('effort');
  expect(audit.stdout).toMatch(/reported \(did not ask\) +tester +bash/);
  expect(mode.stdout).toContain('can also act in the sandbox unasked');
  expect(explained.stderr).toContain(AGENT_RULES_CAUTION);
  expect((await cli('show', task)).actions[0]).toMatchObject({
    verdict: { source: 'unasked', effect: null },
    decidedBy: null,
  });
  expect((await suite.world.attempt('model', task, 'compatible/other', '--effort', 'low')).status).toBe(2);
  expect(await cli('model', task)).toMatchObject({ model: 'compatible/mock', effort: null });
});

test('with a subscription, the way to sign in is named, and no limit is promised or accepted', async () => {
  const { cli, attempt } = suite.world;
  const prompt = withSteps('Go', { fail: 'Authentication required', code: -32000 });
  const { status, stdout, stderr } = await run('--json', 'run', prompt, ...agentFlags, '--subscription');
  const { task, error } = JSON.parse(stdout);
  expect([status, error.code]).toEqual([1, 'agent_sign_in_needed']);
  expect(stderr).toContain(SUBSCRIPTION_CLAIMS);
  expect(stderr).toContain(`  guesthouse agents sign-in ${task}\n  guesthouse send ${task} "Go on"\n`);

  expect((await attempt('limits', task, '--max-steps', '5')).status).toBe(2);
  expect(await cli('usage', task)).toMatchObject({ counted: false, limits: { steps: null, tokens: null, cost: null } });
});
