import { writeFile } from 'node:fs/promises';
import { Argument, type Command, Option } from 'commander';
import { Failure, messageOf } from '../protocol/failure.ts';
import {
  ACCESS_WORDS,
  type AuditEntry,
  AuditEvent,
  byEndpoint,
  Effect,
  PAST_WORDS,
  type Rule,
  RuleKind,
  RuleScope,
} from '../protocol/gate.ts';
import type { Params } from '../protocol/methods.ts';
import { Mode } from '../protocol/modes.ts';
import { questionOf } from '../protocol/talk.ts';
import { card } from './card.ts';
import { remainingLines } from './permissions.ts';
import { describeApply } from './results.ts';
import { absolute, call, EXIT, plural, print, size, table } from './shared.ts';

function ruleLine({ effect, kind, pattern, where }: Rule): string {
  return `${effect} ${kind} "${pattern}" (${where})`;
}

async function decide(
  decision: Omit<Params<'approval/decide'>, 'fingerprint'>,
  seen: string | undefined,
): Promise<void> {
  // An action's arguments never change, so naming its id is as exact as naming its fingerprint.
  const fingerprint = seen ?? (await call('action/read', { id: decision.id })).fingerprint;
  const { action, rules, apply } = await call('approval/decide', { ...decision, fingerprint });
  const verdict = decision.decision === 'approve' ? 'approved' : 'rejected';
  const lines = apply
    ? describeApply(apply, 'Applied')
    : [`${action.id} ${verdict}.`, ...rules.map((rule) => `New rule: ${ruleLine(rule)}`)];
  print({ id: action.id, task: action.task, decision: verdict, rules, ...apply }, lines);
  if (apply && apply.held.length > 0) process.exitCode = EXIT.held;
}

function addApprovalCommands(program: Command): void {
  program
    .command('approvals [task]')
    .description('show what waits for a decision')
    .action(async (task: string | undefined) => {
      const approvals = await call('approval/list', { task });
      const listed = approvals.map(
        ({
          id,
          task,
          agentName,
          kind,
          tool,
          arguments: args,
          fingerprint,
          verdict,
          offers,
          target,
          server,
          preview,
        }) => ({
          ...{ id, task, agent: agentName, kind, tool, arguments: args, fingerprint },
          ...{ why: verdict.reason, offers, target, server, preview },
        }),
      );
      print(listed, approvals.map(card).join('\n\n') || 'Nothing waits for a decision.');
    });

  program
    .command('approve <id>')
    .description('let an action run')
    .option('--always', 'and save the rule that its card offers')
    .addOption(new Option('--scope <scope>', 'where that rule holds').choices(RuleScope.options).default('project'))
    .option('--fingerprint <sha256>', 'only if it has this fingerprint')
    .action((id: string, options: { always?: boolean; scope: RuleScope; fingerprint?: string }) =>
      decide({ id, decision: 'approve', always: options.always ? options.scope : undefined }, options.fingerprint),
    );

  program
    .command('answer <id> <text>')
    .description("answer the agent's question")
    .action(async (id: string, reason: string) => {
      const action = await call('action/read', { id });
      if (!questionOf(action)) throw new Failure('usage', `${id} is not a question. Approve or reject it.`);
      await decide({ id, decision: 'approve', reason }, action.fingerprint);
    });

  program
    .command('reject <id>')
    .description('refuse an action')
    .option('--reason <text>', 'what to tell the agent')
    .action((id: string, { reason }: { reason?: string }) => decide({ id, decision: 'reject', reason }, undefined));
}

