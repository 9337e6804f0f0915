import { type Command, Option } from 'commander';
import { Failure } from '../../protocol/failure.ts';
import type { Action } from '../../protocol/gate.ts';
import { PLANNING_SUMMARY, PROPOSE_PLAN } from '../../protocol/plans-and-questions.ts';
import type { Task } from '../../protocol/task.ts';
import { call, readTask } from '../connection.ts';
import { toJsonPlan } from '../format/plan.ts';
import { print, printNote } from '../output.ts';
import { acceptAfterEditing, acceptVersion, type Decision } from '../terminal/plan-decision.ts';
import { readTextFile } from '../terminal/text-input.ts';
import { runTurn } from './tasks.ts';

interface DecisionOptions {
  detach?: boolean;
  fingerprint?: string;
}

async function findPlan(task: string): Promise<Action | undefined> {
  return (await call('approval/list', { task })).find(({ tool }) => tool === PROPOSE_PLAN);
}

async function getPlan(task: string): Promise<Action> {
  const plan = await findPlan(task);
  if (!plan) throw new Failure('not_found', `No plan of the task ${task} waits for a decision.`);
  return plan;
}

function decideAndFollow(plan: Action, decision: Decision, options: DecisionOptions): Promise<void> {
  const { id, task } = plan;
  const decide = async (): Promise<Task> => {
    await call('approval/decide', { id, fingerprint: options.fingerprint ?? plan.fingerprint, ...decision });
    return readTask(task);
  };
  return runTurn(task, decide, options);
}

function addDecisionOptions(command: Command): Command {
  return command
    .option('--detach', 'return at once')
    .option('--fingerprint <sha256>', 'only if the plan has this fingerprint');
}

export function addPlanCommands(program: Command): void {
  const command = program.command('plan').description("read, accept or send back the agent's plan");

  command
    .command('show <task>')
    .description('print the plan that waits')
    .action(async (task: string) => {
      const { planning } = await call('task/configure', { task });
      const action = await findPlan(task);
      const plan = action ? toJsonPlan(action) : null;
      print({ task, planning, plan }, plan?.text ?? '');
      if (!plan) printNote(`No plan waits. Plan first is ${planning ? 'on' : 'off'}.`);
    });

  addDecisionOptions(command.command('accept <task>'))
    .description('accept the plan, and follow the work to its end')
    .option('--file <file>', 'accept the text of this file instead; - is standard input')
    .addOption(new Option('--edit', 'change the plan in your editor first').conflicts('file'))
    .action(async (task: string, options: DecisionOptions & { file?: string; edit?: boolean }) => {
      const plan = await getPlan(task);
      const proposed = toJsonPlan(plan).text;
      const decide = (decision: Decision): Promise<void> => decideAndFollow(plan, decision, options);
      if (options.edit) await acceptAfterEditing(proposed, decide);
      else
        await decide(acceptVersion(proposed, options.file === undefined ? proposed : await readTextFile(options.file)));
    });

  addDecisionOptions(command.command('revise <task> <feedback>'))
    .description('send the plan back, and wait for the next one')
    .action(async (task: string, reason: string, options: DecisionOptions) => {
      if (!reason.trim()) throw new Failure('usage', 'The feedback is empty.');
      await decideAndFollow(await getPlan(task), { decision: 'reject', reason }, options);
    });

  for (const name of ['on', 'off'])
    command
      .command(`${name} <task>`)
      .description(`turn Plan first ${name}`)
      .action(async (task: string) => {
        const { planning } = await call('task/configure', { task, planning: name === 'on' });
        print({ task, planning }, planning ? `Plan first is on. ${PLANNING_SUMMARY}` : 'Plan first is off.');
      });
}
