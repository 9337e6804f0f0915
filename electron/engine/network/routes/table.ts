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

const SELECT = `SELECT routes.id, name, port, terms, project, paths,
  (SELECT name FROM mcp_servers WHERE revision = routes.revision) AS server
  FROM routes LEFT JOIN projects ON projects.id = project`;

/**
 * Tests whether a route's MCP server is enabled for a project. The project's own server hides a global one of the same
 * name.
 */
const SERVERS_IN_FORCE = `SELECT revision FROM mcp_servers AS server WHERE enabled AND (project = ?1 OR
  (project IS NULL AND NOT EXISTS (SELECT 1 FROM mcp_servers WHERE name = server.name AND project = ?1)))`;

function toRoute({ id, name, port, terms: stored, project, paths, server }: Row): Route {
  const terms: RouteTerms = JSON.parse(stored);
  const address = terms.upstream.replace(/^\w+:\/\/[^/]+/, `http://127.0.0.1:${port}`);
  const scope = describeScope(paths);
  const where = server === null ? scope : `with the MCP server ${server}`;
  return { id, name, ...terms, address, project, where, server };
}

export function portOf(route: Route): number {
  return Number(new URL(route.address).port);
}

export function allRoutes(db: Database): Route[] {
  return db.all<Row>(`${SELECT} ORDER BY routes.rowid`).map(toRoute);
}

/** Lists the routes that carry the secrets of one revision of an MCP server's definition. */
export function routesOfRevision(db: Database, revision: string): Route[] {
  return db.all<Row>(`${SELECT} WHERE revision = ? ORDER BY routes.rowid`, revision).map(toRoute);
}

/**
 * Lists the routes that apply to a task. If two of the user's routes share an upstream, the project's hides the global
 * one.
 */
export function routesOf(db: Database, task: string): Route[] {
  const project = findTaskProject(db, task);
  const sql = `${SELECT} WHERE iif(revision IS NULL, project IS NULL OR project = ?1, revision IN (${SERVERS_IN_FORCE}))
    ORDER BY project IS NOT NULL, routes.rowid`;
  const routes = db.all<Row>(sql, project).map(toRoute);
  const isHidden = (route: Route): boolean =>
    route !== routes.findLast(({ upstream, server }) => upstream === route.upstream && server === null);
  return routes.filter((route) => route.server !== null || !isHidden(route));
}
