import { plural } from '../../electron/protocol/format.ts';
import type { Permission } from '../../electron/protocol/permissions.ts';

/** Summarises for the status bar what the task can reach without asking. */
export function networkSummary(permissions: readonly Permission[] | null): string {
  if (!permissions) return 'Network by approval';
  const open = permissions.filter(
    ({ effect, inForce, source }) => effect === 'allow' && inForce && source !== 'setting',
  );
  const targets = (wanted: Permission['kind']): string[] => [
    ...new Set(
      open.filter(({ kind }) => kind === wanted).flatMap(({ target, hostsInForce }) => hostsInForce ?? target),
    ),
  ];
  const [hosts, routes] = [targets('host'), targets('route')];
  const domains = hosts.filter((pattern) => pattern.startsWith('*')).length;
  const parts = [
    targets('packages').length > 0 && 'package sources',
    hosts.length > domains && plural(hosts.length - domains, 'host'),
    domains > 0 && plural(domains, 'domain'),
    routes.length > 0 && plural(routes.length, 'credential route'),
    targets('server').length > 0 && 'MCP tools',
  ].filter(Boolean);
  return `Network by approval: ${parts.length > 0 ? parts.join(', ') : 'nothing'} allowed`;
}
