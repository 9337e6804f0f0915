import * as z from 'zod';
import { Action } from './gate.ts';
import { method, None, OfTask, Text } from './method.ts';
import { Id } from './task.ts';

const MB = 1024 * 1024;

export const MCP_LIMITS = {
  servers: 64,
  /** Characters of a file of servers. */
  file: 8 * MB,
  toolsPerServer: 500,
  /** Of all servers together. OpenAI takes 128 tools in a request, and Guesthouse has its own. */
  declaredTools: 100,
  declaredCharacters: 300_000,
  description: 4000,
  schema: 30_000,
  /** What a server may send from one request to the next. */
  bytes: 32 * MB,
  lines: 100_000,
  pictures: 4,
  picture: 3.75 * MB,
  /** For a remote server. One in the sandbox may have to install itself first, and gets `silentSeconds`. */
  connectSeconds: 60,
  /** Without an answer or a word of progress, unless the server's definition says otherwise. */
  silentSeconds: 600,
  callSeconds: 7200,
  /** Calls of outside agents that may be open in one task. */
  outsideCalls: 64,
} as const;

export const SERVER_TERMS = {
  sandbox:
    "It runs inside each task's sandbox, never on this computer. This computer's paths and programs do not exist there. The agent can read its variables and arguments, so a secret that is found among them stays outside unless you let it in.",
  remote:
    'It is reached from this computer, and its headers never enter the sandbox. Each call asks you first, in every mode, unless a rule that names this server allows the tool.',
} as const;

const Pairs = z.record(z.string().max(200), z.string().max(32_000));
const timeout = z.number().min(1).max(MCP_LIMITS.callSeconds).optional();

export const ServerDefinition = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('stdio'),
    command: Text,
    args: z.array(Text).max(200),
    env: Pairs,
    cwd: Text.optional(),
    timeout,
  }),
  z.object({ type: z.enum(['http', 'sse']), url: Text, headers: Pairs, timeout }),
]);
export type ServerDefinition = z.infer<typeof ServerDefinition>;

/** What becomes of a secret in a command's variables or arguments. A server with a `withheld` one does not start. */
export const ServerSecret = z.object({
  /** Its variable, its flag, or "argument-N". */
  name: z.string(),
  fate: z.enum(['route', 'exposed', 'withheld']),
  /** The upstream that it goes to, or the name of the route that stands for it. */
  to: z.string().nullable(),
  /** Why no route carries one that is withheld. */
  why: z.string().nullable(),
});
export type ServerSecret = z.infer<typeof ServerSecret>;

export function secretWords({ name, fate, to, why }: ServerSecret): string {
  if (fate === 'route') return `${name} stays outside the sandbox. A route adds it to requests for ${to}.`;
  if (fate === 'exposed') return `${name} enters the sandbox, where the agent can read it.`;
  return `No route can carry ${name}, which looks like a secret, because ${why}. The server runs only if you give it a route, or let it into the sandbox.`;
}

/** The user's word on secrets, by their names. `routes` gives each an upstream, or the name of a route. */
export const SecretChoices = z.object({ expose: z.array(Text).max(400), routes: Pairs });
export type SecretChoices = z.infer<typeof SecretChoices>;

/** What may be shown of a definition. The rest goes into the engine and never comes out. */
export const ServerOutline = z.object({
  name: z.string(),
  remote: z.boolean(),
  /** Its address or its command, without what looks secret. */
  where: z.string(),
  /** The names of its headers or of its variables. */
  keys: z.array(z.string()),
  secrets: z.array(ServerSecret),
});
export type ServerOutline = z.infer<typeof ServerOutline>;

export const Server = ServerOutline.extend({
  id: Id,
  /** Null for a server that all tasks have. */
  project: Id.nullable(),
  /** For people: "everywhere", or the project's folders. */
  scope: z.string(),
  enabled: z.boolean(),
  /** By the names that the model and rules know. Null until it has first answered. */
  tools: z.array(z.object({ name: z.string(), description: z.string() })).nullable(),
  /** Why tools were left out. */
  notes: z.array(z.string()),
  /** Why it did not work when it was last used. */
  problem: z.string().nullable(),
  checkedAt: z.number().nullable(),
});
export type Server = z.infer<typeof Server>;

