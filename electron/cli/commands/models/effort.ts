import { type Command, Option } from 'commander';
import { EffortChoice, type EffortInForce } from '../../../protocol/effort.ts';
import { call } from '../../connection.ts';

export function createEffortOption(): Option {
  return new Option('--effort <level>', 'how much the model reasons').choices(EffortChoice.options);
}

/** Gives the task the effort of the command's flag, if there is one, and returns the effort in force. */
export function applyEffortOption(task: string, command: Command): Promise<EffortInForce> {
  return call('model/effort', { task, effort: command.opts<{ effort?: EffortChoice }>().effort });
}

export function formatEffort({ level, isDefault }: EffortInForce): string {
  return `Reasoning effort: ${level}${isDefault ? ', as set for all tasks' : ''}.`;
}
