import type { Rule } from '../../protocol/gate.ts';
import { DEFAULT_MODE, MODES } from '../../protocol/modes.ts';
import type { Permission } from '../../protocol/permissions.ts';
import { NO_SECRET_CHOICES } from '../agent/tools/mcp/secrets/plan.ts';
import type { StoredMcpServer } from '../agent/tools/mcp/stored-servers.ts';
import { describeClient, GATE_ACTOR } from '../gate/gate.ts';
import type { Grant } from '../gate/grants.ts';
import { matchesHost, parseHostPattern } from '../gate/verdict/hosts.ts';
import { matchesTool } from '../gate/verdict/pattern.ts';
import { findServerInPattern, ROUTE_PREFIX } from '../gate/verdict/tool-names.ts';
import { quoteUntrusted } from '../gate/verdict/wording.ts';
import type { NetworkTarget } from '../network/address-guard.ts';
import { listAllRoutes, listTaskRoutes } from '../network/routes/table.ts';
import { toNetworkTarget } from '../network/routes/terms.ts';
import { getTask } from '../store/tables/tasks.ts';
import { setMode } from '../tasks/operations/configure.ts';
import type { Caller } from '../tasks/services.ts';
import type { Task } from '../tasks/task.ts';
import type { Engine } from './engine.ts';
import { describeMissingTool, type NamedThings } from './tool-rules.ts';

type PermissionServices = Pick<Engine, 'db' | 'gate' | 'tasks' | 'servers'>;

/** A permission with the one way to end it, so that nothing is listed that cannot be revoked. */
export interface RevocablePermission {
  permission: Permission;
  revoke(caller: Caller): unknown;
}

function scopeOfTask(
  { db }: PermissionServices,
  task: string,
): Pick<Permission, 'scope' | 'project' | 'task' | 'where'> {
  const { project, title } = getTask(db, task);
  return { scope: 'task', project, task, where: title || task };
}

function coversHost(pattern: string, other: string): boolean {
  const [wide, narrow] = [parseHostPattern(pattern), parseHostPattern(other)];
  if (!wide || !narrow || (wide.port !== null && wide.port !== narrow.port)) return false;
  return matchesHost(pattern, narrow.wildcard ? `*.${narrow.host}` : narrow.host, narrow.port ?? 0);
}

/** Why an allow rule has no effect now, if so. `rivals` are the rules that hold wherever it does. */
function explainNotInForce(rule: Rule, rivals: readonly Rule[], missing: string | null): string | null {
  const { effect, kind, pattern } = rule;
  if (effect !== 'allow') return null;
  const covers = (other: Rule): boolean => {
    if (kind === 'host') return coversHost(other.pattern, pattern);
    return kind === 'tool' ? matchesTool(other, pattern) : other.pattern === pattern;
  };
  const stricter = rivals.find((other) => other.effect !== 'allow' && other.kind === kind && covers(other));
  if (stricter) return `Not in force. The ${stricter.effect} rule for ${quoteUntrusted(stricter.pattern)} comes first.`;
  return (kind === 'tool' && pattern.startsWith(ROUTE_PREFIX) && rule.note) || missing;
}

/** Lists the servers and routes of one task, or all of them. */
export function listNamedThings({ db, servers }: Pick<Engine, 'db' | 'servers'>, only?: string): NamedThings {
  const { registry } = servers;
  return {
    servers: (only === undefined ? registry.all() : registry.listForTask(only)).map(({ name }) => name),
    routes: (only === undefined ? listAllRoutes(db) : listTaskRoutes(db, only)).map(({ name }) => name),
  };
}

