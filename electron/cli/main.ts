#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { Failure, type FailureCode, messageOf } from '../protocol/failure.ts';
import { addApprovalCommands } from './approvals.ts';
import { addAuditCommands } from './audit.ts';
import { addChangeCommands } from './changes.ts';
import { disconnect } from './connection.ts';
import { addDatabaseCommands } from './database.ts';
import { addDeskCommands } from './desk.ts';
import { addFolderCommands } from './folders.ts';
import { addHandoverCommands } from './handover.ts';
import { addHistoryCommands } from './history.ts';
import { addIsolationCommands } from './isolation.ts';
import { addLocalCommands } from './local.ts';
import { addMachineCommands } from './machine.ts';
import { addMcpCommands } from './mcp.ts';
import { addModelCommands } from './models.ts';
import { addNetworkCommands } from './network.ts';
import { asJson, EXIT, print, tell } from './output.ts';
import { addPermissionCommands } from './permissions.ts';
import { addPrepareCommands } from './prepare.ts';
import { addProcessCommands } from './processes.ts';
import { addRuleCommands } from './rules.ts';
import { addSettingsCommands } from './settings.ts';
import { addSetupCommand } from './setup.ts';
import { addTaskCommands } from './tasks.ts';
import { addTrafficCommand } from './traffic.ts';
import { addTrashCommands } from './trash.ts';
import { addUpkeepCommands } from './upkeep.ts';

const STATUS: Partial<Record<FailureCode, number>> = {
  usage: EXIT.usage,
  rule_invalid: EXIT.usage,
  already_decided: EXIT.held,
  fingerprint_mismatch: EXIT.held,
};

function toFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  if (!(error instanceof CommanderError)) return new Failure('internal', messageOf(error));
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
    writeOut: (text) => (asJson ? print({ text }, '') : void process.stdout.write(text)),
  })
  .exitOverride();
for (const add of [
  addTaskCommands,
  addUpkeepCommands,
  addPrepareCommands,
  addDeskCommands,
  addSettingsCommands,
  addModelCommands,
  addLocalCommands,
  addProcessCommands,
  addTrafficCommand,
  addApprovalCommands,
  addRuleCommands,
  addAuditCommands,
  addPermissionCommands,
  addChangeCommands,
  addHistoryCommands,
  addTrashCommands,
  addFolderCommands,
  addHandoverCommands,
  addNetworkCommands,
  addMcpCommands,
  addIsolationCommands,
  addMachineCommands,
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
    const { code, message } = toFailure(error);
    if (asJson) print({ error: { code, message } }, '');
    else tell(code === 'changes_would_be_lost' ? `${message} Add --yes to do it anyway.` : message);
    process.exitCode = passesStatusThrough ? EXIT.execFailed : (STATUS[code] ?? EXIT.failed);
  }
}
await disconnect();
