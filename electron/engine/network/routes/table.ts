import type { Route } from '../../../protocol/network.ts';
import type { Database } from '../../store/database.ts';
import { describeScope } from '../../store/tables/projects.ts';
import { findTaskProject } from '../../store/tables/tasks.ts';
import type { RouteTerms } from './terms.ts';

/** Each route has its own port in the guest, so that URL paths stay the same as upstream. */
export const ROUTE_PORTS: readonly number[] = Array.from({ length: 100 }, (_, index) => 29_001 + index);

interface Row {
  id: string;
  name: string;
  port: number;
  terms: string;
  project: string | null;
  paths: string | null;
  server: string | null;
}

const SERVER_NAME = '(SELECT name FROM mcp_servers WHERE revision = routes.revision)';
const SELECT = `SELECT routes.id, name, port, terms, project, paths, ${SERVER_NAME} AS server
  FROM routes LEFT JOIN projects ON projects.id = project`;

/**
 * Tests whether a route's MCP server is enabled for a project. The project's own server hides a global one of the same
 * name.
 */
const IS_SERVER_ENABLED = `revision IN (SELECT revision FROM mcp_servers AS server WHERE enabled AND (project = ?1 OR
  (project IS NULL AND NOT EXISTS (SELECT 1 FROM mcp_servers WHERE name = server.name AND project = ?1))))`;

function toRoute({ id, name, port, terms: stored, project, paths, server }: Row): Route {
  const terms: RouteTerms = JSON.parse(stored);
  const address = terms.upstream.replace(/^\w+:\/\/[^/]+/, `http://127.0.0.1:${port}`);
  const scope = describeScope(paths);
  const where = server === null ? scope : `with the MCP server ${server}`;
  return { id, name, ...terms, address, project, where, server };
}

export function getRoutePort(route: Route): number {
  return Number(new URL(route.address).port);
}

export function listAllRoutes(db: Database): Route[] {
  return db.all<Row>(`${SELECT} ORDER BY routes.rowid`).map(toRoute);
}

/** Lists the routes that carry the secrets of one revision of an MCP server's definition. */
export function listRoutesByRevision(db: Database, revision: string): Route[] {
  return db.all<Row>(`${SELECT} WHERE revision = ? ORDER BY routes.rowid`, revision).map(toRoute);
}

/**
 * Lists the routes that apply to a task. If two of the user's routes share an upstream, the project's hides the global
 * one.
 */
export function listTaskRoutes(db: Database, task: string): Route[] {
  const project = findTaskProject(db, task);
  const sql = `${SELECT} WHERE iif(revision IS NULL, project IS NULL OR project = ?1, ${IS_SERVER_ENABLED})
    ORDER BY project IS NOT NULL, routes.rowid`;
  const routes = db.all<Row>(sql, project).map(toRoute);
  const isHidden = (route: Route): boolean =>
    route !== routes.findLast(({ upstream, server }) => upstream === route.upstream && server === null);
  return routes.filter((route) => route.server !== null || !isHidden(route));
}

/** Lists the routes whose revision of an MCP server's definition no longer exists. */
export function listOrphanedServerRoutes(db: Database): Route[] {
  const sql = `${SELECT} WHERE revision NOTNULL AND revision NOT IN (SELECT revision FROM mcp_servers) ORDER BY routes.rowid`;
  return db.all<Row>(sql).map(toRoute);
}

type StoredRoute = Pick<Route, 'id' | 'name' | 'project'> & { terms: RouteTerms };

/** `revision` is set for a route that carries the secrets of an MCP server. */
export function insertRoute(db: Database, route: StoredRoute & { port: number; revision: string | null }): void {
  const { id, name, port, terms, project, revision } = route;
  db.run('INSERT INTO routes VALUES (?, ?, ?, ?, ?, ?)', id, name, port, JSON.stringify(terms), project, revision);
}

export function updateRoute(db: Database, oldId: string, { id, name, terms, project }: StoredRoute): void {
  const sql = 'UPDATE routes SET id = ?, name = ?, terms = ?, project = ? WHERE id = ?';
  db.run(sql, id, name, JSON.stringify(terms), project, oldId);
}

export function deleteRoute(db: Database, id: string): void {
  db.run('DELETE FROM routes WHERE id = ?', id);
}
