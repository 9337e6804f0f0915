import type { Command } from 'commander';
import { DEFAULT_MODE } from '../protocol/modes.ts';
import { PERMISSION_KINDS, type Permission } from '../protocol/permissions.ts';
import { visibleLine } from '../protocol/visible.ts';
import { call } from './connection.ts';
import { print, table } from './output.ts';

function line({ effect, kind, target, where }: Permission): string {
  return visibleLine(`${effect} ${PERMISSION_KINDS[kind]} ${target} (${where})`);
}

export function remainingLines(remaining: readonly Permission[]): string[] {
  return remaining.map((other) => `Still in force: ${other.id}  ${line(other)}`);
}

async function list(task: string | undefined): Promise<void> {
  const all = await call('permission/list', { task });
  const rows = table(
    all.map(({ id, effect, kind, target, where, origin }) => [
      id,
      effect,
      PERMISSION_KINDS[kind],
      target,
      where,
      origin,
    ]),
    'Nothing is allowed or refused, beyond what the mode says.',
  );
  const notes = all.map(({ note }) => (note ? [`  ${visibleLine(note)}`] : []));
  print(
    all,
    rows.flatMap((row, index) => [row, ...(notes[index] ?? [])]),
  );
}

async function revoke(id: string): Promise<void> {
  const result = await call('permission/revoke', { id });
  const { revoked } = result;
  const mode = revoked.source === 'mode' ? [`The task's mode is now ${DEFAULT_MODE}.`] : [];
  print(result, [`Revoked: ${line(revoked)}`, ...mode, ...remainingLines(result.remaining)]);
}

export function addPermissionCommands(program: Command): void {
  program
    .command('permissions [task]')
    .description('list all that is allowed or refused, by a rule, a click or the mode')
    .action(list)
    .command('revoke <id>')
    .description('end a permission at once, or take a refusal back')
    .action(revoke);
}
