import type { Command } from 'commander';
import { DEFAULT_MODE } from '../../protocol/modes.ts';
import { PERMISSION_KIND_LABELS, type Permission } from '../../protocol/permissions.ts';
import { escapeLine } from '../../protocol/text/hidden-characters.ts';
import { call } from '../connection.ts';
import { print, printTable } from '../output.ts';
import { warnOfAgentRules } from './agent-cautions.ts';

function formatPermission({ effect, kind, target, where }: Permission): string {
  return escapeLine(`${effect} ${PERMISSION_KIND_LABELS[kind]} ${target} (${where})`);
}

export function formatRemainingPermissions(remaining: readonly Permission[]): string[] {
  return remaining.map((other) => `Still in force: ${other.id}  ${formatPermission(other)}`);
}

async function listPermissions(task: string | undefined): Promise<void> {
  printTable(
    await call('permission/list', { task }),
    'Nothing is allowed or refused, beyond what the mode says.',
    ({ id, effect, kind, target, where, origin }) => [id, effect, PERMISSION_KIND_LABELS[kind], target, where, origin],
    ({ note }) => (note ? [escapeLine(note)] : []),
  );
  await warnOfAgentRules(task);
}

async function revokePermission(id: string): Promise<void> {
  const result = await call('permission/revoke', { id });
  const { revoked } = result;
  const mode = revoked.source === 'mode' ? [`The task's mode is now ${DEFAULT_MODE}.`] : [];
  print(result, [`Revoked: ${formatPermission(revoked)}`, ...mode, ...formatRemainingPermissions(result.remaining)]);
}

export function addPermissionCommands(program: Command): void {
  program
    .command('permissions [task]')
    .description('list all that is allowed or refused, by a rule, a click or the mode')
    .action(listPermissions)
    .command('revoke <id>')
    .description('end a permission at once, or take a refusal back')
    .action(revokePermission);
}
