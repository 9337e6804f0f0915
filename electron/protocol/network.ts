import * as z from 'zod';
import { accepts, Empty, OfOptionalTask, OfTask, Text } from './define-method.ts';
import { Id } from './task.ts';

const Port = z.int().min(1).max(65_535);

export const RouteAuth = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('bearer') }),
  z.object({ kind: z.literal('basic'), user: Text }),
  z.object({ kind: z.literal('header'), header: Text }),
]);
export type RouteAuth = z.infer<typeof RouteAuth>;

/** An MCP server is given placeholders for its secrets, and its route replaces them with the real values. */
interface StandInAuth {
  kind: 'stand-in';
}

/**
 * A credential route lets sandboxes use a secret at one upstream without holding it. The engine never gives the secret
 * out.
 */
export interface Route {
  id: string;
  name: string;
  /** The upstream has no trailing slash. */
  upstream: string;
  /** A sandbox uses this address in place of the upstream. */
  address: string;
  auth: RouteAuth | StandInAuth;
  /** A read-only route passes only GET, HEAD, OPTIONS and git's fetch. */
  readOnly: boolean;
  /** If set, the route is npm's registry for this `@scope`, or for every package when the text is empty. */
  npm: string | null;
  /** If set, the route is pip's index, at this path below the upstream. */
  pip: string | null;
  /** The project is null for a route that holds everywhere. */
  project: string | null;
  /** This describes the scope for people. */
  where: string;
  /** The route carries the secrets of this MCP server, and is added and removed with it. */
  server: string | null;
}

function describeAuth(auth: Route['auth']): string {
  if (auth.kind === 'stand-in') return 'secrets of an MCP server';
  if (auth.kind === 'bearer') return 'bearer token';
  return auth.kind === 'basic' ? `password of ${auth.user}` : `${auth.header} header`;
}

/** Lists a route's authentication and uses, in words for people. */
export function listRouteTraits({ auth, readOnly, npm, pip }: Route): string[] {
  const traits = [readOnly && 'read-only', npm !== null && `npm ${npm || 'registry'}`, pip !== null && 'pip index'];
  return [describeAuth(auth), ...traits.filter((trait) => trait !== false)];
}

/** The user is shown this before a port is published to their browser. */
export const PUBLISH_WARNING =
  'Your browser is not isolated. The page comes from the sandbox, and there it can send your files to any site ' +
  'without approval, and make requests to your own computer and network.';

/** A field that is left out stays as it is. Null turns `npm` or `pip` off. */
const RouteChanges = z
  .object({ auth: RouteAuth, name: Text, readOnly: z.boolean(), npm: Text.nullable(), pip: Text.nullable() })
  .partial();

export interface SavedRoute extends Route {
  change: 'added' | 'changed' | 'unchanged';
  /** This describes, for people, the approvals and allow rules that the change revoked. */
  revoked: string[];
}

const OfPort = OfTask.extend({ port: Port });

export const networkMethods = {
  /** With `task`, it lists only the routes that hold for that task. */
  'route/list': accepts(OfOptionalTask).returns<Route[]>(),
  /**
   * Adds a route to the task's project, or without `task` to all. If the upstream has a route there, that one gets the
   * new secret.
   */
  'route/add': accepts(
    RouteChanges.extend({ upstream: Text, secret: Text, task: Id.optional() }),
  ).returns<SavedRoute>(),
  /**
   * `route` is a name or an id. `task` moves the route to that task's project, or with null to all. A new origin needs
   * the secret again.
   */
  'route/edit': accepts(
    RouteChanges.extend({
      route: Text,
      upstream: Text.optional(),
      secret: Text.optional(),
      task: Id.nullable().optional(),
    }),
  ).returns<SavedRoute>(),
  /** `route` is a name or an id. */
  'route/remove': accepts(z.object({ route: Text })).returns<Empty>(),
  /** Says in a sentence where a new secret would be stored. */
  'secret/describe': accepts(Empty).returns<{ storage: string }>(),

  /** Lists the ports that listen in the sandbox, and with their URL those that this client has published. */
  'preview/list': accepts(OfTask).returns<{ port: number; url: string | null; isListening: boolean }[]>(),
  /**
   * Starts an HTTP proxy on loopback that leads only to the ports of `localhost` in the sandbox, where `port` must be
   * listening. It ends with the connection.
   */
  'preview/isolate': accepts(OfPort).returns<{ proxyPort: number; user: string; password: string }>(),
  /**
   * Publishes a port to the user's browser, until `preview/withdraw` or the end of the connection. Show PUBLISH_WARNING
   * first.
   */
  'preview/publish': accepts(OfPort).returns<{ url: string }>(),
  'preview/withdraw': accepts(OfPort).returns<Empty>(),
};
