import type { McpServer, ServerOutline } from '../../../../protocol/mcp.ts';
import type { Database } from '../../../store/database.ts';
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