/** One entry of a file of servers. */
export const Candidate = ServerOutline.extend({
  /** The `${NAME}`s in it that need a value. */
  variables: z.array(z.string()),
  warnings: z.array(z.string()),
  /** Why it cannot be added. */
  problem: z.string().nullable(),
});
export type Candidate = z.infer<typeof Candidate>;

export const Saved = z.object({
  server: Server,
  change: z.enum(['added', 'replaced', 'unchanged']),
  warnings: z.array(z.string()),
  /** The patterns of allow rules that were made for an earlier server of this name. */
  revoked: z.array(z.string()),
});
export type Saved = z.infer<typeof Saved>;

/** Through `task`, that task's project. Without it, everywhere. `replace` lets a server of the same name go. */
const Placing = z.object({ task: Id.optional(), replace: z.boolean().optional() });
const FileText = z.string().max(MCP_LIMITS.file);
const NewServer = z.object({ name: Text, definition: ServerDefinition, choices: SecretChoices.optional() });
const ChoicesByServer = z.record(z.string(), SecretChoices).optional();
const OfServer = z.object({ id: Id });
const OfCall = z.object({ call: Id });

export const mcpMethods = {
  /** With `task`, only the servers that it has or would have if they were enabled. */
  'mcp/list': method(z.object({ task: Id.optional() }), z.array(Server)),
  /** Fails for a secret that no route can carry, unless `choices` lets it in. */
  'mcp/add': method(Placing.extend(NewServer.shape), Saved),
  /** What `mcp/add` would store. It changes nothing. */
  'mcp/inspect': method(NewServer, ServerOutline),
  /** Changes what becomes of a stored server's secrets. Those in `withdraw` lose the user's yes, and the rest stay. */
  'mcp/secrets': method(OfServer.extend({ choices: SecretChoices, withdraw: z.array(Text).optional() }), Saved),
  /** Reads a file of servers, and changes nothing. */
  'mcp/preview': method(
    z.object({ text: FileText, values: Pairs.optional(), choices: ChoicesByServer }),
    z.array(Candidate),
  ),
  /** Adds the named entries, or none if one cannot be added. `values` are for the `${NAME}`s in them. */
  'mcp/import': method(
    Placing.extend({ text: FileText, names: z.array(Text), values: Pairs, choices: ChoicesByServer }),
    z.array(Saved),
  ),
  /** Files in connected folders that name servers which their projects lack. They are never obeyed. */
  'mcp/found': method(
    z.object({ task: Id.optional() }),
    z.array(z.object({ task: Id, path: z.string(), text: z.string(), names: z.array(z.string()) })),
  ),
  'mcp/enable': method(OfServer.extend({ enabled: z.boolean() }), Server),
  /** Starts it anew and asks for its tools. `task` is by default the newest one that has the server. */
  'mcp/test': method(OfServer.extend({ task: Id.optional() }), Server),
  'mcp/remove': method(OfServer, z.object({ revoked: z.array(z.string()) })),

  /** What an outside agent is told of a task. */
  'outside/describe': method(
    OfTask,
    z.object({
      instructions: z.string(),
      tools: z.array(
        z.object({ name: z.string(), description: z.string(), schema: z.record(z.string(), z.unknown()) }),
      ),
    }),
  ),
  /** Returns once the call has ended. The client picks `call`. It is cancelled when the connection ends. */
  'outside/call': method(
    OfCall.extend({ task: Id, client: Text, tool: Text, arguments: z.unknown() }),
    Action.pick({ state: true, output: true }).extend({
      /** In base64. */
      pictures: z.array(z.object({ mediaType: z.string(), data: z.string() })),
    }),
  ),
  'outside/cancel': method(OfCall, None),
};

/** What a call is waiting for, and its action once it has one. */
export const OutsideProgress = OfCall.extend({ action: Id.nullable(), message: z.string() });
