import * as z from 'zod';
import { accepts, OfOptionalTask, Text } from './define-method.ts';
import type { Effect, RuleScope } from './gate.ts';

export type PermissionKind = 'host' | 'packages' | 'route' | 'server' | 'secret' | 'tool' | 'command' | 'path';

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
export interface Permission {
  id: string;
  effect: Effect;
  kind: PermissionKind;
  /** The target is a pattern, a host with its port, a name, or a comma-separated list of hosts. */
  target: string;
  /** `card` means one click on an approval, and `setting` means a part of an MCP server's definition. */
  source: 'rule' | 'card' | 'mode' | 'setting';
  scope: RuleScope;
  project: string | null;
  task: string | null;
  /** This describes the scope for people: "everywhere", the project's folders, or the task's title. */
  where: string;
  /** This tells people how the permission was created. */
  origin: string;
  /** This is false while something else overrides the permission. */
  inForce: boolean;
  /** For a card that listed several hosts, these are the ones that nothing overrides. */
  hostsInForce?: string[];
  /** The note tells people what limits or overrides the permission, or what revoking it does. */
  note: string | null;
}

export const permissionMethods = {
  /** With `task`, it lists only the permissions that hold for that task. */
  'permission/list': accepts(OfOptionalTask).returns<Permission[]>(),
  /**
   * The permission has ended when this returns. `remaining` lists the other permissions that still allow the same
   * thing.
   */
  'permission/revoke': accepts(z.object({ id: Text })).returns<{ revoked: Permission; remaining: Permission[] }>(),
};
