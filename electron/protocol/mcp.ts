import * as z from 'zod';
import { accepts, type Empty, Flag, OfOptionalTask, OfTask, Text } from './define-method.ts';
import type { Action } from './gate.ts';
import { Id } from './task.ts';

const MB = 1024 * 1024;

export const MCP_LIMITS = {
  servers: 64,
  /** This limits the characters of an imported configuration file. */
  file: 8 * MB,
  toolsPerServer: 2000,
  promptsPerServer: 200,
  /** This limits all servers together. OpenAI accepts 128 tools in a request, and Guesthouse has tools of its own. */
  declaredTools: 100,
  declaredCharacters: 300_000,
  description: 4000,
  schema: 30_000,
  /** These limit the characters of one server's instructions, of all servers' together, and of a prompt's text. */
  instructions: 4000,
  allInstructions: 16_000,
  prompt: 100_000,
  signInMinutes: 10,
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
    'It is reached from this computer, and its headers and its sign-in never enter the sandbox. Each call asks you first, in every mode, unless a rule that names this server allows the tool.',
} as const;

const StringMap = z.record(z.string().max(200), z.string().max(32_000));
const timeout = z.number().min(1).max(MCP_LIMITS.callSeconds).optional();

/** These are needed only where a server's sign-in service does not let Guesthouse register itself. */
export const SignInOptions = z.object({
  clientId: Text.min(1).optional(),
  clientSecret: Text.min(1).optional(),
  /** The browser comes back to this address on loopback. Without one, any free port is used. */
  redirect: Text.optional(),
  /** These scopes, separated by spaces, are asked for instead of those that the server names. */
  scope: Text.min(1).optional(),
});
export type SignInOptions = z.infer<typeof SignInOptions>;

/** Most services want a registered app to name one fixed address. Any other free port would do as well. */
export const SUGGESTED_REDIRECT = 'http://127.0.0.1:33418/callback';

export interface StartedSignIn {
  signIn: string;
  /** The user signs in on this page. */
  url: string;
  /** The browser comes back to this address. */
  redirect: string;
}

export const ServerDefinition = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('stdio'),
    command: Text,
    args: z.array(Text).max(200),
    env: StringMap,
    cwd: Text.optional(),
    timeout,
  }),
  z.object({ type: z.enum(['http', 'sse']), url: Text, headers: StringMap, timeout, oauth: SignInOptions.optional() }),
]);
export type ServerDefinition = z.infer<typeof ServerDefinition>;
export type RemoteDefinition = Exclude<ServerDefinition, { type: 'stdio' }>;

/**
 * This says how a secret in a server's variables or arguments is handled. A server with a `withheld` secret does not
 * start.
 */
export interface ServerSecret {
  /** The name is that of the variable or the flag, or "argument-N". */
  name: string;
  fate: 'route' | 'exposed' | 'withheld';
  /** This is the upstream that the secret is sent to, or the name of the route that supplies it. */
  to: string | null;
  /** For a withheld secret, this says why no route can carry it. */
  why: string | null;
}

export function describeSecret({ name, fate, to, why }: ServerSecret): string {
  if (fate === 'route') return `${name} stays outside the sandbox. A route adds it to requests for ${to}.`;
  if (fate === 'exposed') return `${name} enters the sandbox, where the agent can read it.`;
  return `No route can carry ${name}, which looks like a secret, because ${why}. The server runs only if you give it a route, or let it into the sandbox.`;
}

/** These are the user's decisions, by secret name. `routes` maps a secret to an upstream or to the name of a route. */
export const SecretChoices = z.object({ expose: z.array(Text).max(400), routes: StringMap });
export type SecretChoices = z.infer<typeof SecretChoices>;

/** Clients may see this much of a server's definition. The engine never gives out the rest. */
export interface ServerOutline {
  name: string;
  remote: boolean;
  /** This is the server's address or command, with likely secrets removed. */
  where: string;
  /** These are the names of the server's headers or variables. */
  keys: string[];
  secrets: ServerSecret[];
}

/** A remote server that was given an Authorization header uses that, and no sign-in. */
export function canSignIn({ remote, keys }: Pick<ServerOutline, 'remote' | 'keys'>): boolean {
  return remote && !keys.some((key) => key.toLowerCase() === 'authorization');
}

export function describeSignOut(name: string, { wasSignedIn, revoked }: SignOut): string {
  if (!wasSignedIn) return `You were not signed in to ${name}.`;
  return revoked
    ? `Signed out of ${name}. Its tokens are revoked.`
    : `Signed out of ${name}. Its tokens are deleted here, but the service did not confirm that it has revoked them. You can end the access in your account there.`;
}

export interface SignOut {
  wasSignedIn: boolean;
  /** This is true if the sign-in service confirmed that the tokens no longer work. */
  revoked: boolean;
}

