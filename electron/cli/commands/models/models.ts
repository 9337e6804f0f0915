import { Argument, type Command, InvalidArgumentError } from 'commander';
import { describeMissingLimits } from '../../../protocol/agents.ts';
import { EffortChoice } from '../../../protocol/effort.ts';
import { plural } from '../../../protocol/format.ts';
import {
  CONTEXT_SIZES,
  type ListedModel,
  type ModelSettings,
  Provider,
  type ServerChoice,
} from '../../../protocol/models.ts';
import { formatRates, listCostCaveats } from '../../../protocol/prices.ts';
import { formatTokenCount } from '../../../protocol/usage.ts';
import { parseWholeNumber } from '../../arguments.ts';
import { call, readTask } from '../../connection.ts';
import { formatTable, indent, print, printNote } from '../../output.ts';
import { readKey } from '../../terminal/prompts.ts';
import { warnOfSubscriptionLimits } from '../agent-cautions.ts';
import { formatEffort } from './effort.ts';
import { parseModelId } from './model-id.ts';
import { addPriceCommand } from './prices.ts';
import { addServerCommands, formatServers, KEY_LABELS } from './servers.ts';
import { addLimitOptions, formatLimits, formatUsage, readLimitOptions } from './usage.ts';

const ONLY_RELAYED = "Only the requests that Guesthouse relays to the task's model are counted and limited.";

function parseContextSize(given: string): number | 'auto' {
  if (given === 'auto') return given;
  const size = parseWholeNumber(given);
  if (size >= CONTEXT_SIZES.least && size <= CONTEXT_SIZES.most) return size;
  throw new InvalidArgumentError(`It must be from ${CONTEXT_SIZES.least} to ${CONTEXT_SIZES.most}, or "auto".`);
}

function toModelRows(provider: Provider, models: readonly ListedModel[]): string[][] {
  return models.map(({ name, context }) => [
    `${provider}/${name}`,
    context ? `${formatTokenCount(context)} context` : '',
  ]);
}

function printSettings(settings: ModelSettings): void {
  const { model, servers, providers, overrides, contexts, prices, effort, limits, keyStorage } = settings;
  const rows = Object.entries(providers).map(([provider, { url, key }]) => [provider, KEY_LABELS[key], url ?? '']);
  print(settings, [
    model ? `New tasks use ${model}.` : 'No model is chosen. See "guesthouse models --help".',
    ...formatTable(rows),
    ...(servers.length > 0 ? ['Servers:', ...indent(formatServers(servers))] : []),
    ...Object.values(overrides).map(({ variable, url }) => `${variable} is set, so new tasks go to ${url} instead.`),
    ...Object.entries(contexts).map(([id, size]) => `The context of ${id} is set to ${plural(size, 'token')}.`),
    ...prices.map((price) => `Your price of ${price.model} at ${price.url}: ${formatRates(price)}.`),
    formatEffort({ level: effort, isDefault: true }),
    formatLimits(limits),
    keyStorage,
  ]);
}

interface UseOptions {
  server?: string;
  url?: string;
  keyStdin?: boolean;
  workspace?: string;
  context?: number | 'auto';
  test: boolean;
}

export function addModelCommands(program: Command): void {
  const models = program.command('models').description('show, list, find, choose and test models');
  models.action(async () => printSettings(await call('model/read', {})));
  addServerCommands(models);
  addPriceCommand(models);

  models
    .command('effort')
    .description('show or set how much models reason, in all tasks that have no level of their own')
    .addArgument(new Argument('[level]').choices(EffortChoice.options))
    .action(async (effort: EffortChoice | undefined) => {
      const inForce = await call('model/effort', { effort });
      print(inForce, formatEffort(inForce));
    });

  models
    .command('list')
    .description('ask a provider for its models')
    .addArgument(new Argument('<provider>').choices(Provider.options))
    .option('--url <address>', 'ask at this address')
    .option('--server <name>', 'ask this stored server')
    .action(async (provider: Provider, choice: ServerChoice) => {
      const listed = await call('model/list', { provider, ...choice });
      print(listed, formatTable(toModelRows(provider, listed), 'The provider lists no models.'));
    });

  models
    .command('find')
    .description('look for Ollama, LM Studio and llama.cpp on this computer')
    .action(async () => {
      const { ports, servers } = await call('model/find', {});
      const lines = servers.flatMap(({ product, url, needsKey, models: listed }) => [
        `${product} at ${url}`,
        ...indent(formatTable(toModelRows('compatible', listed), needsKey ? 'It needs a key.' : 'It has no models.')),
      ]);
      const last =
        servers.length > 0
          ? 'Choose one with "guesthouse models use compatible/NAME --url ADDRESS".'
          : `No model server answered at port ${ports.join(', ')}.`;
      print(servers, [...lines, last]);
    });

  models
    .command('use <provider/name>')
    .description('test a model, and make it the model of new tasks')
    .option('--url <address>', 'use the server at this address, and store it if it is new')
    .option('--server <name>', 'use this stored server, or give a new one this name')
    .option('--key-stdin', 'read a key from standard input, and store it for that address')
    .option('--workspace <id>', 'store the Anthropic workspace that the key acts in')
    .option('--context <tokens>', 'set the context size, or "auto"', parseContextSize)
    .option('--no-test', 'store it untested')
    .action(async (model: string, { server, url, keyStdin, workspace, context, test }: UseOptions) => {
      const choice = { ...parseModelId(model), server, url, workspace, key: keyStdin ? await readKey() : undefined };
      if (test) await call('model/test', choice);
      printSettings(await call('model/save', { ...choice, context: context === 'auto' ? null : context }));
    });

  models
    .command('test [provider/name]')
    .description('make one small request')
    .option('--server <name>', 'to this stored server')
    .action(async (given: string | undefined, { server }: ServerChoice) => {
      const settings = await call('model/read', {});
      const model = given ?? settings.servers.find(({ name }) => name === server)?.model ?? settings.model;
      const { context } = await call('model/test', { ...parseModelId(model), server });
      print({ model, context }, `${model} answers.${context ? ` Its context holds ${plural(context, 'token')}.` : ''}`);
    });

  models
    .command('forget')
    .description("forget a provider's stored keys")
    .addArgument(new Argument('<provider>').choices(Provider.options))
    .option('--server <name>', 'only that of this server')
    .action(async (provider: Provider, { server }: ServerChoice) =>
      printSettings(await call('model/forget', { provider, server })),
    );

  program
    .command('usage <task>')
    .description('show the tokens that a task has used, and their cost')
    .action(async (task: string) => {
      const { agent, usage, limits } = await readTask(task);
      const result = { task, ...usage, limits, counted: !agent?.subscription };
      if (agent?.subscription) return print(result, describeMissingLimits(agent.name));
      print(result, [
        `${plural(usage.requests, 'request')}, ${formatUsage(usage)}`,
        ...listCostCaveats(usage.cost),
        formatLimits(limits),
        ...(agent ? [ONLY_RELAYED] : []),
      ]);
    });

  const limits = program
    .command('limits [task]')
    .description("show or set where a task's turns are paused, or those of all");
  addLimitOptions(limits).action(async (task: string | undefined) => {
    const inForce = await call('model/limit', { task, ...readLimitOptions(limits) });
    const agent = task === undefined ? null : (await readTask(task)).agent;
    print(inForce, agent?.subscription ? describeMissingLimits(agent.name) : formatLimits(inForce));
    if (agent && !agent.subscription) printNote(ONLY_RELAYED);
    if (task === undefined) await warnOfSubscriptionLimits();
  });
}
