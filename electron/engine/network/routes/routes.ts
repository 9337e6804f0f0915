import { isDeepStrictEqual } from 'node:util';
import { Failure } from '../../../protocol/failure.ts';
import type { Params } from '../../../protocol/methods.ts';
import type { Route, SavedRoute } from '../../../protocol/network.ts';
import { findFreeName } from '../../base/names.ts';
import type { Gate } from '../../gate/gate.ts';
import { toRouteToolName } from '../../gate/verdict/tool-names.ts';
import { type Database, newId } from '../../store/database.ts';
import type { Secrets } from '../../store/secrets/secrets.ts';
import { getTask } from '../../store/tables/tasks.ts';
import {
  deleteRoute,
  getRoutePort,
  insertRoute,
  listAllRoutes,
  listTaskRoutes,
  ROUTE_PORTS,
  updateRoute,
} from './table.ts';
import {
  type RouteRights,
  type RouteTerms,
  validateRouteName,
  validateRouteSecret,
  validateRouteTerms,
  validateUpstream,
  widensAccess,
} from './terms.ts';

type RouteChanges = Omit<Params<'route/edit'>, 'route'>;

interface RoutePlan extends RouteRights {
  old: Route | undefined;
  port: number;
  /** The new secret, or null if the old secret stays. */
  secret: string | null;
}

const DEFAULT_TERMS = { auth: { kind: 'bearer' }, readOnly: false, npm: null, pip: null } as const;

export function toRouteSecretName(route: string): string {
  return `route/${route}`;
}

function pickTerms({ upstream, auth, readOnly, npm, pip }: RouteTerms): RouteTerms {
  return { upstream, auth, readOnly, npm, pip };
}

function findFreeRouteName(stem: string, others: readonly Route[]): string {
  return findFreeName(stem, (name) => others.some((route) => route.name === name));
}

function findFreePort(others: readonly Route[]): number {
  const port = ROUTE_PORTS.find((each) => others.every((route) => getRoutePort(route) !== each));
  if (!port) throw new Failure('usage', `There can be ${ROUTE_PORTS.length} routes. Remove one first.`);
  return port;
}

function ownedByServerFailure({ name, server }: Route, what: string): Failure {
  return new Failure('usage', `The route ${name} carries the secrets of the MCP server ${server}. ${what}`);
}

/**
 * Adds, edits and removes credential routes and their secrets, and revokes the permissions that a change invalidates. A
 * route is a local address in the sandbox that forwards requests to an upstream with the user's credential added.
 */
export class Routes {
  readonly #db: Database;
  readonly #gate: Gate;
  readonly #secrets: Secrets;

  constructor({ db, gate, secrets }: { db: Database; gate: Gate; secrets: Secrets }) {
    this.#db = db;
    this.#gate = gate;
    this.#secrets = secrets;
  }

  list(): Route[] {
    return listAllRoutes(this.#db);
  }

  async readSecret(route: Route): Promise<string> {
    const secret = await this.#secrets.get(toRouteSecretName(route.id));
    if (secret === null) throw new Failure('not_found', `The route ${route.name} has lost its secret. Add it again.`);
    return secret;
  }

  /** If the upstream already has a route in this scope, this changes its secret and only the terms that are given. */
  add(params: Params<'route/add'>, actor: string): Promise<SavedRoute> {
    return this.#save(actor, () => {
      const [upstream, project] = [validateUpstream(params.upstream), this.#getProjectId(params.task)];
      const sameUpstream = this.list().filter((route) => route.upstream === upstream && route.server === null);
      const old = sameUpstream.find((route) => route.project === project);
      // The same upstream in another scope gets a new route, which inherits read-only so that writes do not open by
      // accident.
      const readOnly = params.readOnly ?? old?.readOnly ?? sameUpstream.some((route) => route.readOnly);
      return this.#plan(old, { ...params, readOnly });
    });
  }