export interface McpServer extends ServerOutline {
  id: string;
  /** The project is null for a server that all tasks have. */
  project: string | null;
  /** This describes the scope for people: "everywhere", or the project's folders. */
  scope: string;
  enabled: boolean;
  /** The tools have the names that the model and the rules use. The list is null until the server has answered once. */
  tools: { name: string; description: string }[] | null;
  /** The prompts have the names of their slash commands. */
  prompts: { name: string; description: string }[];
  /** The model is given these words of the server's. */
  instructions: string;
  /** `lapsed` means that there is a sign-in, which the server no longer accepts or finds too narrow. */
  signIn: 'active' | 'needed' | 'lapsed' | null;
  /** The notes say why tools were left out. */
  notes: string[];
  /** This says why the server failed when it was last used. */
  problem: string | null;
  checkedAt: number | null;
}

/** This describes one server in a configuration file that may be imported. */
export interface ImportCandidate extends ServerOutline {
  /** These `${NAME}` placeholders need a value. */
  variables: string[];
  warnings: string[];
  /** This says why the server cannot be added. */
  problem: string | null;
}

export interface SavedMcpServer {
  server: McpServer;
  change: 'added' | 'replaced' | 'unchanged';
  warnings: string[];
  /** These are the patterns of the revoked allow rules, which were made for an earlier server of this name. */
  revoked: string[];
}

/**
 * With `task`, a server is added to that task's project, and without it to all. `replace` overwrites a server of the
 * same name.
 */
const Placement = z.object({ task: Id.optional(), replace: Flag });
const FileText = z.string().max(MCP_LIMITS.file);
const NewServer = z.object({ name: Text, definition: ServerDefinition, choices: SecretChoices.optional() });
const ChoicesByServer = z.record(z.string(), SecretChoices).optional();
const OfServer = z.object({ id: Id });
const OfSignIn = z.object({ signIn: Id });
const OfCall = z.object({ call: Id });

export const mcpMethods = {
  /** With `task`, it lists only that task's servers, including the disabled ones. */
  'mcp/list': accepts(OfOptionalTask).returns<McpServer[]>(),
  /** Fails for a secret that no route can carry, unless `choices` lets it in. */
  'mcp/add': accepts(Placement.extend(NewServer.shape)).returns<SavedMcpServer>(),
  /** Returns what `mcp/add` would store, and changes nothing. */
  'mcp/inspect': accepts(NewServer).returns<ServerOutline>(),
  /**
   * Changes how a stored server's secrets are handled. Those in `withdraw` lose the user's consent, and the rest keep
   * it.
   */
  'mcp/secrets': accepts(
    OfServer.extend({ choices: SecretChoices, withdraw: z.array(Text).optional() }),
  ).returns<SavedMcpServer>(),
  /** Parses a configuration file, and changes nothing. */
  'mcp/preview': accepts(z.object({ text: FileText, values: StringMap.optional(), choices: ChoicesByServer })).returns<
    ImportCandidate[]
  >(),
  /** Adds the named servers, or none if one of them cannot be added. `values` fill their `${NAME}` placeholders. */
  'mcp/import': accepts(
    Placement.extend({ text: FileText, names: z.array(Text), values: StringMap, choices: ChoicesByServer }),
  ).returns<SavedMcpServer[]>(),
  /**
   * Finds configuration files in connected folders that name servers which their projects lack. The engine never acts
   * on them.
   */
  'mcp/found': accepts(OfOptionalTask).returns<{ task: string; path: string; text: string; names: string[] }[]>(),
  'mcp/enable': accepts(OfServer.extend({ enabled: z.boolean() })).returns<McpServer>(),
  /** Restarts a server and asks for its tools. `task` defaults to the newest task that has the server. */
  'mcp/test': accepts(OfServer.extend({ task: Id.optional() })).returns<McpServer>(),
  'mcp/remove': accepts(OfServer).returns<{ revoked: string[] }>(),
  /** Returns the page to open. Closing the connection gives the sign-in up. Options that are left out stay as they were. */
  'mcp/startSignIn': accepts(OfServer.extend({ options: SignInOptions.optional() })).returns<StartedSignIn>(),
  /** Answers once the browser has come back, the tokens are stored, and the server has been asked for its tools. */
  'mcp/awaitSignIn': accepts(OfSignIn).returns<McpServer>(),
  /** Hands over the address at which the browser ended, if that browser cannot reach this computer. */
  'mcp/returnToSignIn': accepts(OfSignIn.extend({ address: z.string().max(32_000) })).returns<Empty>(),
  'mcp/cancelSignIn': accepts(OfSignIn).returns<Empty>(),
  'mcp/signOut': accepts(OfServer).returns<SignOut>(),

  /** Returns the instructions and the tools that an external agent gets for a task. */
  'outside/describe': accepts(OfTask).returns<{
    instructions: string;
    tools: { name: string; description: string; schema: Record<string, unknown> }[];
  }>(),
  /**
   * Runs an external agent's tool call to its end. The client picks the id `call`. Closing the connection cancels the
   * call.
   */
  'outside/call': accepts(OfCall.extend({ task: Id, client: Text, tool: Text, arguments: z.unknown() })).returns<
    Pick<Action, 'state' | 'output'> & {
      /** `data` is base64. */
      pictures: { mediaType: string; data: string }[];
    }
  >(),
  'outside/cancel': accepts(OfCall).returns<Empty>(),
};

/** This says what an external call is waiting for, and names its action once it has one. */
export interface ExternalCallProgress {
  call: string;
  action: string | null;
  message: string;
}
