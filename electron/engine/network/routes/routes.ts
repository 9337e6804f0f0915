import { Failure } from '../../../protocol/failure.ts';
import type { Params } from '../../../protocol/methods.ts';
import type { Route } from '../../../protocol/network.ts';
import type { Gate } from '../../gate/gate.ts';
import { type Database, newId } from '../../store/database.ts';
import type { Secrets } from '../../store/secrets.ts';
import { checkedName, checkedSecret, checkedTerms, type RouteTerms } from './terms.ts';

/** Each route has a port of its own in the guest, so that paths stay as they are upstream. */
export const ROUTE_PORTS: readonly number[] = Array.from({ length: 100 }, (_, index) => 29_001 + index);

interface Row {
  id: string;
  name: string;
  port: number;
  terms: string;
  project: string | null;
  paths: string | null;
}

const SELECT = 'SELECT routes.*, paths FROM routes LEFT JOIN projects ON projects.id = project';

function toRoute({ id, name, port, terms: stored, project, paths }: Row): Route {
  const terms: RouteTerms = JSON.parse(stored);
  const address = terms.upstream.replace(/^\w+:\/\/[^/]+/, `http://127.0.0.1:${port}`);
  const where = paths ? (JSON.parse(paths) as string[]).join(', ') || 'tasks with no folder' : 'everywhere';
  return { id, name, ...terms, address, project, where };
}

export function portOf(route: Route): number {
  return Number(new URL(route.address).port);
}

/** Those that hold for a task. Where two lead to one upstream, the project's hides the one for everywhere. */
export function routesOf(db: Database, task: string): Route[] {
  const sql = `${SELECT} WHERE project IS NULL OR project = (SELECT project FROM tasks WHERE id = ?)
    ORDER BY project IS NOT NULL, routes.rowid`;
  const routes = db.all<Row>(sql, task).map(toRoute);
  return routes.filter((route) => route === routes.findLast(({ upstream }) => upstream === route.upstream));
}

/** The credential routes, with their secrets. */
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
    return this.#db.all<Row>(`${SELECT} ORDER BY routes.rowid`).map(toRoute);
  }

  async secretOf(route: Route): Promise<string> {
    const secret = await this.#secrets.get(`route/${route.id}`);
    if (secret === null) throw new Failure('not_found', `The route ${route.name} has lost its secret. Add it again.`);
    return secret;
  }

  /** A replaced route hands on its name, its address and its rules. Each task is asked about it anew. */
  async add(params: Params<'route/add'>, actor: string): Promise<Route> {
    const terms = checkedTerms(params);
    const secret = checkedSecret(params.secret, terms.auth);
    const id = newId('c');
    this.#placeFor(params, terms);
    await this.#secrets.set(`route/${id}`, secret);
    let unused: string | undefined = id;
    try {
      const { added, replaced } = this.#db.transaction(() => {
        // Again, since the keychain may have taken a while.
        const { name, port, project, replaced } = this.#placeFor(params, terms);
        if (replaced) this.#delete(replaced, actor, replaced.name === name);
        this.#db.run('INSERT INTO routes VALUES (?, ?, ?, ?, ?)', id, name, port, JSON.stringify(terms), project);
        const added = toRoute(this.#db.get<Row>(`${SELECT} WHERE routes.id = ?`, id) as Row);
        this.#record('added', added, actor);
        return { added, replaced };
      });
      unused = replaced?.id;
      return added;
    } finally {
      if (unused) await this.#secrets.set(`route/${unused}`, '');
    }
  }

  async remove(nameOrId: string, actor: string): Promise<void> {
    const route = this.list().find(({ id, name }) => nameOrId === id || nameOrId === name);
    if (!route) throw new Failure('not_found', `There is no route ${nameOrId}. "guesthouse routes" lists them.`);
    this.#db.transaction(() => this.#delete(route, actor, false));
    await this.#secrets.set(`route/${route.id}`, '');
  }

  #placeFor(
    { task, name: wanted }: Params<'route/add'>,
    { upstream }: RouteTerms,
  ): { name: string; port: number; project: string | null; replaced: Route | undefined } {
    const owner = this.#db.get<{ project: string }>(
      'SELECT project FROM tasks WHERE id = ? AND trash IS NULL',
      task ?? null,
    );
    if (task !== undefined && !owner) throw new Failure('not_found', `There is no task ${task}.`);
    const project = owner?.project ?? null;
    const all = this.list();
    const replaced = all.find((route) => route.upstream === upstream && route.project === project);
    const others = all.filter((route) => route !== replaced);
    const isFree = (name: string): boolean => others.every((route) => route.name !== name);

    const stem = new URL(upstream).hostname.replace(/[^a-z\d.-]|^[.-]+/g, '').slice(0, 58) || 'route';
    let name = wanted === undefined ? (replaced?.name ?? stem) : checkedName(wanted);
    if (wanted && !isFree(wanted)) throw new Failure('usage', `Another route is named ${wanted}.`);
    for (let number = 2; !isFree(name); number++) name = `${stem}-${number}`;
    const taken = new Set(others.map(portOf));
    const port = replaced ? portOf(replaced) : ROUTE_PORTS.find((each) => !taken.has(each));
    if (!port) throw new Failure('usage', `There can be ${ROUTE_PORTS.length} routes. Remove one first.`);
    return { name, port, project, replaced };
  }

  #delete(route: Route, actor: string, keepRules: boolean): void {
    const gate = this.#gate;
    this.#db.run('DELETE FROM routes WHERE id = ?', route.id);
    for (const action of gate.actions.open()) {
      if (action.subject?.class === 'network' && action.subject.route?.id === route.id)
        gate.abandon(action, 'cancelled', 'The route was removed.');
    }
    // A later route of the same name must not inherit a permission.
    for (const { id, effect, kind, pattern } of keepRules ? [] : gate.rules.list()) {
      if (effect === 'allow' && kind === 'tool' && pattern === `route:${route.name}`) gate.rules.revoke(id, actor);
    }
    this.#record('removed', route, actor);
  }

  #record(change: string, { id, name, upstream, readOnly, project }: Route, actor: string): void {
    const detail = { change, id, name, upstream, readOnly, project };
    this.#gate.audit.append({ task: null, action: null, event: 'route', actor, tool: null, detail });
    this.#db.emit({ type: 'routes/updated' });
  }
}
