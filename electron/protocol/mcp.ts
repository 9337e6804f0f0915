import * as z from 'zod';
import { defineMethod, Empty, OfTask, Text } from './define-method.ts';
import { Action } from './gate.ts';
import { Id } from './task.ts';

const MB = 1024 * 1024;

export const MCP_LIMITS = {
  servers: 64,
  /** This limits the characters of an imported configuration file. */
  file: 8 * MB,
  toolsPerServer: 500,
  /** This limits all servers together. OpenAI accepts 128 tools in a request, and Guesthouse has tools of its own. */
  declaredTools: 100,
  declaredCharacters: 300_000,
  description: 4000,
  schema: 30_000,
  /** A server may send this much between one request and the next. */
  bytes: 32 * MB,
  lines: 100_000,
  pictures: 4,
  picture: 3.75 * MB,
  /**
   * This is for a remote server. A server in the sandbox may have to install itself first, and gets `silentSeconds`.
   */
  connectSeconds: 60,
  /** A server may go this long without an answer or a progress report, unless its definition sets another timeout. */
  silentSeconds: 600,
  callSeconds: 7200,
  /** This many external calls may be open in one task. */
  externalCalls: 64,
} as const;

export const MCP_SERVER_NOTES = {
  sandbox:
    "It runs inside each task's sandbox, never on this computer. This computer's paths and programs do not exist there. The agent can read its variables and arguments, so a secret that is found among them stays outside unless you let it in.",
  remote:
    'It is reached from this computer, and its headers never enter the sandbox. Each call asks you first, in every mode, unless a rule that names this server allows the tool.',
} as const;

const StringMap = z.record(z.string().max(200), z.string().max(32_000));
const timeout = z.number().min(1).max(MCP_LIMITS.callSeconds).optional();

export const ServerDefinition = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('stdio'),
    command: Text,
    args: z.array(Text).max(200),
    env: StringMap,
    cwd: Text.optional(),
    timeout,
  }),
  z.object({ type: z.enum(['http', 'sse']), url: Text, headers: StringMap, timeout }),
]);
export type ServerDefinition = z.infer<typeof ServerDefinition>;

/**
 * This says how a secret in a server's variables or arguments is handled. A server with a `withheld` secret does not
 * start.
 */
export const ServerSecret = z.object({
  /** The name is that of the variable or the flag, or "argument-N". */
  name: z.string(),
  fate: z.enum(['route', 'exposed', 'withheld']),
  /** This is the upstream that the secret is sent to, or the name of the route that supplies it. */
  to: z.string().nullable(),
  /** For a withheld secret, this says why no route can carry it. */
  why: z.string().nullable(),
});
export type ServerSecret = z.infer<typeof ServerSecret>;

export function describeSecret({ name, fate, to, why }: ServerSecret): string {
  if (fate === 'route') return `${name} stays outside the sandbox. A route adds it to requests for ${to}.`;
  if (fate === 'exposed') return `${name} enters the sandbox, where the agent can read it.`;
  return `No route can carry ${name}, which looks like a secret, because ${why}. The server runs only if you give it a route, or let it into the sandbox.`;
}

/** These are the user's decisions, by secret name. `routes` maps a secret to an upstream or to the name of a route. */
export const SecretChoices = z.object({ expose: z.array(Text).max(400), routes: StringMap });
export type SecretChoices = z.infer<typeof SecretChoices>;

/** Clients may see this much of a server's definition. The engine never gives out the rest. */
export const ServerOutline = z.object({
  name: z.string(),
  remote: z.boolean(),
  /** This is the server's address or command, with likely secrets removed. */
  where: z.string(),
  /** These are the names of the server's headers or variables. */
  keys: z.array(z.string()),
  secrets: z.array(ServerSecret),
});
export type ServerOutline = z.infer<typeof ServerOutline>;

export const McpServer = ServerOutline.extend({
  id: Id,
  /** The project is null for a server that all tasks have. */
  project: Id.nullable(),
  /** This describes the scope for people: "everywhere", or the project's folders. */
  scope: z.string(),
  enabled: z.boolean(),
  /** The tools have the names that the model and the rules use. The list is null until the server has answered once. */
  tools: z.array(z.object({ name: z.string(), description: z.string() })).nullable(),
  /** The notes say why tools were left out. */
  notes: z.array(z.string()),
  /** This says why the server failed when it was last used. */
  problem: z.string().nullable(),
  checkedAt: z.number().nullable(),
});
export type McpServer = z.infer<typeof McpServer>;

