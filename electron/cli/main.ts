#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { Failure, type FailureCode, getErrorMessage } from '../protocol/failure.ts';
import { addAgentCommands } from './commands/agents.ts';
import { addApprovalCommands } from './commands/approvals.ts';
import { addAuditCommands } from './commands/audit.ts';
import { addAutostartCommand } from './commands/autostart.ts';
import { addChangeCommands } from './commands/changes.ts';
import { addContainerCommands } from './commands/containers.ts';
import { addDatabaseCommands } from './commands/database.ts';
import { addEngineCommands } from './commands/engine.ts';
import { addProcessCommands } from './commands/exec.ts';
import { addFolderCommands } from './commands/folders.ts';
import { addHistoryCommands } from './commands/history.ts';
import { addInboxCommands } from './commands/inbox.ts';
import { addIsolationCommands } from './commands/isolation.ts';
import { addMaintenanceCommands } from './commands/maintenance.ts';
import { addMcpCommands } from './commands/mcp/mcp.ts';
import { addMemoryCommands } from './commands/memory.ts';
import { addLocalCommands } from './commands/models/local.ts';
import { addModelCommands } from './commands/models/models.ts';
import { addNetworkCommands } from './commands/network.ts';
import { addOrganiseCommands } from './commands/organise.ts';
import { addPermissionCommands } from './commands/permissions.ts';
import { addPlanCommands } from './commands/plan.ts';
import { addPrepareCommands } from './commands/prepare.ts';
import { addRuleCommands } from './commands/rules.ts';
import { addScheduleCommands } from './commands/schedules.ts';
import { addSettingsCommands } from './commands/settings.ts';
import { addSetupCommand } from './commands/setup.ts';
import { addSlashCommands } from './commands/slash-commands.ts';
import { addTaskFileCommands } from './commands/task-files.ts';
import { addTaskCommands } from './commands/tasks.ts';
import { addTrafficCommand } from './commands/traffic.ts';
import { addTrashCommands } from './commands/trash.ts';
import { addWebSearchCommands } from './commands/web-search.ts';
import { disconnect } from './connection.ts';
import { formatProblem, toJsonError } from './format/problem.ts';
import { EXIT, print, printNote, wantsJson } from './output.ts';

const EXIT_STATUS_BY_CODE: Partial<Record<FailureCode, number>> = {
  usage: EXIT.usage,
  rule_invalid: EXIT.usage,
  already_decided: EXIT.held,
  fingerprint_mismatch: EXIT.held,
};

function toFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  if (!(error instanceof CommanderError)) return new Failure('internal', getErrorMessage(error));
  const message =
    error.code === 'commander.help' ? 'Name a command' : error.message.replace(/^error: /, '').replace(/\.$/, '');
  return new Failure('usage', `${message}. See "guesthouse --help".`);
}

const program = new Command('guesthouse')
  .description(manifest.description)
  .version(manifest.version)
  .option('--json', 'print one JSON value on standard output, and nothing else there')
  .configureOutput({
    outputError: () => {},
    writeOut: (text) => (wantsJson ? print({ text }, '') : void process.stdout.write(text)),
  })
  .exitOverride();
for (const add of [
  addTaskCommands,
  addScheduleCommands,
  addInboxCommands,
  addMaintenanceCommands,
  addPrepareCommands,
  addOrganiseCommands,
  addMemoryCommands,
  addSlashCommands,
  addSettingsCommands,
  addAgentCommands,
  addModelCommands,
  addLocalCommands,
  addProcessCommands,
  addTrafficCommand,
  addApprovalCommands,
  addPlanCommands,
  addRuleCommands,
  addAuditCommands,
  addPermissionCommands,
  addChangeCommands,
  addHistoryCommands,
  addTrashCommands,
  addFolderCommands,
  addTaskFileCommands,
  addNetworkCommands,
  addWebSearchCommands,
  addMcpCommands,
  addIsolationCommands,
  addContainerCommands,
  addEngineCommands,
  addAutostartCommand,
  addDatabaseCommands,
  addSetupCommand,
])
  add(program);

let passesStatusThrough = false;
program.hook('preAction', (_program, command) => {
  passesStatusThrough = ['exec', 'shell'].includes(command.name());
});
// The command ends quietly when its reader has gone, as with "| head".
process.stdout.on('error', () => process.exit());
// Standard error may go to a file on a full disk, and that must not end the command that would free space.
process.stderr.on('error', () => {});

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError && error.exitCode === 0)) {
    const failure = toFailure(error);
    const { code, message } = failure;
    if (wantsJson) print({ error: toJsonError(failure) }, '');
    else printNote(code === 'changes_would_be_lost' ? `${message} Add --yes to do it anyway.` : formatProblem(failure));
    process.exitCode = passesStatusThrough ? EXIT.execFailed : (EXIT_STATUS_BY_CODE[code] ?? EXIT.failed);
  }
}
await disconnect();
