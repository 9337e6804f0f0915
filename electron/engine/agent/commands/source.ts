import type { CommandSummary } from '../../../protocol/slash-commands.ts';

/** A further supplier of slash commands, such as the prompts of MCP servers. `task` is a task's id. */
export interface CommandSource {
  /** This is asked whenever a message starts with a slash, so it should answer quickly. */
  list(task: string): Promise<CommandSummary[]>;
  /** Returns what the model is sent for a listed command. If this throws, the message is not sent. */
  expand(task: string, name: string, argumentText: string): Promise<string>;
}
