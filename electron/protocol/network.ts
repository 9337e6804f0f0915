import { z } from 'zod';
import { method, None, OfTask, Text } from './method.ts';
import { Id } from './task.ts';

export const Port = z.int().min(1).max(65_535);

export const RouteAuth = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('bearer') }),
  z.object({ kind: z.literal('basic'), user: Text }),
  z.object({ kind: z.literal('header'), header: Text }),
]);
export type RouteAuth = z.infer<typeof RouteAuth>;

/** Lets sandboxes use a secret at one upstream without holding it. The secret goes into the engine and never comes out. */
export const Route = z.object({
  id: Id,
  name: z.string(),
  /** With no slash at its end. */
  upstream: z.string(),
  /** What stands for the upstream in a sandbox. */
  address: z.string(),
  auth: RouteAuth,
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
});
export type Route = z.infer<typeof Route>;

export function authWords(auth: RouteAuth): string {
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

const OfPort = OfTask.extend({ port: Port });

export const networkMethods = {
  /** With a task, only those that hold for it. */
  'route/list': method(z.object({ task: Id.optional() }), z.array(Route)),
  /** For the task's project, or without one everywhere. It replaces a route to the same upstream there. */
  'route/add': method(
    z.object({
      upstream: Text,
      secret: Text,
      auth: RouteAuth,
      name: Text.optional(),
      task: Id.optional(),
      readOnly: z.boolean().optional(),
      npm: Text.optional(),
      pip: Text.optional(),
    }),
    Route,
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
