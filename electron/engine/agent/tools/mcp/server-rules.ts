import type { Rule } from '../../../../protocol/gate.ts';
import type { Gate } from '../../../gate/gate.ts';
import { toServerToolPrefix } from '../../../gate/verdict/tool-names.ts';
import type { Database } from '../../../store/database.ts';
import { getTask } from '../../../store/tables/tasks.ts';
import type { StoredMcpServer } from './stored-servers.ts';

// A server's allow rules are revoked with it, so that another server with the same name does not inherit them.

/** Revokes those allow rules for a server's name that `within` accepts, and returns their patterns. */
export function revokeRulesForName(gate: Gate, name: string, within: (rule: Rule) => boolean, actor: string): string[] {
  const isAbout = (pattern: string): boolean =>
    pattern.startsWith(toServerToolPrefix(name)) || [`mcp__${name}*`, `mcp__${name}_*`].includes(pattern);
  const rules = gate.rules
    .list()
    .filter((rule) => rule.effect === 'allow' && rule.kind === 'tool' && isAbout(rule.pattern) && within(rule));
  for (const { id } of rules) gate.rules.revoke(id, actor);
  return rules.map(({ pattern }) => pattern);
}

/** Revokes the allow rules that could apply to a server, and returns their patterns. */
export function revokeRulesOfServer(
  db: Database,
  gate: Gate,
  { name, project }: StoredMcpServer,
  actor: string,
): string[] {
  const overlaps = (rule: Rule): boolean =>
    project === null ||
    rule.project === null ||
    (rule.task ? getTask(db, rule.task).project : rule.project) === project;
  return revokeRulesForName(gate, name, overlaps, actor);
}
