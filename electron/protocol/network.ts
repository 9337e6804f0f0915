import * as z from 'zod';
import { method, None, OfTask, Text } from './method.ts';
import { Id } from './task.ts';

export const Port = z.int().min(1).max(65_535);

export const RouteAuth = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('bearer') }),
  z.object({ kind: z.literal('basic'), user: Text }),
  z.object({ kind: z.literal('header'), header: Text }),
]);
export type RouteAuth = z.infer<typeof RouteAuth>;

/** The route of an MCP server puts each secret where the server has put a stand-in for it. */
const StandInAuth = z.object({ kind: z.literal('stand-in') });

/** Lets sandboxes use a secret at one upstream without holding it. The secret goes into the engine and never comes out. */
export const Route = z.object({
  id: Id,
  name: z.string(),
  /** With no slash at its end. */
  upstream: z.string(),
  /** What stands for the upstream in a sandbox. */
  address: z.string(),
  auth: z.union([RouteAuth, StandInAuth]),
  /** Only GET, HEAD, OPTIONS and git's fetch pass. */
  readOnly: z.boolean(),
  /** npm's registry: for this `@scope`, or for every package when empty. */
  npm: z.string().nullable(),
  /** pip's index, as a path below the upstream. */
  pip: z.string().nullable(),
  /** Null for a route that holds everywhere. */
  project: Id.nullable(),
  /** The scope for people. */
  where: z.string(),
  /** The name of the MCP server whose secrets it carries. It comes and goes with that server. */
  server: z.string().nullable(),
});
export type Route = z.infer<typeof Route>;

export function authWords(auth: Route['auth']): string {
  if (auth.kind === 'stand-in') return 'secrets of an MCP server';
  if (auth.kind === 'bearer') return 'bearer token';
  return auth.kind === 'basic' ? `password of ${auth.user}` : `${auth.header} header`;
}

/** What a route is for, beyond its address. */
export function routeTraits({ auth, readOnly, npm, pip }: Route): string[] {
  const traits = [readOnly && 'read-only', npm !== null && `npm ${npm || 'registry'}`, pip !== null && 'pip index'];
  return [authWords(auth), ...traits.filter((trait) => trait !== false)];
}

/** Said before a port is published. */
export const OUTSIDE_CAUTION =
  'Your browser is not isolated. The page comes from the sandbox, and there it can send your files to any site ' +
  'without approval, and make requests to your own computer and network.';

/** What is left out stays as it is. Null turns `npm` or `pip` off. */
const RouteChanges = z
  .object({ auth: RouteAuth, name: Text, readOnly: z.boolean(), npm: Text.nullable(), pip: Text.nullable() })
  .partial();

export const SavedRoute = Route.extend({
  change: z.enum(['added', 'changed', 'unchanged']),
  /** The approvals and allow rules that ended with the change, for people. */
  revoked: z.array(z.string()),
});
export type SavedRoute = z.infer<typeof SavedRoute>;

const OfPort = OfTask.extend({ port: Port });

export const networkMethods = {
  /** With a task, only those that hold for it. */
  'route/list': method(z.object({ task: Id.optional() }), z.array(Route)),
  /** For the task's project, or without one everywhere. A route to the same upstream there gets the new secret instead. */
  'route/add': method(RouteChanges.extend({ upstream: Text, secret: Text, task: Id.optional() }), SavedRoute),
  /** By name or id. `task` moves it to that task's project, or with null everywhere. Another origin needs the secret. */
  'route/edit': method(
    RouteChanges.extend({
      route: Text,
      upstream: Text.optional(),
      secret: Text.optional(),
      task: Id.nullable().optional(),
    }),
    SavedRoute,
  ),
  /** By name or id. */
  'route/remove': method(z.object({ route: Text }), None),
  /** Where a secret that is entered now would be kept, as a sentence. */
  'secret/describe': method(None, z.object({ storage: z.string() })),

  /** The ports that listen in the sandbox, and those that this client has published, with their addresses. */
  'preview/list': method(OfTask, z.array(z.object({ port: Port, url: z.string().nullable() }))),
  /** An HTTP proxy on loopback that leads to `localhost:port` in the sandbox and nowhere else. It ends with the connection. */
  'preview/isolate': method(OfPort, z.object({ proxyPort: Port, user: z.string(), password: z.string() })),
  /** For an outside browser, until `preview/withdraw` or the end of the connection. Show OUTSIDE_CAUTION first. */
  'preview/publish': method(OfPort, z.object({ url: z.string() })),
  'preview/withdraw': method(OfPort, None),
};