function addRuleCommands(program: Command): void {
  const rules = program
    .command('rules')
    .description('list the standing rules')
    .action(async () => {
      const all = await call('rule/list', {});
      const rows = all.map((rule) => [
        rule.id,
        rule.effect,
        rule.kind,
        rule.pattern,
        rule.where,
        `used ${plural(rule.uses, 'time')}`,
        rule.origin,
      ]);
      const notes = all.map(({ note }) => (note ? [`  ${note}`] : []));
      print(
        all,
        table(rows, 'No rules.').flatMap((row, index) => [row, ...(notes[index] ?? [])]),
      );
    });

  rules
    .command('add')
    .description('add a rule')
    .addArgument(new Argument('<effect>').choices(Effect.options))
    .addArgument(new Argument('<kind>').choices(RuleKind.options))
    .argument('<pattern>')
    .option('--task <task>', "only for that task's project")
    .addOption(new Option('--scope <scope>', 'with --task: "task" for that task alone').choices(RuleScope.options))
    .action(
      async (
        effect: Effect,
        kind: RuleKind,
        pattern: string,
        { task, scope }: { task?: string; scope?: RuleScope },
      ) => {
        const rule = await call('rule/add', {
          effect,
          kind,
          pattern,
          task,
          scope: scope ?? (task === undefined ? 'everywhere' : 'project'),
        });
        print(rule, [`${rule.id}  ${ruleLine(rule)}`, ...(rule.note ? [`  ${rule.note}`] : [])]);
      },
    );

  rules
    .command('revoke <id>')
    .description('remove a rule')
    .action(async (id: string) => {
      const isRule = (await call('rule/list', {})).some((rule) => rule.id === id);
      if (!isRule) throw new Failure('not_found', `There is no rule ${id}. "guesthouse rules" lists them.`);
      const { remaining } = await call('permission/revoke', { id });
      print({ id }, [`Revoked ${id}.`, ...remainingLines(remaining)]);
    });

  rules
    .command('explain <command...>')
    .description('say why a command gets its verdict; quote it as one argument')
    .option('--task <task>', "with that task's mode and rules")
    .addOption(new Option('--mode <mode>', 'in this mode').choices(Mode.options))
    .action(async (words: string[], options: { task?: string; mode?: Mode }) => {
      const result = await call('rule/explain', { command: words.join(' '), ...options });
      const parts =
        result.parts.length > 1
          ? table(
              result.parts.map(({ effect, command, reason }) => [`  ${effect}`, command, reason]),
              '',
            )
          : [];
      print({ verdict: result.effect, ...result }, [
        `${result.effect} (in the mode ${result.mode}): ${result.reason}`,
        ...parts,
      ]);
    });
}

type AuditFilter = Omit<Params<'audit/list'>, 'since'> & { since?: string };

async function* auditEntries({ since, ...filter }: AuditFilter): AsyncGenerator<AuditEntry> {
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

function addAuditCommands(program: Command): void {
  const audit = program
    .command('audit [task]')
    .description('show the log of actions, verdicts, decisions and outcomes')
    .addOption(new Option('--event <event>', 'only this kind of entry').choices(AuditEvent.options))
    .option('--action <id>', 'only about this action')
    .option('--tool <name>', 'only about this tool')
    .option('--actor <name>', 'only by this agent, or by gate, app, browser or cli')
    .option('--text <text>', 'only entries that hold this text')
    .option('--since <time>', 'only from this time on')
    .option('--export <file>', 'write the entries to a new file, as JSON Lines')
    .action(async (task: string | undefined, { export: file, ...filter }: AuditFilter & { export?: string }) => {
      const entries: AuditEntry[] = [];
      for await (const entry of auditEntries({ ...filter, task })) entries.push(entry);
      if (file === undefined) {
        const rows = entries.map((entry) => [
          String(entry.seq),
          new Date(entry.at).toISOString(),
          entry.task ?? '',
          entry.event,
          entry.actor,
          entry.tool ?? '',
          JSON.stringify(entry.detail),
        ]);
        return print(entries, table(rows, 'No entries.'));
      }
      await writeFile(
        absolute(file),
        entries.map((entry) => `${JSON.stringify(entry)}\n`),
        { flag: 'wx', mode: 0o600 },
      ).catch((error) => {
        throw new Failure(
          'file_refused',
          `The log was not exported: ${messageOf(error)}. Name a new file in a folder that you can write to.`,
        );
      });
      print({ file: absolute(file), entries: entries.length }, `Wrote ${absolute(file)}.`);
    });

  audit
    .command('verify')
    .description("check the log's hash chain")
    .action(async () => {
      const check = await call('audit/verify', {});
      const error = check.problem && { error: { code: 'audit_broken', message: check.problem } };
      print(
        { ...check, ...error },
        check.ok
          ? `The log is whole. Entries: ${check.entries}. Last hash: ${check.head}`
          : `The log is broken. ${check.problem}`,
      );
      if (!check.ok) process.exitCode = EXIT.failed;
    });
}

function addNetworkCommand(program: Command): void {
  program
    .command('network <task>')
    .description('list the hosts that a task has tried to reach, with what holds for each now')
    .action(async (task: string) => {
      const traffic = await call('network/list', { task });
      const rows = byEndpoint(traffic).flatMap(({ host, port, route, now, past }) => [
        [`${host}:${port}${route && ` (route ${route})`}`, `${ACCESS_WORDS[now.state]}. ${now.reason}`],
        ...past.map(({ verdict, connections, sent, received, reason }) => [
          `  ${plural(connections, 'connection')} ${PAST_WORDS[verdict]}`,
          reason ?? `${size(sent)} sent, ${size(received)} received`,
        ]),
      ]);
      print(traffic, table(rows, 'It has tried to reach nothing.'));
    });
}

export function addGateCommands(program: Command): void {
  addNetworkCommand(program);
  addApprovalCommands(program);
  addRuleCommands(program);
  addAuditCommands(program);
}
