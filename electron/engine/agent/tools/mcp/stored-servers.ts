import type { McpServer, ServerOutline } from '../../../../protocol/mcp.ts';
import { type Database, newId } from '../../../store/database.ts';
import { describeScope } from '../../../store/tables/projects.ts';

export interface StoredMcpServer extends ServerOutline, Pick<McpServer, 'id' | 'project' | 'scope' | 'enabled'> {
  /** An id that changes with each new definition. It also names the keychain entry that holds the definition. */
  revision: string;
}

type Row = Pick<StoredMcpServer, 'id' | 'project' | 'revision'> & {
  enabled: number;
  outline: string;
  paths: string | null;
};

const SELECT = `SELECT mcp_servers.id, project, enabled, revision, outline, paths
  FROM mcp_servers LEFT JOIN projects ON projects.id = project`;

function fromRow({ outline, paths, enabled, ...row }: Row): StoredMcpServer {
  const scope = describeScope(paths);
  const { secrets = [], ...shown }: ServerOutline = JSON.parse(outline);
  return { ...row, ...shown, secrets, scope, enabled: enabled === 1 };
}

export function listServers(db: Database): StoredMcpServer[] {
  return db.all<Row>(`${SELECT} ORDER BY name, project`).map(fromRow);
}

/** Returns the commands that were stored before routes could carry secrets. */
export function listOldCommands(db: Database): StoredMcpServer[] {
  return db.all<Row>(`${SELECT} WHERE NOT outline ->> '$.remote' AND outline -> '$.secrets' IS NULL`).map(fromRow);
}

/** Returns the new server's id. */
export function addServer(
  db: Database,
  { project, enabled, revision }: Pick<StoredMcpServer, 'project' | 'enabled' | 'revision'>,
  outline: ServerOutline,
): string {
  const id = newId('s');
  const sql = 'INSERT INTO mcp_servers VALUES (?, ?, ?, ?, ?, ?)';
  db.run(sql, id, outline.name, project, Number(enabled), revision, JSON.stringify(outline));
  return id;
}

/** Does nothing if the project has a server of that name. */
export function copyServer(db: Database, id: string, project: string): void {
  const sql =
    'INSERT OR IGNORE INTO mcp_servers SELECT ?, name, ?, enabled, revision, outline FROM mcp_servers WHERE id = ?';
  db.run(sql, newId('s'), project, id);
}

export function setServerOutline(db: Database, revision: string, outline: ServerOutline): void {
  db.run('UPDATE mcp_servers SET outline = ? WHERE revision = ?', JSON.stringify(outline), revision);
}

export function setServerEnabled(db: Database, id: string, enabled: boolean): void {
  db.run('UPDATE mcp_servers SET enabled = ? WHERE id = ?', Number(enabled), id);
}

export function deleteServer(db: Database, id: string): void {
  db.run('DELETE FROM mcp_servers WHERE id = ?', id);
}
