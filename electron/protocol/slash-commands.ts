import * as z from 'zod';
import { accepts, Empty, Flag, Text } from './define-method.ts';
import { LIMITS } from './limits.ts';
import { Id, Isolation } from './task.ts';

export const COMPACT_COMMAND = 'compact';

export const MAX_SAVED_PROMPTS = 500;
/** This counts characters. */
export const MAX_SAVED_PROMPT_LENGTH = 32_000;

export interface CommandSummary {
  /** The name has no leading slash. */
  name: string;
  description: string;
  /** This says what to type after the name, such as `<issue> [branch]`. It may be empty. */
  argumentHint: string;
}

export interface SlashCommand extends CommandSummary {
  origin: 'built-in' | 'prompt' | 'connector' | 'project' | 'skill';
}

export const COMMAND_ORIGIN_LABELS: Record<SlashCommand['origin'], string> = {
  'built-in': 'Built in',
  prompt: 'Your prompt',
  connector: 'MCP server',
  project: 'Project',
  skill: 'Skill',
};

export interface SavedPrompt extends CommandSummary {
  text: string;
}

/**
 * Splits a message that has the shape of a command. A word with a second slash is a path. Whether a command of that
 * name exists is for the engine to say.
 */
export function parseSlashCommand(message: string): { name: string; argumentText: string } | null {
  const name = /^\/([^\s/]+)(?=\s|$)/.exec(message)?.[1];
  return name === undefined ? null : { name, argumentText: message.slice(1 + name.length).trim() };
}

export function isCompactCommand(message: string): boolean {
  return parseSlashCommand(message)?.name === COMPACT_COMMAND;
}

export const slashCommandMethods = {
  /** Lists the commands of a task, or those that a new task with these folders would have. */
  'command/list': accepts(
    z.object({
      task: Id.optional(),
      folders: z.array(Text).max(LIMITS.foldersPerTask).optional(),
      isolation: Isolation.optional(),
    }),
  ).returns<SlashCommand[]>(),
  /** Returns what the model was sent in place of a message. It is null unless the message was such a command. */
  'command/expansion': accepts(z.object({ message: Id })).returns<{ text: string | null }>(),

  'prompt/list': accepts(Empty).returns<SavedPrompt[]>(),
  /**
   * `replaces` names the prompt that is being edited, which is renamed if `name` differs. Any other prompt called
   * `name` is overwritten only with `overwrite`.
   */
  'prompt/save': accepts(
    z.object({
      name: Text,
      description: Text.optional(),
      argumentHint: Text.optional(),
      text: z.string().max(LIMITS.prompt),
      replaces: Text.optional(),
      overwrite: Flag,
    }),
  ).returns<SavedPrompt>(),
  'prompt/remove': accepts(z.object({ name: Text })).returns<SavedPrompt>(),
};
