import type { Command } from 'commander';
import { listProvidersOf } from '../../protocol/agent-models.ts';
import { type AgentList, BUILT_IN_AGENT, normalizeAgentName, VENDOR_AGENTS } from '../../protocol/agents.ts';
import { Failure, getErrorMessage } from '../../protocol/failure.ts';
import { plural } from '../../protocol/format.ts';
import { Provider } from '../../protocol/models.ts';
import { formatCommandLine } from '../../protocol/text/format-command-line.ts';
import { splitCommandLine } from '../../protocol/text/split-command-line.ts';
import { call } from '../connection.ts';
import { formatTable, print } from '../output.ts';
import { addAgentSignInCommand } from './agent-sign-in.ts';

/** An agent as `--json` prints it. `providers` are those whose models it takes. */
type ListedAgent = { name: string; label: string; providers: Provider[] } & (
  | { kind: 'built-in' }
  | { kind: 'vendor'; package: string; version: string; licence: string; installed: boolean }
  | { kind: 'custom'; command: string[]; tasks: number }
);

function listAgents({ vendors, custom }: AgentList): ListedAgent[] {
  const providers = Provider.options;
  return [
    { name: BUILT_IN_AGENT, kind: 'built-in', label: "Guesthouse's own", providers },
    ...vendors.map(({ name, installed }): ListedAgent => {
      const { label, package: npmPackage, version, licence } = VENDOR_AGENTS[name];
      const usable = listProvidersOf(name);
      return { name, kind: 'vendor', label, providers: usable, package: npmPackage, version, licence, installed };
    }),
    ...custom.map((agent): ListedAgent => ({ ...agent, kind: 'custom', label: agent.name, providers })),
  ];
}

function toRow(agent: ListedAgent): string[] {
  const { name, label, providers } = agent;
  if (agent.kind === 'built-in') return [name, label, '', 'built in', 'all'];
  if (agent.kind === 'custom') return [name, formatCommandLine(agent.command), '', 'added by you', 'as it supports'];
  const models = providers.length === Provider.options.length ? 'all' : providers.join(', ');
  return [name, label, agent.version, agent.installed ? 'installed' : 'not installed', models];
}

async function printAgents(): Promise<void> {
  const agents = listAgents(await call('agent/list', {}));
  print(agents, [
    ...formatTable([['NAME', 'AGENT', 'PACKAGE VERSION', 'STATE', 'MODELS'], ...agents.map(toRow)]),
    '',
    'Choose one with "guesthouse run --agent NAME". One that is not installed is downloaded when it is first used.',
  ]);
}

function splitOrRefuse(line: string): string[] {
  try {
    return splitCommandLine(line);
  } catch (error) {
    throw new Failure('usage', getErrorMessage(error));
  }
}

/** Takes a single argument for a whole command line. No shell reads it, so a line that needs one is refused. */
function readCommand(given: string[]): string[] {
  const [line = ''] = given;
  const words = given.length === 1 ? splitOrRefuse(line) : given;
  if (words.length === 0) throw new Failure('usage', 'The agent needs a command.');
  if (/^\w+=/.test(words[0] ?? ''))
    throw new Failure('usage', 'To set a variable, begin the command with "env", as in: env NAME=VALUE PROGRAM');
  if (given.length === 1 && words.some((word) => /^(&&|\|\|?|;)$/.test(word)))
    throw new Failure('usage', "No shell reads the command. To join several, write it as: sh -c 'FIRST && SECOND'");
  return words;
}

async function addAgent(given: string, words: string[], { replace }: { replace?: boolean }): Promise<void> {
  const [name, command] = [normalizeAgentName(given), readCommand(words)];
  const added = listAgents(await call('agent/add', { name, command, replace })).find((agent) => agent.name === name);
  print(added, [
    `The agent ${name} runs this in a task's sandbox: ${formatCommandLine(command)}`,
    `Use it with "guesthouse run --agent ${name}".`,
  ]);
}

async function removeAgent(given: string): Promise<void> {
  const name = normalizeAgentName(given);
  const tasks = (await call('agent/list', {})).custom.find((agent) => agent.name === name)?.tasks ?? 0;
  await call('agent/remove', { name });
  const left = `It drove ${plural(tasks, 'task')}, whose changes stay for review. Add it again to go on there.`;
  print({ name, tasks }, [`Removed the agent ${name}.`, ...(tasks > 0 ? [left] : [])]);
}

export function addAgentCommands(program: Command): void {
  const agents = program.command('agents').description('list the agents that can drive a task').action(printAgents);

  agents
    .command('add <name> <command...>')
    .description('add a program that speaks the Agent Client Protocol; put "--" before its command')
    .option('--replace', 'change the command of an agent that you added')
    .action(addAgent);

  agents.command('rm <name>').description('remove an agent that you added').action(removeAgent);
  addAgentSignInCommand(agents);
}
