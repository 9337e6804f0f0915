import { getNodeValue, type ParseError, parseTree } from 'jsonc-parser';
import * as z from 'zod';
import { Failure } from '../../../../protocol/failure.ts';
import { type ImportCandidate, MCP_LIMITS, type SecretChoices, ServerDefinition } from '../../../../protocol/mcp.ts';
import { isObject } from '../../../base/json.ts';
import { joinWithAnd, quoteUntrusted } from '../../../gate/verdict/wording.ts';
import { GUEST_HOME } from '../../../sandbox/sandbox.ts';
import {
  checkDefinition,
  checkServerName,
  listWarnings,
  outlineServer,
  type StoredDefinition,
  toServerName,
  toStoredDefinition,
} from './definition.ts';
import { getMcpRemoteArguments } from './mcp-remote.ts';
import { isSecretName } from './secrets/find.ts';

/** This placeholder stands for the task's first folder, and is replaced when the server starts. */
// biome-ignore lint/suspicious/noTemplateCurlyInString: editors spell it so
export const WORKSPACE_PLACEHOLDER = '${workspaceFolder}';

const VARIABLE = /\$\{(?:env:|input:)?([\w.-]{1,100})(?::-([^}]{0,2000}))?\}/g;

const Values = z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]).transform(String)).default({});
const RawEntry = z.object({
  type: z.string().optional(),
  command: z.string().optional(),
  args: z.array(z.union([z.string(), z.number()]).transform(String)).default([]),
  env: Values,
  envFile: z.string().optional(),
  cwd: z.string().optional(),
  url: z.string().optional(),
  serverUrl: z.string().optional(),
  httpUrl: z.string().optional(),
  headers: Values,
  oauth: z.object({ clientId: z.string().optional(), callbackPort: z.number().optional() }).optional().catch(undefined),
  disabled: z.boolean().optional(),
});

/** The key is the server's name. */
type Choices = Readonly<Record<string, SecretChoices>>;

export interface ConfigEntry extends ImportCandidate {
  /** Null if the entry has a problem, or one of its variables has no value. */
  stored: StoredDefinition | null;
  enabled: boolean;
}

/** JSON as editors write it, with comments and trailing commas. */
function parseJsonc(text: string): unknown {
  const json = text.replace(/^\ufeff/, '');
  const errors: ParseError[] = [];
  try {
    // Unlike the library's `parse`, this keeps a key "__proto__" from setting an object's prototype.
    const tree = parseTree(json, errors, { allowTrailingComma: true });
    if (tree && errors.length === 0) return getNodeValue(tree);
  } catch {
    // The parser is recursive, so very deep nesting overflows the stack.
    throw new Failure('usage', 'This is not valid JSON.');
  }
  // The message gives only the place, since the text may hold secrets.
  const lines = json.slice(0, errors[0]?.offset).split('\n');
  throw new Failure(
    'usage',
    `This is not valid JSON (line ${lines.length} column ${(lines.at(-1)?.length ?? 0) + 1}).`,
  );
}

function extractServers(text: string): Record<string, unknown> {
  const root = parseJsonc(text);
  if (isObject(root)) {
    const inSettings = isObject(root.mcp) ? root.mcp.servers : undefined;
    const servers = root.mcpServers ?? root.servers ?? inSettings;
    if (isObject(servers) && Object.keys(servers).length > 0) return servers;
    const isServer = (value: unknown): boolean => isObject(value) && ('command' in value || 'url' in value);
    if (Object.values(root).some(isServer)) return root;
  }
  throw new Failure('usage', 'This names no MCP servers. They belong under "mcpServers" or "servers".');
}

function parseOrThrow<T>(schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const issues = error.issues.slice(0, 3).map(({ path, message }) => `${path.join('.') || 'the entry'}: ${message}`);
  throw new Failure('usage', `${issues.join('; ')}.`);
}

