import { Argument, type Command, Option } from 'commander';
import { Failure } from '../../protocol/failure.ts';
import { plural } from '../../protocol/format.ts';
import { Effect, type Rule, RuleKind, RuleScope } from '../../protocol/gate.ts';
import { Mode } from '../../protocol/modes.ts';
import { call } from '../connection.ts';
import { formatTable, print, printTable } from '../output.ts';
import { warnOfAgentRules } from './agent-cautions.ts';
import { formatRemainingPermissions } from './permissions.ts';

export function formatRule({ effect, kind, pattern, where }: Rule): string {
  return `${effect} ${kind} "${pattern}" (${where})`;
}

export function addRuleCommands(program: Command): void {
  const rules = program
    .command('rules')
    .description('list the standing rules')
    .action(async () => {
      printTable(
        await call('rule/list', {}),
        'No rules.',
        (rule) => [
          rule.id,
          rule.effect,
          rule.kind,
          rule.pattern,
          rule.where,
          `used ${plural(rule.uses, 'time')}`,
          rule.origin,
        ],
        ({ note }) => (note ? [note] : []),
      );
      await warnOfAgentRules();
    });

  rules
    .command('add')
    .description('add a rule')
    .addArgument(new Argument('<effect>').choices(Effect.options))
    .addArgument(new Argument('<kind>').choices(RuleKind.options))
    .argument('<pattern>')
    .option('--task <task>', "only for that task's project")
    .option('--schedule <id>', 'only for the runs of that schedule')
    .addOption(new Option('--scope <scope>', 'with --task: "task" for that task alone').choices(RuleScope.options))
    .action(
      async (
        effect: Effect,
        kind: RuleKind,
        pattern: string,
        { task, schedule, scope }: { task?: string; schedule?: string; scope?: RuleScope },
      ) => {
        const rule = await call('rule/add', {
          effect,
          kind,
          pattern,
          task,
          schedule,
          scope: scope ?? (schedule !== undefined ? 'schedule' : task !== undefined ? 'project' : 'everywhere'),
        });
        print(rule, [`${rule.id}  ${formatRule(rule)}`, ...(rule.note ? [`  ${rule.note}`] : [])]);
        if (effect !== 'allow' && kind !== 'host') await warnOfAgentRules(rule.task ?? undefined);
      },
    );

  rules
    .command('revoke <id>')
    .description('remove a rule')
    .action(async (id: string) => {
      const isRule = (await call('rule/list', {})).some((rule) => rule.id === id);
      if (!isRule) throw new Failure('not_found', `There is no rule ${id}. "guesthouse rules" lists them.`);
      const { remaining } = await call('permission/revoke', { id });
      print({ id }, [`Revoked ${id}.`, ...formatRemainingPermissions(remaining)]);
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
          ? formatTable(result.parts.map(({ effect, command, reason }) => [`  ${effect}`, command, reason]))
          : [];
      print({ verdict: result.effect, ...result }, [
        `${result.effect} (in the mode ${result.mode}): ${result.reason}`,
        ...parts,
      ]);
      await warnOfAgentRules(options.task);
    });
}
