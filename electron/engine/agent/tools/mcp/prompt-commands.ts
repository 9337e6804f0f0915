import type { GetPromptResult } from '@modelcontextprotocol/client';
import { Failure } from '../../../../protocol/failure.ts';
import { MCP_LIMITS } from '../../../../protocol/mcp.ts';
import type { CommandSummary } from '../../../../protocol/slash-commands.ts';
import { escapeLine } from '../../../../protocol/text/hidden-characters.ts';
import type { Gate } from '../../../gate/gate.ts';
import { findToolRules } from '../../../gate/verdict/pattern.ts';
import { toServerToolPrefix } from '../../../gate/verdict/tool-names.ts';
import { quoteUntrusted } from '../../../gate/verdict/wording.ts';
import type { CommandSource } from '../../commands/source.ts';
import type { ToolContext } from '../tool.ts';
import type { McpPrompt } from './prompt-catalog.ts';
import { sanitizeText } from './schema.ts';
import type { McpServers } from './servers.ts';
import type { StoredMcpServer } from './stored-servers.ts';

/** A word, a quoted text, or either after `NAME=`. */
const ARGUMENT = /(?:([^\s="']+)=)?(?:"([^"]*)"|'([^']*)'(?!\S)|(\S+))/g;

/** Runs `work` with a task's sandbox, which it starts if need be and keeps awake meanwhile. */
export type WithToolContext = <T>(task: string, work: (toolContext: ToolContext) => Promise<T>) => Promise<T>;

interface PromptCommand {
  name: string;
  server: StoredMcpServer;
  prompt: McpPrompt;
}

function formatArgumentHint(prompt: McpPrompt): string {
  return escapeLine(prompt.arguments.map(({ name, required }) => (required ? `<${name}>` : `[${name}]`)).join(' '));
}

/** Values are given as `NAME=VALUE` or in order. The last argument takes all the words that are left. */
function parseArguments({ name: command, prompt }: PromptCommand, text: string): Record<string, string> {
  const names = prompt.arguments.map(({ name }) => name);
  const values = new Map<string, string>();
  const unnamed: { value: string; start: number; end: number }[] = [];
  for (const match of text.matchAll(ARGUMENT)) {
    const [whole, name, ...spellings] = match;
    const value = spellings.find((each) => each !== undefined) ?? '';
    if (name !== undefined && names.includes(name)) values.set(name, value);
    else unnamed.push({ value: name ? whole : value, start: match.index, end: match.index + whole.length });
  }
  const open = names.filter((name) => !values.has(name));
  const usage = (problem: string): Failure =>
    new Failure('usage', `${problem} Write it as: /${command} ${formatArgumentHint(prompt)}`.trim());
  if (open.length === 0 && unnamed.length > 0) throw usage('This prompt takes no further words.');
  for (const [index, name] of open.slice(0, unnamed.length).entries()) {
    const words = unnamed.slice(index, index === open.length - 1 ? undefined : index + 1);
    // Several words keep their quotes, and the white space before each.
    const asWritten = words.map(({ start, end }) => text.slice(text.slice(0, start).trimEnd().length, end));
    values.set(name, words.length > 1 ? asWritten.join('').trimStart() : (words[0]?.value ?? ''));
  }
  const missing = prompt.arguments.find(({ name, required }) => required && !values.has(name));
  if (missing) throw usage(`This prompt needs ${quoteUntrusted(missing.name)}.`);
  return Object.fromEntries(values);
}

function renderMessage({ role, content }: GetPromptResult['messages'][number]): string {
  const label = role === 'assistant' ? '[An example of a reply]\n' : '';
  if (content.type === 'text') return label + content.text;
  if (content.type === 'resource_link') return `${label}[Link to ${content.name}: ${content.uri}]`;
  if (content.type !== 'resource') return `[Content of the type ${content.type} is left out.]`;
  const { resource } = content;
  return 'text' in resource
    ? `${label}[${resource.uri}]\n${resource.text}`
    : `[${resource.uri} is binary, and is left out.]`;
}

/** The prompts of a task's MCP servers, as slash commands named `SERVER:PROMPT`. Only the user can run one. */
export class McpPromptCommands implements CommandSource {
  readonly #servers: McpServers;
  readonly #gate: Gate;
  readonly #withToolContext: WithToolContext;

  constructor(servers: McpServers, gate: Gate, withToolContext: WithToolContext) {
    this.#servers = servers;
    this.#gate = gate;
    this.#withToolContext = withToolContext;
  }

  /** Reads only what the servers have listed before, so it starts nothing. */
  async list(task: string): Promise<CommandSummary[]> {
    return this.#listCommands(task).map(({ name, prompt }) => ({
      name,
      description: prompt.description,
      argumentHint: formatArgumentHint(prompt),
    }));
  }

  /** Asks the server for the prompt's text. */
  async expand(task: string, name: string, argumentText: string): Promise<string> {
    const command = this.#listCommands(task).find((each) => each.name === name);
    if (!command) throw new Failure('not_found', `No MCP server of this task has the prompt ${quoteUntrusted(name)}.`);
    const { server, prompt } = command;
    const args = parseArguments(command, argumentText);
    const fetchText = async (toolContext: ToolContext | null): Promise<string> => {
      // A remote server may have forgotten the session.
      const earlier = this.#servers.findSession(task, server);
      if (earlier?.catalog && server.remote) await earlier.refresh();
      const session = this.#servers.getOrOpenSession(task, server, toolContext);
      await session.started;
      using _working = toolContext?.markBusy();
      const { messages } = await session.getPrompt(prompt.own, args);
      return session.redactResult(messages.map(renderMessage).join('\n\n'));
    };
    const text = await (server.remote ? fetchText(null) : this.#withToolContext(task, fetchText));
    if (text.length > MCP_LIMITS.prompt)
      throw new Failure('server_failed', `The prompt ${name} is longer than ${MCP_LIMITS.prompt} characters.`);
    // The text becomes the user's message, so it must hold nothing that the user cannot see.
    const visible = sanitizeText(text, MCP_LIMITS.prompt).trim();
    if (!visible) throw new Failure('server_failed', `The prompt ${name} is empty.`);
    return visible;
  }

  #listCommands(task: string): PromptCommand[] {
    const { registry } = this.#servers;
    const policy = this.#gate.getPolicy(task);
    return registry
      .listEnabled(task)
      .filter(({ name }) => !findToolRules(toServerToolPrefix(name), policy).some(({ effect }) => effect === 'deny'))
      .flatMap((server) =>
        (registry.statuses.get(server, task).catalog?.prompts ?? []).map((prompt) => ({
          name: `${server.name}:${prompt.name}`,
          server,
          prompt,
        })),
      );
  }
}