  edit({ route, ...changes }: Params<'route/edit'>, actor: string): Promise<SavedRoute> {
    return this.#save(actor, () => {
      const old = this.#getRoute(route);
      const { readOnly: _readOnly, ...others } = changes;
      if (old.server !== null && Object.values(others).some((value) => value !== undefined))
        throw ownedByServerFailure(old, 'Only whether it is read-only can be changed here.');
      return this.#plan(old, changes);
    });
  }

  async remove(nameOrId: string, actor: string): Promise<void> {
    const route = this.#getRoute(nameOrId);
    if (route.server !== null) throw ownedByServerFailure(route, 'Turn that server off, or remove it.');
    this.#gate.changePolicy(() => this.deleteAndRevoke(route, actor));
    await this.#secrets.set(toRouteSecretName(route.id), '');
  }

  /**
   * Call this inside `changePolicy`, and delete the secret afterwards. Returns descriptions of the revoked permissions.
   */
  deleteAndRevoke(route: Route, actor: string): string[] {
    const revoked = [
      ...this.#revokeGrants(route, ['allow', 'deny'], 'The route was removed.', actor),
      // A later route of the same name must not inherit this route's allow rules.
      ...this.#revokeRules([route.name], actor),
    ];
    deleteRoute(this.#db, route.id);
    this.#recordChange('removed', route, actor);
    return revoked;
  }

  /** Call this inside `changePolicy`, once the secret is stored under `id` and the MCP server has its row. */
  addForServer(
    { id, upstream, readOnly }: Pick<Route, 'id' | 'upstream' | 'readOnly'>,
    server: { name: string; revision: string },
    actor: string,
  ): void {
    const others = this.list();
    const name = findFreeRouteName(`mcp.${server.name.replaceAll('_', '-')}`, others);
    const terms: RouteTerms = { ...DEFAULT_TERMS, upstream, readOnly, auth: { kind: 'stand-in' } };
    insertRoute(this.#db, { id, name, port: findFreePort(others), terms, project: null, revision: server.revision });
    this.#recordChange('added', this.#getRoute(id), actor);
  }

  /**
   * Cancels the approvals and revokes the grants for routes that their tasks no longer have, as when another route
   * hides them.
   */
  revokeStalePermissions(actor: string): void {
    const gate = this.#gate;
    const has = (task: string, id?: string): boolean => listTaskRoutes(this.#db, task).some((route) => route.id === id);
    const why = 'The task no longer has this route.';
    for (const action of gate.actions.listOpen()) {
      const route = action.subject?.class === 'network' && action.subject.route;
      if (route && !has(action.task, route.id)) gate.abandon(action, 'cancelled', why);
    }
    for (const grant of gate.grants.list()) {
      if (grant.kind === 'route' && grant.effect === 'allow' && !has(grant.task, grant.targets[0]))
        gate.grants.revoke(grant, actor, why);
    }
  }

  #getRoute(nameOrId: string): Route {
    const route = this.list().find(({ id, name }) => nameOrId === id || nameOrId === name);
    if (!route) throw new Failure('not_found', `There is no route ${nameOrId}. "guesthouse routes" lists them.`);
    return route;
  }

  #getProjectId(task: string | null | undefined): string | null {
    if (task === undefined || task === null) return null;
    return getTask(this.#db, task).project;
  }

  #plan(old: Route | undefined, changes: RouteChanges): RoutePlan {
    const given = Object.entries(changes).filter(([, value]) => value !== undefined);
    const terms = validateRouteTerms({ upstream: '', ...DEFAULT_TERMS, ...old, ...Object.fromEntries(given) });
    const secret = changes.secret === undefined ? null : validateRouteSecret(changes.secret, terms.auth);
    if (old && secret === null && new URL(old.upstream).origin !== new URL(terms.upstream).origin)
      throw new Failure('usage', 'A stored secret is never sent to another server. Enter the secret for the new one.');

    const project = old && changes.task === undefined ? old.project : this.#getProjectId(changes.task);
    const others = this.list().filter(({ id }) => id !== old?.id);
    const duplicate = others.find(
      (each) => each.upstream === terms.upstream && each.project === project && !each.server,
    );
    if (duplicate && !old?.server) throw new Failure('usage', `The route ${duplicate.name} leads there already.`);
    if (others.some(({ name }) => name === changes.name))
      throw new Failure('usage', `Another route is named ${changes.name}.`);
    const stem = new URL(terms.upstream).hostname.replace(/[^a-z\d.-]|^[.-]+/g, '').slice(0, 58) || 'route';
    const name =
      changes.name === undefined ? (old?.name ?? findFreeRouteName(stem, others)) : validateRouteName(changes.name);
    return { ...terms, name, project, old, secret, port: old ? getRoutePort(old) : findFreePort(others) };
  }

  /**
   * A new secret gets a new id, so that a crash leaves the old terms with the old secret or the new terms with the new
   * one.
   */
  async #save(actor: string, plan: () => RoutePlan): Promise<SavedRoute> {
    const { secret, old, auth } = plan();
    if (secret === null && old && old.auth.kind !== auth.kind) validateRouteSecret(await this.readSecret(old), auth);
    if (secret === null) return this.#gate.changePolicy(() => this.#commitPlan(plan(), null, actor));
    const id = newId('c');
    await this.#secrets.set(toRouteSecretName(id), secret);
    let unused: string | undefined = id;
    try {
      // The change is planned again, since routes may have changed while the keychain was busy.
      const current = plan();
      const saved = this.#gate.changePolicy(() => this.#commitPlan(current, id, actor));
      unused = current.old?.id;
      return saved;
    } finally {
      if (unused) await this.#secrets.set(toRouteSecretName(unused), '');
    }
  }

  #commitPlan(plan: RoutePlan, newRouteId: string | null, actor: string): SavedRoute {
    const { old, name, port, project } = plan;
    const [id, terms] = [newRouteId ?? old?.id ?? '', pickTerms(plan)];
    const rights = (route: RouteRights): unknown => [pickTerms(route), route.name, route.project];
    if (old?.id === id && isDeepStrictEqual(rights(old), rights(plan)))
      return { ...old, change: 'unchanged', revoked: [] };
    const revoked = old ? this.#revokeForChange(old, plan, actor) : [];
    if (old) {
      updateRoute(this.#db, old.id, { id, name, terms, project });
      this.#gate.grants.changeRouteId(old.id, id);
    } else insertRoute(this.#db, { id, name, port, terms, project, revision: null });
    const [saved, change] = [this.#getRoute(id), old ? 'changed' : 'added'] as const;
    this.#recordChange(change, saved, actor);
    this.revokeStalePermissions(actor);
    return { ...saved, change, revoked };
  }

  /** Revokes the permissions that must not carry over to the changed route. All restrictions do carry over. */
  #revokeForChange(old: Route, plan: RoutePlan, actor: string): string[] {
    const widens = widensAccess(old, plan);
    // A new secret may have more rights, so each task's grant ends. Allow rules are meant to outlast a change of
    // secret.
    const ended = this.#revokeGrants(old, widens || plan.secret ? ['allow'] : [], 'The route was changed.', actor);
    if (plan.name !== old.name)
      this.#gate.rules.copyRestrictions(toRouteToolName(old.name), toRouteToolName(plan.name), actor);
    return [...ended, ...(widens ? this.#revokeRules([old.name, plan.name], actor) : [])];
  }

  /** Cancels a route's open approvals, and revokes its grants that have one of these effects. */
  #revokeGrants({ id }: Route, effects: readonly string[], why: string, actor: string): string[] {
    const gate = this.#gate;
    for (const action of gate.actions.listOpen()) {
      if (action.subject?.class === 'network' && action.subject.route?.id === id)
        gate.abandon(action, 'cancelled', why);
    }
    const grants = gate.grants.listByRoute(id).filter(({ effect }) => effects.includes(effect));
    for (const grant of grants) gate.grants.revoke(grant, actor, why);
    return grants.filter(({ effect }) => effect === 'allow').map(({ task }) => `the approval for task ${task}`);
  }

  #revokeRules(names: readonly string[], actor: string): string[] {
    const patterns = names.map(toRouteToolName);
    const rules = this.#gate.rules
      .list()
      .filter(({ effect, kind, pattern }) => effect === 'allow' && kind === 'tool' && patterns.includes(pattern));
    for (const { id } of rules) this.#gate.rules.revoke(id, actor);
    return rules.map(({ pattern, where }) => `the rule that allowed ${pattern} (${where})`);
  }

  #recordChange(change: string, { id, name, upstream, auth, readOnly, project }: Route, actor: string): void {
    const detail = { change, id, name, upstream, auth, readOnly, project };
    this.#gate.audit.append({ task: null, action: null, event: 'route', actor, tool: null, detail });
    this.#db.emit({ type: 'routes/updated' });
  }
}
