import * as z from 'zod';
import { Effect, RuleScope } from './gate.ts';
import { method, Text } from './method.ts';
import { Id } from './task.ts';

export const PermissionKind = z.enum(['host', 'packages', 'route', 'server', 'secret', 'tool', 'command', 'path']);
export type PermissionKind = z.infer<typeof PermissionKind>;

export const PERMISSION_KINDS: Record<PermissionKind, string> = {
  host: 'Host',
  packages: 'Package sources',
  route: 'Credential route',
  server: 'MCP server',
  secret: 'Secret in the sandbox',
  tool: 'Tool',
  command: 'Command',
  path: 'Path',
};

/** Something that is allowed, asked about or refused until the user revokes it. */
export const Permission = z.object({
  id: z.string(),
  effect: Effect,
  kind: PermissionKind,
  /** A pattern, a host with its port, a name, or several hosts with commas between them. */
  target: z.string(),
  /** `card` is one click on an approval, and `setting` is part of an MCP server's definition. */
  source: z.enum(['rule', 'card', 'mode', 'setting']),
  scope: RuleScope,
  project: Id.nullable(),
  task: Id.nullable(),
  /** The scope for people: "everywhere", the project's folders, or the task's title. */
  where: z.string(),
  /** How it came to be, for people. */
  origin: z.string(),
  /** False while something else decides in its place. */
  inForce: z.boolean(),
  /** What limits or overrides it, or what revoking it does, for people. */
  note: z.string().nullable(),
});
export type Permission = z.infer<typeof Permission>;

export const permissionMethods = {
  /** With a task, only those that hold for it. */
  'permission/list': method(z.object({ task: Id.optional() }), z.array(Permission)),
  /** It has ended when this returns. `remaining` are the others that still allow the same thing. */
  'permission/revoke': method(
    z.object({ id: Text }),
    z.object({ revoked: Permission, remaining: z.array(Permission) }),
  ),
};
