import { MCP_LIMITS, type ServerOutline } from '../../../protocol/mcp.ts';
import { sha256 } from '../../base/hash.ts';
import type { ServerSubject } from '../../gate/subject.ts';
import { prefixOf } from '../../gate/verdict/naming.ts';
import { quote } from '../../gate/verdict/wording.ts';
import { type Declaration, isTooDeep } from '../tools/admit.ts';
import { isObject, plainText, portableSchema, Unfit } from './schema.ts';

const LONGEST_NAME = 64;
const LONGEST_OWN_NAME = 200;
const MOST_NOTES = 20;
const MOST_CHARACTERS = 2_000_000;

export interface ServedTool extends Declaration {
  /** The server's own name for the tool. `name` is the one that the model sees. */
  own: string;
  /** A hash of everything that the model is told about the tool. */
  digest: string;
}

export interface Catalog {
  tools: ServedTool[];
  notes: string[];
}

export function subjectOf(
  { name, remote, where, revision }: ServerOutline & { revision: string },
  tool: ServedTool,
): ServerSubject {
  const server = { name, tool: tool.own, remote, where };
  return { class: 'server', tool: tool.name, server, revision, digest: tool.digest };
}

/** Builds a name that every provider accepts. A name that had to be changed ends in a hash, so that none collide. */
function nameFor(server: string, own: string): string {
  const plain = prefixOf(server) + own;
  if (/^[\w-]+$/.test(own) && plain.length <= LONGEST_NAME) return plain;
  return `${plain.replace(/[^\w-]/g, '_').slice(0, LONGEST_NAME - 9)}_${sha256(own).slice(0, 8)}`;
}

function toolFrom(server: string, own: string, listed: Record<string, unknown>): ServedTool {
  if (own === '' || own.length > LONGEST_OWN_NAME) throw new Unfit('its name is missing or too long');
  if (isTooDeep(listed.inputSchema)) throw new Unfit('its schema is nested too deeply');
  const said = typeof listed.description === 'string' ? plainText(listed.description, MCP_LIMITS.description) : '';
  const terms = {
    name: nameFor(server, own),
    description: said.trim() || plainText(own, LONGEST_OWN_NAME),
    schema: portableSchema(listed.inputSchema),
  };
  return { ...terms, own, digest: sha256(JSON.stringify([own, terms])) };
}

/** Validates a server's list of tools. Annotations are ignored, since a server's claims about itself decide nothing. */
export function catalogOf(server: string, listed: readonly unknown[]): Catalog {
  const tools = new Map<string, ServedTool>();
  const notes: string[] = [];
  let characters = 0;
  for (const entry of listed.slice(0, MCP_LIMITS.toolsPerServer)) {
    const fields = isObject(entry) ? entry : {};
    const own = typeof fields.name === 'string' ? fields.name : '';
    try {
      const tool = toolFrom(server, own, fields);
      if (tools.has(tool.name)) throw new Unfit('another tool has the same name');
      characters += JSON.stringify(tool).length;
      if (characters > MOST_CHARACTERS) throw new Unfit('the list of tools is too large');
      tools.set(tool.name, tool);
    } catch (error) {
      if (!(error instanceof Unfit)) throw error;
      notes.push(`${quote(own)} is left out, because ${error.message}.`);
    }
  }
  if (notes.length > MOST_NOTES) notes.push(`${notes.splice(MOST_NOTES).length} more are left out.`);
  if (listed.length > MCP_LIMITS.toolsPerServer)
    notes.push(`Only its first ${MCP_LIMITS.toolsPerServer} tools are read.`);
  return { tools: [...tools.values()], notes };
}

/**
 * Picks the tools that fit one request. Servers take turns, so that one with many tools cannot crowd out the others.
 */
export function thoseThatFit<T extends Declaration>(
  byServer: readonly (readonly T[])[],
  context: number = Infinity,
): T[] {
  // At four characters a token, this gives the tools about a quarter of the context.
  const room = Math.min(MCP_LIMITS.declaredCharacters, context);
  const taken = new Set<T>();
  let characters = 0;
  for (let index = 0; byServer.some((tools) => index < tools.length); index++) {
    for (const tool of byServer.flatMap((tools) => tools[index] ?? [])) {
      const size = tool.description.length + JSON.stringify(tool.schema).length;
      if (taken.size === MCP_LIMITS.declaredTools || characters + size > room) continue;
      characters += size;
      taken.add(tool);
    }
  }
  return byServer.flat().filter((tool) => taken.has(tool));
}
