import type { Database } from '../../../store/database.ts';
import { findProjectPaths } from '../../../store/tables/projects.ts';
import { findTaskProject } from '../../../store/tables/tasks.ts';
import type { ToolCatalog } from './catalog.ts';

interface CachedServer {
  id: string;
  revision: string;
  remote: boolean;
}

/** The tools that a server last listed, and the problem that it last had. */
export interface CachedStatus {
  catalog: ToolCatalog | null;
  problem: string | null;
  checkedAt: number | null;
}

/** Remembers each MCP server's status, so that its tools are known without starting it. */
export class McpStatusCache {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** Without a task, this returns the latest status that any task has seen. */
  get(server: CachedServer, task?: string): CachedStatus {
    const sql = `SELECT catalog, problem, checked_at AS checkedAt FROM mcp_catalogs
      WHERE server = ?1 AND (?2 IS NULL OR heard_in = ?2) ORDER BY checked_at DESC LIMIT 1`;
    const scope = task ? this.#getScope(server, task) : null;
    const row = this.#db.get<Omit<CachedStatus, 'catalog'> & { catalog: string | null }>(sql, server.id, scope);
    return { problem: null, checkedAt: null, ...row, catalog: JSON.parse(row?.catalog ?? 'null') };
  }

  /** Saves a server's catalog, or its problem if `news` is a string. A problem leaves the last catalog in place. */
  save(server: CachedServer, task: string | null, news: ToolCatalog | string): void {
    const [catalog, problem] = typeof news === 'string' ? [null, news] : [JSON.stringify(news), null];
    this.#db.run(
      `INSERT INTO mcp_catalogs SELECT id, ?, ?, ?, ? FROM mcp_servers WHERE id = ? AND revision = ?
       ON CONFLICT DO UPDATE SET catalog = ifnull(excluded.catalog, catalog), problem = excluded.problem, checked_at = excluded.checked_at`,
      ...[this.#getScope(server, task), catalog, problem, Date.now(), server.id, server.revision],
    );
    this.#db.emit({ type: 'mcp/updated' });
  }

  /** Deletes the statuses of all servers with this definition, since a project's copy of a server shares its sign-in. */
  clear({ revision }: CachedServer): void {
    this.#db.run('DELETE FROM mcp_catalogs WHERE server IN (SELECT id FROM mcp_servers WHERE revision = ?)', revision);
  }

  /** Deletes the statuses that were cached for tasks which are gone. */
  forgetUnused(): void {
    this.#db.run("DELETE FROM mcp_catalogs WHERE heard_in GLOB 't_*' AND heard_in NOT IN (SELECT id FROM tasks)");
  }

  /**
   * Returns the key under which a server's status is cached. The output of a server in the sandbox may be written by
   * that task's agent, so it is never shared with another project.
   */
  #getScope({ remote }: CachedServer, task: string | null): string {
    if (remote) return '';
    const project = task === null ? null : findTaskProject(this.#db, task);
    if (task === null || project === null) return 'gone';
    return findProjectPaths(this.#db, project)?.length === 0 ? task : project;
  }
}
