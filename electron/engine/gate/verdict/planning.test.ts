import { expect, test } from 'vitest';
import { Mode } from '../../../protocol/modes.ts';
import { computeApplyVerdicts } from './apply.ts';
import { suggestRules } from './suggested-rules.ts';
import { connect, edit, makePolicy, mcpCall, read, run } from './testing/policy.ts';
import { explainCommand, judgeAction } from './verdict.ts';

const ALLOW_ALL = ['allow tool *', 'allow tool mcp__crm__*', 'allow tool apply', 'allow command ls', 'allow path src'];

test.each(Mode.options)('in the mode %s, planning refuses all but reading, whatever the rules allow', (mode) => {
  const usual = makePolicy(mode, [...ALLOW_ALL, 'deny path private']);
  const planning = { ...usual, planning: true };
  const acts = [
    run('ls'),
    edit('/work/app/src/a'),
    mcpCall('add', true),
    mcpCall('add', false),
    { class: 'browse', tool: 'fetch_page', target: null },
    { class: 'internal', tool: 'job_stop' },
  ];
  for (const subject of acts)
    expect([judgeAction(subject, usual).effect, judgeAction(subject, planning).effect]).toEqual(['allow', 'deny']);
  const reads = [
    read('/work/app/a'),
    read('/work/app/private/a'),
    { class: 'delegate', tool: 'delegate' },
    connect('docs.test'),
  ];
  expect(reads.map((subject) => judgeAction(subject, planning).effect)).toEqual(['allow', 'deny', 'allow', 'ask']);
  expect(explainCommand('ls', planning).reason).toContain('Plan first');
  const path = { folder: 'app', path: 'a', kind: 'added', type: 'file', leadsOut: false, undoable: true };
  expect([usual, planning].map((policy) => computeApplyVerdicts([path], () => 0, policy)[0].effect)).toEqual([
    'allow',
    'ask',
  ]);
});

test.each(['allow', 'deny'])('a rule to %s decides no plan, and no card offers one', (effect) => {
  const plan = { class: 'plan', tool: 'propose_plan' };
  const policy = { ...makePolicy('auto', [`${effect} tool propose_plan`]), planning: true };
  expect([judgeAction(plan, policy).effect, suggestRules(plan, policy)]).toEqual(['ask', []]);
});
