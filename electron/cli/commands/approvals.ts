import { type Command, Option } from 'commander';
import { Failure } from '../../protocol/failure.ts';
import { type Action, RuleScope } from '../../protocol/gate.ts';
import type { Params } from '../../protocol/methods.ts';
import { parseQuestion } from '../../protocol/plans-and-questions.ts';
import type { TaskAgent } from '../../protocol/task.ts';
import { call } from '../connection.ts';
import { explainCard, findAgentCaution, formatApprovalCard } from '../format/action.ts';
import { describeApply } from '../format/apply-result.ts';
import { EXIT, print } from '../output.ts';
import { formatRule } from './rules.ts';

async function decideApproval(
  decision: Omit<Params<'approval/decide'>, 'fingerprint'>,
  givenFingerprint?: string,
): Promise<void> {
  // An action's arguments never change, so naming its id is as exact as naming its fingerprint.
  const fingerprint = givenFingerprint ?? (await call('action/read', { id: decision.id })).fingerprint;
  const { action, rules, apply } = await call('approval/decide', { ...decision, fingerprint });
  const verdict = decision.decision === 'approve' ? 'approved' : 'rejected';
  const lines = apply
    ? describeApply(apply, 'Applied')
    : [`${action.id} ${verdict}.`, ...rules.map((rule) => `New rule: ${formatRule(rule)}`)];
  print({ id: action.id, task: action.task, decision: verdict, rules, ...apply }, lines);
  if (apply && apply.held.length > 0) process.exitCode = EXIT.held;
}

function toJsonApproval(action: Action, agent: TaskAgent | null): object {
  const { id, task, agentName, kind, tool, fingerprint, offers, target, server, searchService, preview } = action;
  return {
    ...{ id, task, agent: agentName, kind, tool, arguments: action.arguments, fingerprint },
    ...{ why: explainCard(action, agent), offers, target, server, searchService, preview },
    caution: findAgentCaution(action, agent),
  };
}

export function addApprovalCommands(program: Command): void {
  program
    .command('approvals [task]')
    .description('show what waits for a decision')
    .action(async (task: string | undefined) => {
      const approvals = await call('approval/list', { task });
      const agents = new Map((await call('task/list', {})).map(({ id, agent }) => [id, agent]));
      const getAgent = (action: Action): TaskAgent | null => agents.get(action.task) ?? null;
      print(
        approvals.map((action) => toJsonApproval(action, getAgent(action))),
        approvals.map((action) => formatApprovalCard(action, getAgent(action))).join('\n\n') ||
          'Nothing waits for a decision.',
      );
    });

  program
    .command('approve <id>')
    .description('let an action run')
    .option('--always', 'and save the rule that its card offers')
    .addOption(new Option('--scope <scope>', 'where that rule holds').choices(RuleScope.options).default('project'))
    .option('--fingerprint <sha256>', 'only if it has this fingerprint')
    .action((id: string, options: { always?: boolean; scope: RuleScope; fingerprint?: string }) =>
      decideApproval(
        { id, decision: 'approve', always: options.always ? options.scope : undefined },
        options.fingerprint,
      ),
    );

  program
    .command('answer <id> <text>')
    .description("answer the agent's question")
    .action(async (id: string, reason: string) => {
      const action = await call('action/read', { id });
      if (!parseQuestion(action)) throw new Failure('usage', `${id} is not a question. Approve or reject it.`);
      await decideApproval({ id, decision: 'approve', reason }, action.fingerprint);
    });

  program
    .command('reject <id>')
    .description('refuse an action')
    .option('--reason <text>', 'what to tell the agent')
    .action((id: string, { reason }: { reason?: string }) => decideApproval({ id, decision: 'reject', reason }));
}