function toDefinition(written: z.infer<typeof RawEntry>, fill: (text: string) => string): ServerDefinition {
  const fillAll = (pairs: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(pairs).map(([name, value]) => [name, fill(value)]));
  const url = written.url ?? written.serverUrl ?? written.httpUrl;
  const type = written.type?.toLowerCase().replace(/^streamable[-_]?/, '') ?? (written.command ? 'stdio' : 'http');
  if (!['stdio', 'http', 'sse'].includes(type))
    throw new Failure('usage', `The type ${quoteUntrusted(type)} is not supported. The types are stdio, http and sse.`);
  const { clientId, callbackPort } = written.oauth ?? {};
  // An app that was registered for Claude Code has this redirect address.
  const redirect = callbackPort ? `http://localhost:${callbackPort}/callback` : undefined;
  const signIn = clientId ? { oauth: { clientId: fill(clientId), redirect } } : {};
  if (type !== 'stdio' && url !== undefined)
    return parseOrThrow(ServerDefinition, { type, url: fill(url), headers: fillAll(written.headers), ...signIn });
  if (type !== 'stdio' || written.command === undefined)
    throw new Failure('usage', 'It needs either a "command" or a "url".');
  const words = [written.command, ...written.args];
  // Config files for Windows wrap the command in cmd.exe, which the sandbox does not have.
  const bare = /^cmd(?:\.exe)? \/c$/i.test(words.slice(0, 2).join(' ')) ? words.slice(2) : words;
  // mcp-remote takes a header's value from the entry's own variables, so the user need not give it again.
  const own = new Map(getMcpRemoteArguments(bare) ? Object.entries(written.env) : []);
  const withOwn = (word: string): string => word.replace(VARIABLE, (whole, name: string) => own.get(name) ?? whole);
  const [command = '', ...args] = bare.map(withOwn).map(fill);
  const cwd = written.cwd === undefined ? {} : { cwd: fill(written.cwd) };
  return parseOrThrow(ServerDefinition, { type, command, args, env: fillAll(written.env), ...cwd });
}

function parseEntry(
  title: string,
  value: unknown,
  values: Readonly<Record<string, string>>,
  choices: Choices,
): ConfigEntry {
  const name = toServerName(title);
  const missing = new Set<string>();
  const [filled, known]: [string[], string[]] = [[], []];
  const fill = (text: string): string =>
    text.replace(VARIABLE, (whole, variable: string, fallback: string | undefined) => {
      if (variable === 'workspaceFolder' || variable === 'CLAUDE_PROJECT_DIR') return WORKSPACE_PLACEHOLDER;
      if (variable === 'userHome' || variable === 'HOME') return GUEST_HOME;
      const given = Object.hasOwn(values, variable) ? values[variable] : undefined;
      if (given !== undefined) filled.push(given);
      else if (fallback === undefined) missing.add(variable);
      if (given !== undefined && isSecretName(variable)) known.push(given);
      return given ?? fallback ?? whole;
    });
  const blank = {
    name,
    remote: false,
    where: '',
    keys: [],
    secrets: [],
    variables: [],
    warnings: [],
    stored: null,
    enabled: true,
  };
  try {
    checkServerName(name);
    const written = parseOrThrow(RawEntry, value);
    const stored = toStoredDefinition(
      toDefinition(written, fill),
      filled,
      Object.hasOwn(choices, name) ? choices[name] : undefined,
      known,
    );
    if (missing.size === 0) checkDefinition(stored.definition);
    const warnings = [
      ...(name === title ? [] : [`It is ${quoteUntrusted(title)} in the file.`]),
      ...listWarnings(stored),
      ...(written.envFile === undefined ? [] : ['Its "envFile" is not read. Put what it needs under "env".']),
    ];
    return {
      ...outlineServer(name, stored),
      ...{ variables: [...missing], warnings, problem: null },
      stored: missing.size === 0 ? stored : null,
      enabled: !written.disabled,
    };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return { ...blank, name: name || quoteUntrusted(title), problem: error.message };
  }
}

/** Parses an MCP config file in the format of Claude Desktop, Claude Code, Cursor or VS Code. */
export function parseMcpConfig(
  text: string,
  values: Readonly<Record<string, string>> = {},
  choices: Choices = {},
): ConfigEntry[] {
  const servers = Object.entries(extractServers(text));
  if (servers.length > MCP_LIMITS.servers)
    throw new Failure('usage', `This names ${servers.length} servers, and ${MCP_LIMITS.servers} is the most.`);
  const entries: ConfigEntry[] = [];
  for (const [title, value] of servers) {
    const entry = parseEntry(title, value, values, choices);
    const isSecond = entries.some(({ name }) => name === entry.name);
    const twin = {
      name: quoteUntrusted(title),
      stored: null,
      problem: `Another entry has the name ${entry.name} already.`,
    };
    entries.push(isSecond ? { ...entry, ...twin } : entry);
  }
  return entries;
}

/** Returns the named entries, or throws if any of them cannot be saved. */
export function selectConfigEntries(
  entries: readonly ConfigEntry[],
  names: readonly string[],
): (ConfigEntry & { stored: StoredDefinition })[] {
  return [...new Set(names)].map((name) => {
    const entry = entries.find((each) => each.name === name);
    if (!entry) throw new Failure('not_found', `The file names no server ${quoteUntrusted(name)}.`);
    const why = entry.problem ?? `It needs a value for ${joinWithAnd(entry.variables)}.`;
    if (!entry.stored) throw new Failure('usage', `${name} cannot be added. ${why} Nothing was added.`);
    return { ...entry, stored: entry.stored };
  });
}