function ruleEntries(services: PermissionServices, only: string | undefined): RevocablePermission[] {
  const { gate } = services;
  const rules = only === undefined ? gate.rules.list() : gate.rules.listInForce(only);
  const named = listNamedThings(services, only);
  const restrictions = rules.filter(({ effect }) => effect !== 'allow');
  return rules.map((rule) => {
    const { id, effect, kind, pattern, scope, project, task, where, origin } = rule;
    const isRoute = kind === 'tool' && pattern.startsWith(ROUTE_PREFIX);
    const isServer = kind === 'tool' && pattern.startsWith('mcp__');
    const about = {
      kind: isRoute ? 'route' : isServer ? 'server' : kind,
      target: isRoute ? pattern.slice(ROUTE_PREFIX.length) : pattern,
    } as const;
    const holdsThere = (other: Rule): boolean =>
      only !== undefined ||
      other.scope === 'everywhere' ||
      (other.scope === 'project' ? other.project === project : other.task === task && other.schedule === rule.schedule);
    const missing = describeMissingTool(rule, named);
    const idle = explainNotInForce(rule, restrictions.filter(holdsThere), missing);
    const state = { inForce: idle === null, note: idle ?? rule.note ?? missing };
    return {
      permission: { id, effect, ...about, source: 'rule', scope, project, task, where, origin, ...state },
      revoke: ({ client }) => gate.changePolicy(() => gate.rules.revoke(id, client)),
    };
  });
}

function parseTarget(text: string): NetworkTarget {
  const { host = '', port } = parseHostPattern(text) ?? {};
  return { host, port: port ?? 0 };
}

/** Why these targets are not as a permission says. It asks the code that decides on connections, so the two always agree. */
function findOverridingReasons(
  { egress }: Task,
  targets: readonly NetworkTarget[],
  wanted: 'allowed' | 'refused',
): string[] {
  const others = targets
    .map((target) => egress.permissions.describeAccess(target))
    .filter(({ state }) => state !== wanted);
  return others.map(({ reason }) => reason);
}

function grantEntry(services: PermissionServices, task: Task, grant: Grant): RevocablePermission {
  const { id, effect, kind, label, reason, decidedBy } = grant;
  const routes = listTaskRoutes(services.db, task.id).filter((route) => grant.targets.includes(route.id));
  const targets = kind === 'route' ? routes.map(toNetworkTarget) : grant.targets.map(parseTarget);
  const wanted = effect === 'allow' ? 'allowed' : 'refused';
  const others = findOverridingReasons(task, targets, wanted);
  const inForce = others.length < targets.length;
  const why = [...new Set(others)].join(' ') || 'The task does not have this route now.';
  const note = inForce && others.length === 0 ? null : `${inForce ? 'Partly overridden' : 'Not in force'}. ${why}`;
  const origin = `${effect === 'allow' ? 'Approved' : 'Rejected'} ${describeClient(decidedBy)}${reason ? `: ${reason}` : ''}`;
  const scope = scopeOfTask(services, task.id);
  const holds = (host: string): boolean => findOverridingReasons(task, [parseTarget(host)], wanted).length === 0;
  const hosts = kind === 'host' && targets.length > 1 && { hostsInForce: grant.targets.filter(holds) };
  return {
    permission: { id, effect, kind, target: label, source: 'card', ...scope, origin, inForce, ...hosts, note },
    revoke: ({ client }) => services.gate.grants.revoke(grant, client),
  };
}

/** The calls to MCP servers that a person has approved, and that have not ended. */
function callEntries(services: PermissionServices, task: Task): RevocablePermission[] {
  return services.gate.actions.listOpen(task.id).flatMap((action): RevocablePermission[] => {
    const { id, tool, state, decidedBy } = action;
    if (!action.server || state === 'pending' || decidedBy === null || decidedBy === GATE_ACTOR) return [];
    const about = { id, effect: 'allow', kind: 'server', target: tool, source: 'card' } as const;
    const note = state === 'running' ? 'This one call, which is running.' : 'This one call, which has not begun.';
    const origin = `Approved ${describeClient(decidedBy)}`;
    const permission = { ...about, ...scopeOfTask(services, task.id), origin, inForce: true, note };
    return [{ permission, revoke: ({ client }) => services.gate.withdrawApproval(action, client) }];
  });
}

function modeEntries(services: PermissionServices, task: Task): RevocablePermission[] {
  const { label, runs } = MODES[getTask(services.db, task.id).mode];
  if (!runs.includes('packages')) return [];
  const sources = task.egress.permissions.packageSources;
  const others = findOverridingReasons(task, sources.map(parseTarget), 'allowed');
  const permission: Permission = {
    ...{ id: `mode:${task.id}`, effect: 'allow', kind: 'packages', source: 'mode' },
    target: sources.join(', ') || "those of the sandbox's package managers",
    ...scopeOfTask(services, task.id),
    origin: `The mode "${label}"`,
    inForce: others.length === 0 || others.length < sources.length,
    note: [...new Set(others), `Revoking this changes the mode to "${MODES[DEFAULT_MODE].label}".`].join(' '),
  };
  const revoke = ({ client }: Caller): void => {
    setMode(services, task.id, DEFAULT_MODE, client);
    task.publish();
  };
  return [{ permission, revoke }];
}

