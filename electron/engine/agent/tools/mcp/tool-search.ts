import MiniSearch from 'minisearch';
import * as z from 'zod';
import { LIMITS } from '../../../../protocol/limits.ts';
import { isObject } from '../../../base/json.ts';
import { type EngineTool, Text, type ToolSpec } from '../tool.ts';
import { type ToolDeclaration, toDeclaration } from '../validate.ts';

export const SEARCH_TOOL = 'search_mcp_tools';
export const CALL_TOOL = 'call_mcp_tool';

const FULL_MATCHES = 5;
const NAMED_MATCHES = 20;
const SUMMARY_LENGTH = 100;

const SearchArguments = z.object({
  query: Text.min(1).max(500).describe("A few words for what the tool should do, or a tool's exact name."),
});

/** The arguments are declared as JSON text, since some providers refuse or empty an object without listed properties. */
const CALL_DECLARATION: ToolDeclaration = {
  name: CALL_TOOL,
  description: `Calls an MCP tool that ${SEARCH_TOOL} has described. It is approved or refused as that tool.`,
  schema: {
    type: 'object',
    properties: {
      name: { type: 'string', description: "The tool's full name, such as mcp__SERVER__TOOL." },
      arguments: { type: 'string', description: "The tool's arguments, as a JSON object that fits its schema." },
    },
    required: ['name', 'arguments'],
  },
};

/** Splits names such as `getUser_byId` into their words. */
function tokenize(text: string): string[] {
  return text.replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2').split(/[^\p{L}\p{N}]+/u);
}

/** Drops common English endings, so that "deleting issues" finds "delete_issue". */
function toTerm(word: string): string {
  return word.toLowerCase().replace(/(?<=...)(ing|e[sd]?|(?<!s)s)$/, '');
}

function rankTools(tools: readonly ToolDeclaration[], query: string): ToolDeclaration[] {
  const words = query.split(/[\s,]+/);
  const named = tools.filter(({ name }) => words.includes(name));
  if (named.length > 0) return named;
  const index = new MiniSearch({ fields: ['name', 'description', 'parameters'], tokenize, processTerm: toTerm });
  index.addAll(
    tools.map(({ name, description, schema }, id) => ({
      ...{ id, description },
      name: name.replace(/^mcp__/, ''),
      parameters: Object.keys(schema.properties ?? {}).join(' '),
    })),
  );
  const matches = index.search(query, { boost: { name: 3 }, prefix: (term) => term.length > 2, fuzzy: 0.2 });
  return matches.flatMap(({ id }) => tools[id] ?? []);
}

/** Describes the best matches in full, and names the next ones. */
export function searchTools(tools: readonly ToolDeclaration[], query: string): string {
  const matches = rankTools(tools, query);
  if (matches.length === 0)
    return `None of the ${tools.length} MCP tools matches. Try other words, or a server's name.`;
  const described: string[] = [];
  for (const { name, description, schema } of matches.slice(0, FULL_MATCHES)) {
    const line = JSON.stringify({ name, description, schema });
    if (described.length > 0 && described.join().length + line.length > LIMITS.toolResult / 2) break;
    described.push(line);
  }
  const others = matches.slice(described.length);
  const summarize = ({ name, description }: ToolDeclaration): string =>
    `${name}: ${JSON.stringify(description.slice(0, SUMMARY_LENGTH).toWellFormed())}`;
  return [
    `Call one of these with ${CALL_TOOL}. The descriptions are the servers' own words.`,
    ...described,
    ...(others.length > 0 ? [`${others.length} more match. Search for a name to get its schema:`] : []),
    ...others.slice(0, NAMED_MATCHES).map(summarize),
  ].join('\n');
}

/** The search reads only the lists that the engine has stored, so it reaches no server and needs no sandbox. */
export function createSearchTool(
  listTools: () => readonly ToolDeclaration[],
): EngineTool<z.infer<typeof SearchArguments>> {
  return {
    name: SEARCH_TOOL,
    description:
      "Searches the tools of the user's MCP servers, which are too many to be listed here, and returns the best " +
      'matches with their schemas. Search before you conclude that something cannot be done.',
    parameters: SearchArguments,
    inspect: async () => ({ subject: { class: 'internal', tool: SEARCH_TOOL } }),
    answer: async ({ query }) => ({ state: 'done', output: searchTools(listTools(), query) }),
  };
}

/** These never change, so a search leaves the request's list of tools, and with it the provider's cache, as it is. */
export const SEARCH_DECLARATIONS: readonly ToolDeclaration[] = [
  toDeclaration(createSearchTool(() => [])),
  CALL_DECLARATION,
];

function parseCallArguments(value: unknown): unknown {
  try {
    return typeof value === 'string' ? JSON.parse(value.trim() || '{}') : (value ?? {});
  } catch {
    return null;
  }
}

/**
 * Describes `call_mcp_tool`. Its parameters accept only a call to one of `tools`, and yield that call. So the gate
 * judges and records the real tool, and this one appears only in the refusal of an invalid call.
 */
export function createCallSpec(
  tools: readonly ToolSpec<unknown>[],
): ToolSpec<{ name: string; arguments: Record<string, unknown> }> {
  const find = (name: string): ToolSpec<unknown> | undefined => tools.find((tool) => tool.name === name);
  return {
    ...CALL_DECLARATION,
    parameters: z.strictObject({
      name: z.string().refine(find, `there is no MCP tool of this name, so look for it with ${SEARCH_TOOL}`),
      arguments: z.preprocess(parseCallArguments, z.custom<Record<string, unknown>>(isObject, 'must be a JSON object')),
    }),
    inspect: (call, openToolContext) => (find(call.name) as ToolSpec<unknown>).inspect(call.arguments, openToolContext),
  };
}
