import * as z from 'zod';
import { defineMethod, Text } from './define-method.ts';
import { Effect, RuleScope } from './gate.ts';
import { Id } from './task.ts';

export const PermissionKind = z.enum(['host', 'packages', 'route', 'server', 'secret', 'tool', 'command', 'path']);
export type PermissionKind = z.infer<typeof PermissionKind>;

export const PERMISSION_KIND_LABELS: Record<PermissionKind, string> = {
  host: 'Host',
  packages: 'Package sources',
  route: 'Credential route',
  server: 'MCP server',
  secret: 'Secret in the sandbox',
  tool: 'Tool',
  command: 'Command',
  path: 'Path',
};

/** A permission allows, asks about or refuses something until the user revokes it. */
export const Permission = z.object({
  id: z.string(),
  effect: Effect,
  kind: PermissionKind,
  /** The target is a pattern, a host with its port, a name, or a comma-separated list of hosts. */
  target: z.string(),
  /** `card` means one click on an approval, and `setting` means a part of an MCP server's definition. */
  source: z.enum(['rule', 'card', 'mode', 'setting']),
  scope: RuleScope,
  project: Id.nullable(),
  task: Id.nullable(),
  /** This describes the scope for people: "everywhere", the project's folders, or the task's title. */
  where: z.string(),
  /** This tells people how the permission was created. */
  origin: z.string(),
  /** This is false while something else overrides the permission. */
  inForce: z.boolean(),
  /** The note tells people what limits or overrides the permission, or what revoking it does. */
  note: z.string().nullable(),
});
export type Permission = z.infer<typeof Permission>;

export const permissionMethods = {
  /** With `task`, it lists only the permissions that hold for that task. */
  'permission/list': defineMethod(z.object({ task: Id.optional() }), z.array(Permission)),
  /**
   * The permission has ended when this returns. `remaining` lists the other permissions that still allow the same
   * thing.
   */
  'permission/revoke': defineMethod(
    z.object({ id: Text }),
    z.object({ revoked: Permission, remaining: z.array(Permission) }),
  ),
};
