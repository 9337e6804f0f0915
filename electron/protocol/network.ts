import * as z from 'zod';
import { defineMethod, Empty, OfTask, Text } from './define-method.ts';
import { Id } from './task.ts';

const Port = z.int().min(1).max(65_535);

export const RouteAuth = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('bearer') }),
  z.object({ kind: z.literal('basic'), user: Text }),
  z.object({ kind: z.literal('header'), header: Text }),
]);
export type RouteAuth = z.infer<typeof RouteAuth>;

/** An MCP server is given placeholders for its secrets, and its route replaces them with the real values. */
const StandInAuth = z.object({ kind: z.literal('stand-in') });

/**
 * A credential route lets sandboxes use a secret at one upstream without holding it. The engine never gives the secret
 * out.
 */
export const Route = z.object({
  id: Id,
  name: z.string(),
  /** The upstream has no trailing slash. */
  upstream: z.string(),
  /** A sandbox uses this address in place of the upstream. */
  address: z.string(),
  auth: z.union([RouteAuth, StandInAuth]),
  /** A read-only route passes only GET, HEAD, OPTIONS and git's fetch. */
  readOnly: z.boolean(),
  /** If set, the route is npm's registry for this `@scope`, or for every package when the text is empty. */
  npm: z.string().nullable(),
  /** If set, the route is pip's index, at this path below the upstream. */
  pip: z.string().nullable(),
  /** The project is null for a route that holds everywhere. */
  project: Id.nullable(),
  /** This describes the scope for people. */
  where: z.string(),
  /** The route carries the secrets of this MCP server, and is added and removed with it. */
  server: z.string().nullable(),
});
export type Route = z.infer<typeof Route>;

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

export const SavedRoute = Route.extend({
  change: z.enum(['added', 'changed', 'unchanged']),
  /** This describes, for people, the approvals and allow rules that the change revoked. */
  revoked: z.array(z.string()),
});
export type SavedRoute = z.infer<typeof SavedRoute>;

const OfPort = OfTask.extend({ port: Port });

export const networkMethods = {
  /** With `task`, it lists only the routes that hold for that task. */
  'route/list': defineMethod(z.object({ task: Id.optional() }), z.array(Route)),
  /**
   * Adds a route to the task's project, or without `task` to all. If the upstream has a route there, that one gets the
   * new secret.
   */
  'route/add': defineMethod(RouteChanges.extend({ upstream: Text, secret: Text, task: Id.optional() }), SavedRoute),
  /**
   * `route` is a name or an id. `task` moves the route to that task's project, or with null to all. A new origin needs
   * the secret again.
   */
  'route/edit': defineMethod(
    RouteChanges.extend({
      route: Text,
      upstream: Text.optional(),
      secret: Text.optional(),
      task: Id.nullable().optional(),
    }),
    SavedRoute,
  ),
  /** `route` is a name or an id. */
  'route/remove': defineMethod(z.object({ route: Text }), Empty),
  /** Says in a sentence where a new secret would be stored. */
  'secret/describe': defineMethod(Empty, z.object({ storage: z.string() })),

  /** Lists the ports that listen in the sandbox. Those that this client has published are listed with their URL. */
  'preview/list': defineMethod(OfTask, z.array(z.object({ port: Port, url: z.string().nullable() }))),
  /**
   * Starts an HTTP proxy on loopback that leads only to `localhost:port` in the sandbox. It ends with the connection.
   */
  'preview/isolate': defineMethod(OfPort, z.object({ proxyPort: Port, user: z.string(), password: z.string() })),
  /**
   * Publishes a port to the user's browser, until `preview/withdraw` or the end of the connection. Show PUBLISH_WARNING
   * first.
   */
  'preview/publish': defineMethod(OfPort, z.object({ url: z.string() })),
  'preview/withdraw': defineMethod(OfPort, Empty),
};
