import { Failure } from '../../../protocol/failure.ts';
import type { Action } from '../../../protocol/gate.ts';
import { DEFAULT_MODE } from '../../../protocol/modes.ts';
import { toPublicAction } from '../../gate/actions.ts';
import { type ApprovalDecision, describeClient, type Gate } from '../../gate/gate.ts';
import { explainCommand } from '../../gate/verdict/verdict.ts';
import { GUEST_HOME } from '../../sandbox/sandbox.ts';
import { decideScheduleProposal } from '../../schedules/proposals.ts';
import type { ScheduleServices } from '../../schedules/services.ts';
import { decideApproval } from '../../tasks/operations/decisions.ts';
import type { Engine } from '../engine.ts';
import { listNamedThings, listPermissions, overlaps, waitUntilInEffect } from '../permissions.ts';
import { checkToolExists, describeMissingTool } from '../tool-rules.ts';
import type { Handlers, MethodsOf } from './handler.ts';

export function listApprovals(gate: Gate, task?: string): Action[] {
  return gate.actions
    .listOpen(task)
    .filter(({ state }) => state === 'pending')
    .map(toPublicAction);
}

/** A rule matches an MCP server by name, so a rule for everywhere would also allow a server that the card did not show. */
function checkRuleScope({ gate, servers }: Pick<Engine, 'gate' | 'servers'>, { id, always }: ApprovalDecision): void {
  const { subject } = gate.actions.get(id);
  if (always !== 'everywhere' || subject?.class !== 'server') return;
  const { name } = subject.server;
  if (servers.registry.all().some((each) => each.name === name && each.revision !== subject.revision)) {
    throw new Failure(
      'rule_invalid',
      `Another project has a different MCP server named ${name}, which a rule for everywhere would allow too. Allow it for this project or this task. Nothing was decided.`,
    );
  }
}

export const gateHandlers: Handlers<
  MethodsOf<'action' | 'approval' | 'rule' | 'permission' | 'audit'>,
  keyof ScheduleServices
> = {
  'action/read': ({ id }, { gate }) => toPublicAction(gate.actions.get(id)),
  'approval/list': ({ task }, { gate, tasks }) => listApprovals(gate, task && tasks.get(task).id),
  'approval/decide': async (decision, services, { caller }) => {
    checkRuleScope(services, decision);
    const action = services.gate.actions.get(decision.id);
    const task = services.tasks.get(action.task);
    if (action.kind !== 'schedule') return decideApproval(services, task, decision, caller);
    const decided = await decideScheduleProposal(services, decision, caller.client);
    return { action: toPublicAction(decided), rules: [], apply: null };
  },

  'rule/list': (_params, { gate }) => gate.rules.list(),
  'rule/add': ({ task, ...rule }, services, { caller: { client } }) => {
    checkToolExists(rule);
    const added = services.gate.addRule({ ...rule, task, origin: `Added ${describeClient(client)}` }, client);
    return { ...added, note: added.note ?? describeMissingTool(added, listNamedThings(services)) };
  },
  'rule/explain': ({ command, task, mode }, { gate }) => {
    const known = task
      ? gate.getPolicy(task)
      : { mode: DEFAULT_MODE, rules: gate.rules.listInForce(null), roots: [], cwd: GUEST_HOME };
    const policy = { ...known, mode: mode ?? known.mode };
    return { ...explainCommand(command, policy), mode: policy.mode };
  },

  'permission/list': ({ task }, services) => listPermissions(services, task).map(({ permission }) => permission),
  'permission/revoke': async ({ id }, services, { caller }) => {
    const entry = listPermissions(services).find(({ permission }) => permission.id === id);
    if (!entry) throw new Failure('not_found', `There is no permission ${id}. "guesthouse permissions" lists them.`);
    await waitUntilInEffect(services, entry.revoke(caller));
    const revoked = entry.permission;
    const others = listPermissions(services, revoked.task ?? undefined).map(({ permission }) => permission);
    return { revoked, remaining: others.filter((other) => overlaps(revoked, other)) };
  },

  'audit/list': (filter, { gate }) => gate.audit.list(filter),
  'audit/verify': (_params, { gate }) => gate.audit.verify(),
};
