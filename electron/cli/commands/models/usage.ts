import { type Command, InvalidArgumentError } from 'commander';
import type { EngineEvent } from '../../../protocol/events.ts';
import { plural } from '../../../protocol/format.ts';
import { formatExactMoney } from '../../../protocol/money.ts';
import { formatCost } from '../../../protocol/prices.ts';
import { MAIN_AGENT, type Task } from '../../../protocol/task.ts';
import { escapeLine } from '../../../protocol/text/hidden-characters.ts';
import {
  formatTokenCount,
  formatWaitTime,
  getContextPercent,
  type LimitChoices,
  type LimitsInForce,
  parseCostLimit,
  type Usage,
} from '../../../protocol/usage.ts';
import { parseWholeNumber } from '../../arguments.ts';
import { call } from '../../connection.ts';
import { toAmountParser } from './prices.ts';

/** Returns "none" and not null, because Commander turns a null into an empty string. */
function parseLimit(text: string): number | 'none' | 'default' {
  if (text === 'none' || text === 'default') return text;
  if (parseWholeNumber(text) < 1) throw new InvalidArgumentError('It must be at least 1, "default" or "none".');
  return Number(text);
}

export function addLimitOptions(command: Command): Command {
  return command
    .option(
      '--max-steps <count>',
      'pause a turn after this many replies of the model, or "default" or "none"',
      parseLimit,
    )
    .option('--max-tokens <count>', 'pause a turn after this many tokens, or "default" or "none"', parseLimit)
    .option(
      '--max-cost <dollars>',
      'pause a turn once it has cost this many US dollars, or "default" or "none"',
      toAmountParser((text) => parseCostLimit(text) ?? 'none'),
    );
}

export function readLimitOptions(command: Command): Partial<LimitChoices> {
  const { maxSteps, maxTokens, maxCost } = command.opts<Record<string, ReturnType<typeof parseLimit> | undefined>>();
  const [steps, tokens, cost] = [maxSteps, maxTokens, maxCost].map((limit) => (limit === 'none' ? null : limit));
  return { steps, tokens, cost };
}

export function hasLimitOptions(command: Command): boolean {
  return Object.values(readLimitOptions(command)).some((value) => value !== undefined);
}

export async function applyLimitOptions(task: string, command: Command): Promise<void> {
  if (hasLimitOptions(command)) await call('model/limit', { task, ...readLimitOptions(command) });
}

export function formatLimits({ steps, tokens, cost, defaults }: LimitsInForce): string {
  const cached = defaults?.includes('tokens') ? ', of which cached ones count a tenth' : '';
  const set = [
    cost && formatExactMoney(cost),
    steps && plural(steps, 'step'),
    tokens && plural(tokens, 'token'),
  ].filter(Boolean);
  return set.length > 0 ? `A turn is paused after ${set.join(' or ')}${cached}.` : 'No limit is set for a turn.';
}

/** Writes the task's cost, and that of its latest turn if it had others. */
function formatCosts({ cost, turnCost }: Usage): string {
  const [total, turn] = [formatCost(cost), formatCost(turnCost)];
  const basis = cost.listPrice ? ' at list prices' : '';
  return `cost ${total}${basis}${turn === total ? '' : ` (${turn} in the latest turn)`}`;
}

export function formatUsage(usage: Usage): string {
  return `${formatTokens(usage)}, ${formatCosts(usage)}`;
}

function formatTokens({ input, cached, output, estimated, context }: Usage): string {
  const tokens = `tokens${estimated ? ' (estimated)' : ''} ${formatTokenCount(input)} in (${formatTokenCount(cached)} cached), ${formatTokenCount(output)} out`;
  if (!context) return tokens;
  return `${tokens}, context ${getContextPercent(context)}% of ${context.assumed ? 'an assumed ' : ''}${formatTokenCount(context.size)}`;
}

/** Returns an ACP agent's install, start or running call. These change often, so they are shown as progress. */
export function getAgentProgress({ agent, modelWait }: Task): string | null {
  return agent && modelWait && !modelWait.retryAt && !modelWait.silence ? modelWait.text : null;
}

/**
 * Returns a function that turns an event into status lines about the model: waits, reasoning, compaction and token
 * usage.
 */
export function createModelStatusReporter(task: string): (event: EngineEvent) => string[] {
  let lastWait = '';
  let inTurn = false;
  return (event) => {
    if (event.type === 'message/updated' && event.message.task === task && event.message.agent === MAIN_AGENT) {
      const { role, state } = event.message;
      if (role === 'reasoning' && state === 'streaming') return ['Thinking...'];
      return role === 'summary' ? ['Earlier messages were summarised, to fit the context.'] : [];
    }
    if (event.type !== 'task/updated' || event.task.id !== task) return [];
    const { modelWait, state, usage } = event.task;
    const lines: string[] = [];
    if (modelWait && !getAgentProgress(event.task) && JSON.stringify(modelWait) !== lastWait) {
      const seconds = modelWait.retryAt && Math.max(1, Math.round((modelWait.retryAt - Date.now()) / 1000));
      lines.push(`${escapeLine(modelWait.text)}${seconds ? ` in ${seconds} s.` : '...'}`);
      if (modelWait.silence)
        lines.push(
          `It has up to ${formatWaitTime(modelWait.silence.until - Date.now())} more. To use another at once, run "guesthouse model ${task} PROVIDER/NAME".`,
        );
    }
    lastWait = JSON.stringify(modelWait);
    const ended = state !== 'running' && state !== 'waiting';
    if (inTurn && ended && usage.requests > 0) lines.push(`[${formatUsage(usage)}]`);
    inTurn = !ended;
    return lines;
  };
}