/** A server that is turned on is started or reached without a question, if only for its list of tools. */
function serverEntries({ servers: { registry } }: PermissionServices, server: StoredMcpServer): RevocablePermission[] {
  const { id, name, remote, project, enabled } = server;
  const scope = project === null ? 'everywhere' : 'project';
  const shared = { effect: 'allow', source: 'setting', scope, project, task: null, where: server.scope } as const;
  const use = remote
    ? 'Guesthouse connects to it with its headers and your sign-in, if it has one. A call needs a rule or your approval.'
    : 'It runs in the sandbox, and its calls count as commands.';
  const note = `${use} Revoking this turns it off.`;
  const turnedOn: RevocablePermission = {
    permission: { id, ...shared, kind: 'server', target: name, origin: 'Turned on', inForce: true, note },
    revoke: ({ client }) => registry.setEnabled(id, false, client),
  };
  const exposed = server.secrets
    .filter(({ fate }) => fate === 'exposed')
    .map(
      (secret): RevocablePermission => ({
        permission: {
          ...{ id: `${id}:${secret.name}`, ...shared, kind: 'secret', target: secret.name, inForce: enabled },
          origin: `Let in for the MCP server ${name}`,
          note: 'The agent can read it. Revoking this ends the server, but cannot take back what was read.',
        },
        revoke: ({ client }) => registry.chooseSecretHandling(id, NO_SECRET_CHOICES, [secret.name], client),
      }),
    );
  return [...(enabled ? [turnedOn] : []), ...exposed];
}

/** Every standing permission and refusal, or those that hold for one task. It is read from where each is enforced. */
export function listPermissions(services: PermissionServices, only?: string): RevocablePermission[] {
  const { gate, tasks, servers } = services;
  const ofTask = (task: Task): RevocablePermission[] => [
    ...gate.grants.listByTask(task.id).map((grant) => grantEntry(services, task, grant)),
    ...callEntries(services, task),
    ...modeEntries(services, task),
  ];
  const task = only === undefined ? null : tasks.get(only);
  return [
    ...(task ? [task] : tasks.all()).flatMap(ofTask),
    ...ruleEntries(services, task?.id),
    ...(task ? servers.registry.listForTask(task.id) : servers.registry.all()).flatMap((each) =>
      serverEntries(services, each),
    ),
  ];
}

/** Whether `other` still allows some of what `revoked` did. */
export function overlaps(revoked: Permission, other: Permission): boolean {
  if (revoked.effect !== 'allow' || other.effect !== 'allow' || !other.inForce) return false;
  if (revoked.project !== null && other.project !== null && revoked.project !== other.project) return false;
  const isHost = ({ kind }: Permission): boolean => kind === 'host' || kind === 'packages';
  if (isHost(revoked) && isHost(other))
    return revoked.target
      .split(', ')
      .some((a) => other.target.split(', ').some((b) => coversHost(a, b) || coversHost(b, a)));
  const covers = (pattern: string, name: string): boolean =>
    findServerInPattern(pattern) !== null && pattern.endsWith('*') && name.startsWith(pattern.slice(0, -1));
  const [a, b] = [revoked.target, other.target];
  return revoked.kind === other.kind && other.source !== 'setting' && (a === b || covers(a, b) || covers(b, a));
}

/** Returns only when a change has reached the running sandboxes, and the MCP sessions that it ends are over. */
export async function waitUntilInEffect<T>(
  { tasks, servers }: Pick<Engine, 'tasks' | 'servers'>,
  change: T | Promise<T>,
): Promise<T> {
  try {
    return await change;
  } finally {
    await Promise.all([servers.waitForClosings(), ...tasks.all().map(({ egress }) => egress.updateRoutes())]);
  }
}
