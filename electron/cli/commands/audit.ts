import { writeFile } from 'node:fs/promises';
import { type Command, Option } from 'commander';
import { UNASKED_LABEL } from '../../protocol/agent-cautions.ts';
import { Failure, getErrorMessage } from '../../protocol/failure.ts';
import { type AuditEntry, AuditEvent } from '../../protocol/gate.ts';
import type { Params } from '../../protocol/methods.ts';
import { resolveUserPath } from '../arguments.ts';
import { call } from '../connection.ts';
import { EXIT, print, printTable } from '../output.ts';

type AuditFilter = Omit<Params<'audit/list'>, 'since'> & { since?: string };

async function* readAuditEntries({ since, ...filter }: AuditFilter): AsyncGenerator<AuditEntry> {
  const from = since === undefined ? undefined : Date.parse(since);
  if (Number.isNaN(from))
    throw new Failure('usage', `"${since}" is not a time. Write it like 2026-01-31 or 2026-01-31T14:00.`);
  for (let after = 0, more = true; more; ) {
    const page = await call('audit/list', { ...filter, since: from, after, limit: 1000 });
    yield* page.entries;
    after = page.entries.at(-1)?.seq ?? after;
    more = page.more;
  }
}

export function addAuditCommands(program: Command): void {
  const audit = program
    .command('audit [task]')
    .description('show the log of actions, verdicts, decisions and outcomes')
    .addOption(new Option('--event <event>', 'only this kind of entry').choices(AuditEvent.options))
    .option('--action <id>', 'only about this action')
    .option('--tool <name>', 'only about this tool')
    .option('--actor <name>', 'only by this agent, or by gate, app, browser or cli')
    .option('--text <text>', "only entries that hold this text or id, or whose action's proposal does")
    .option('--since <time>', 'only from this time on')
    .option('--export <file>', 'write the entries to a new file, as JSON Lines')
    .action(async (task: string | undefined, { export: file, ...filter }: AuditFilter & { export?: string }) => {
      const entries: AuditEntry[] = [];
      for await (const entry of readAuditEntries({ ...filter, task })) entries.push(entry);
      if (file === undefined) {
        return printTable(entries, 'No entries.', (entry) => [
          String(entry.seq),
          new Date(entry.at).toISOString(),
          entry.task ?? '',
          entry.action ?? '',
          entry.event === 'reported' ? `reported (${UNASKED_LABEL.toLowerCase()})` : entry.event,
          entry.actor,
          [entry.tool, entry.subject].filter(Boolean).join(' '),
          JSON.stringify(entry.detail),
        ]);
      }
      await writeFile(
        resolveUserPath(file),
        entries.map((entry) => `${JSON.stringify(entry)}\n`),
        { flag: 'wx', mode: 0o600 },
      ).catch((error) => {
        throw new Failure(
          'file_refused',
          `The log was not exported: ${getErrorMessage(error)}. Name a new file in a folder that you can write to.`,
        );
      });
      print({ file: resolveUserPath(file), entries: entries.length }, `Wrote ${resolveUserPath(file)}.`);
    });

  audit
    .command('verify')
    .description("check the log's hash chain")
    .action(async () => {
      const check = await call('audit/verify', {});
      const error = check.problem && { error: { code: 'audit_broken', message: check.problem } };
      const trimmed = check.trimmedThrough ? ` after entry ${check.trimmedThrough}, where it was trimmed` : '';
      print(
        { ...check, ...error },
        check.ok
          ? `The log is whole${trimmed}. Entries: ${check.entries}. Last hash: ${check.head}`
          : `The log is broken. ${check.problem}`,
      );
      if (!check.ok) process.exitCode = EXIT.failed;
    });
}
