import { MCP_LIMITS, type ServerOutline } from '../../../../protocol/mcp.ts';
import { sha256 } from '../../../base/hash.ts';
import { isObject } from '../../../base/json.ts';
import type { ServerSubject } from '../../../gate/subject.ts';
import { toServerToolPrefix } from '../../../gate/verdict/tool-names.ts';
import { quoteUntrusted } from '../../../gate/verdict/wording.ts';
import { isTooDeep, type ToolDeclaration } from '../validate.ts';
import type { McpPrompt } from './prompt-catalog.ts';
import { RESOURCE_TOOLS, type ResourceRequest } from './resources.ts';
import { sanitizeText, toPortableSchema, UnusableToolError } from './schema.ts';

const MAX_NAME_LENGTH = 64;
const MAX_OWN_NAME_LENGTH = 200;
const MAX_NOTES = 20;
const MAX_CHARACTERS = 4_000_000;

export interface McpTool extends ToolDeclaration {
  /** The server's own name for the tool. `name` is the one that the model sees. */
  own: string;
  /** A hash of everything that the model is told about the tool. */
  digest: string;
  /** This is set for the tools that Guesthouse adds for the server's resources. */
  resourceRequest?: ResourceRequest;
}

export interface ToolCatalog {
  tools: McpTool[];
  notes: string[];
  /** A catalog that an earlier version stored has neither of these. */
  prompts?: McpPrompt[];
  instructions?: string;
}

export function toGateSubject(
  { name, remote, where, revision }: ServerOutline & { revision: string },
  tool: McpTool,
): ServerSubject {
  const server = { name, tool: tool.own, remote, where };
  return { class: 'server', tool: tool.name, server, revision, digest: tool.digest };
}

/** Builds a name that every provider accepts. A name that had to be changed ends in a hash, so that none collide. */
function buildToolName(server: string, own: string): string {
  const plain = toServerToolPrefix(server) + own;
  if (/^[\w-]+$/.test(own) && plain.length <= MAX_NAME_LENGTH) return plain;
  return `${plain.replace(/[^\w-]/g, '_').slice(0, MAX_NAME_LENGTH - 9)}_${sha256(own).slice(0, 8)}`;
}

function parseTool(server: string, own: string, listed: Record<string, unknown>): McpTool {
  if (own === '' || own.length > MAX_OWN_NAME_LENGTH) throw new UnusableToolError('its name is missing or too long');
  if (isTooDeep(listed.inputSchema)) throw new UnusableToolError('its schema is nested too deeply');
  const said = typeof listed.description === 'string' ? sanitizeText(listed.description, MCP_LIMITS.description) : '';
  const terms = {
    name: buildToolName(server, own),
    description: said.trim() || sanitizeText(own, MAX_OWN_NAME_LENGTH),
    schema: toPortableSchema(listed.inputSchema),
  };
  return { ...terms, own, digest: sha256(JSON.stringify([own, terms])) };
}

/** Validates a server's list of tools. Annotations are ignored, since a server's claims about itself decide nothing. */
export function buildCatalog(server: string, listed: readonly unknown[]): ToolCatalog {
  const tools = new Map<string, McpTool>();
  const notes: string[] = [];
  let characters = 0;
  for (const entry of listed.slice(0, MCP_LIMITS.toolsPerServer)) {
    const fields = isObject(entry) ? entry : {};
    const own = typeof fields.name === 'string' ? fields.name : '';
    try {
      const tool = parseTool(server, own, fields);
      if (tools.has(tool.name)) throw new UnusableToolError('another tool has the same name');
      characters += JSON.stringify(tool).length;
      if (characters > MAX_CHARACTERS) throw new UnusableToolError('the list of tools is too large');
      tools.set(tool.name, tool);
    } catch (error) {
      if (!(error instanceof UnusableToolError)) throw error;
      notes.push(`${quoteUntrusted(own)} is left out, because ${error.message}.`);
    }
  }
  if (notes.length > MAX_NOTES) notes.push(`${notes.splice(MAX_NOTES).length} more are left out.`);
  if (listed.length > MCP_LIMITS.toolsPerServer)
    notes.push(`Only its first ${MCP_LIMITS.toolsPerServer} tools are read.`);
  return { tools: [...tools.values()], notes };
}

/** Returns the tools for a server's resources. Where the server has a tool of the same name, ours gets another. */
export function buildResourceTools(server: string, taken: readonly McpTool[]): McpTool[] {
  return RESOURCE_TOOLS.map(({ request, name, ...fields }) => {
    let own = name;
    while (taken.some((tool) => tool.name === buildToolName(server, own))) own += '_';
    return { ...parseTool(server, own, fields), resourceRequest: request };
  });
}

/**
 * Returns the servers whose tools do not fit a request, and are searched instead. The smallest servers are declared
 * first, and each whole or not at all, so that the model never takes a part of a server's tools for all of them.
 */
export function selectSearchedServers<T extends { tools: readonly ToolDeclaration[] }>(
  servers: readonly T[],
  context: number = Infinity,
): T[] {
  const measure = ({ tools }: T): number =>
    tools.reduce((sum, { description, schema }) => sum + description.length + JSON.stringify(schema).length, 0);
  // At four characters a token, this gives the tools about a quarter of the context.
  const room = { tools: MCP_LIMITS.declaredTools as number, size: Math.min(MCP_LIMITS.declaredCharacters, context) };
  const searched: T[] = [];
  for (const { server, size } of servers
    .map((each) => ({ server: each, size: measure(each) }))
    .sort((a, b) => a.size - b.size)) {
    if (server.tools.length > room.tools || size > room.size) {
      searched.push(server);
      continue;
    }
    room.tools -= server.tools.length;
    room.size -= size;
  }
  return searched;
}