/** This describes one server in a configuration file that may be imported. */
export const ImportCandidate = ServerOutline.extend({
  /** These `${NAME}` placeholders need a value. */
  variables: z.array(z.string()),
  warnings: z.array(z.string()),
  /** This says why the server cannot be added. */
  problem: z.string().nullable(),
});
export type ImportCandidate = z.infer<typeof ImportCandidate>;

export const SavedMcpServer = z.object({
  server: McpServer,
  change: z.enum(['added', 'replaced', 'unchanged']),
  warnings: z.array(z.string()),
  /** These are the patterns of the revoked allow rules, which were made for an earlier server of this name. */
  revoked: z.array(z.string()),
});
export type SavedMcpServer = z.infer<typeof SavedMcpServer>;

/**
 * With `task`, a server is added to that task's project, and without it to all. `replace` overwrites a server of the
 * same name.
 */
const Placement = z.object({ task: Id.optional(), replace: z.boolean().optional() });
const FileText = z.string().max(MCP_LIMITS.file);
const NewServer = z.object({ name: Text, definition: ServerDefinition, choices: SecretChoices.optional() });
const ChoicesByServer = z.record(z.string(), SecretChoices).optional();
const OfServer = z.object({ id: Id });
const OfCall = z.object({ call: Id });

export const mcpMethods = {
  /** With `task`, it lists only that task's servers, including the disabled ones. */
  'mcp/list': defineMethod(z.object({ task: Id.optional() }), z.array(McpServer)),
  /** Fails for a secret that no route can carry, unless `choices` lets it in. */
  'mcp/add': defineMethod(Placement.extend(NewServer.shape), SavedMcpServer),
  /** Returns what `mcp/add` would store, and changes nothing. */
  'mcp/inspect': defineMethod(NewServer, ServerOutline),
  /**
   * Changes how a stored server's secrets are handled. Those in `withdraw` lose the user's consent, and the rest keep
   * it.
   */
  'mcp/secrets': defineMethod(
    OfServer.extend({ choices: SecretChoices, withdraw: z.array(Text).optional() }),
    SavedMcpServer,
  ),
  /** Parses a configuration file, and changes nothing. */
  'mcp/preview': defineMethod(
    z.object({ text: FileText, values: StringMap.optional(), choices: ChoicesByServer }),
    z.array(ImportCandidate),
  ),
  /** Adds the named servers, or none if one of them cannot be added. `values` fill their `${NAME}` placeholders. */
  'mcp/import': defineMethod(
    Placement.extend({ text: FileText, names: z.array(Text), values: StringMap, choices: ChoicesByServer }),
    z.array(SavedMcpServer),
  ),
  /**
   * Finds configuration files in connected folders that name servers which their projects lack. The engine never acts
   * on them.
   */
  'mcp/found': defineMethod(
    z.object({ task: Id.optional() }),
    z.array(z.object({ task: Id, path: z.string(), text: z.string(), names: z.array(z.string()) })),
  ),
  'mcp/enable': defineMethod(OfServer.extend({ enabled: z.boolean() }), McpServer),
  /** Restarts a server and asks for its tools. `task` defaults to the newest task that has the server. */
  'mcp/test': defineMethod(OfServer.extend({ task: Id.optional() }), McpServer),
  'mcp/remove': defineMethod(OfServer, z.object({ revoked: z.array(z.string()) })),

  /** Returns the instructions and the tools that an external agent gets for a task. */
  'outside/describe': defineMethod(
    OfTask,
    z.object({
      instructions: z.string(),
      tools: z.array(
        z.object({ name: z.string(), description: z.string(), schema: z.record(z.string(), z.unknown()) }),
      ),
    }),
  ),
  /**
   * Runs an external agent's tool call to its end. The client picks the id `call`. Closing the connection cancels the
   * call.
   */
  'outside/call': defineMethod(
    OfCall.extend({ task: Id, client: Text, tool: Text, arguments: z.unknown() }),
    Action.pick({ state: true, output: true }).extend({
      /** `data` is base64. */
      pictures: z.array(z.object({ mediaType: z.string(), data: z.string() })),
    }),
  ),
  'outside/cancel': defineMethod(OfCall, Empty),
};

/** This says what an external call is waiting for, and names its action once it has one. */
export const ExternalCallProgress = OfCall.extend({ action: Id.nullable(), message: z.string() });
