import { Failure } from '../../../protocol/failure.ts';
import type { permissionMethods } from '../../../protocol/permissions.ts';
import type { Decision } from '../../gate/gate.ts';
import type { Engine } from '../engine.ts';
import { listPermissions, overlaps } from '../permissions.ts';
import type { Handlers } from './handler.ts';

/** Returns only when a change has reached the running sandboxes, and the MCP sessions that it ends are over. */
export async function waitUntilInEffect<T>({ tasks, servers }: Engine, change: T | Promise<T>): Promise<T> {
  try {
    return await change;
  } finally {
    await Promise.all([servers.settled(), ...tasks.all().map(({ egress }) => egress.updateRoutes())]);
  }
}

/** A rule goes by name, so one for everywhere would also open a server that the card did not show. */
export function checkRuleScope({ gate, servers }: Engine, { id, always }: Decision): void {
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

export const permissionHandlers: Handlers<typeof permissionMethods> = {
  'permission/list': ({ task }, engine) => listPermissions(engine, task).map(({ permission }) => permission),
  'permission/revoke': async ({ id }, engine, { caller }) => {
    const entry = listPermissions(engine).find(({ permission }) => permission.id === id);
    if (!entry) throw new Failure('not_found', `There is no permission ${id}. "guesthouse permissions" lists them.`);
    await waitUntilInEffect(engine, entry.revoke(caller));
    const revoked = entry.permission;
    const others = listPermissions(engine, revoked.task ?? undefined).map(({ permission }) => permission);
    return { revoked, remaining: others.filter((other) => overlaps(revoked, other)) };
  },
};
