import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { Failure } from '../../../protocol/failure.ts';
import type { Rule } from '../../../protocol/gate.ts';
import { MCP_LIMITS, type Saved, type Server, type ServerOutline } from '../../../protocol/mcp.ts';
import { GATE, type Gate } from '../../gate/gate.ts';
import { type Database, newId } from '../../store/database.ts';
import type { Secrets } from '../../store/secrets.ts';
import { type Catalog, prefixOf } from './catalog.ts';
import { checkDefinition, checkName, outlineOf, type Sealed, warningsOf } from './definition.ts';

export const CHANGED = 'Not run: its MCP server was changed, turned off or removed after the call was made.';

export interface StoredServer extends ServerOutline, Pick<Server, 'id' | 'project' | 'scope' | 'enabled'> {
  /** New for each definition, and the name of the secret that holds it. */
  revision: string;
}

/** What a server said when it was last used. */
export interface Memory {
  catalog: Catalog | null;
  problem: string | null;
  checkedAt: number | null;
}

export interface NewServer {
  name: string;
  sealed: Sealed;
  enabled: boolean;
}

type Row = Pick<StoredServer, 'id' | 'project' | 'revision'> & {
  enabled: number;
  outline: string;
  paths: string | null;
};

const SELECT = `SELECT mcp_servers.id, project, enabled, revision, outline, paths
  FROM mcp_servers LEFT JOIN projects ON projects.id = project`;

function fromRow({ outline, paths, enabled, ...row }: Row): StoredServer {
  const scope = paths ? (JSON.parse(paths) as string[]).join(', ') || 'tasks with no folder' : 'everywhere';
  return { ...row, ...(JSON.parse(outline) as ServerOutline), scope, enabled: enabled === 1 };
}

function secretName(revision: string): string {
  return `mcp/${revision}`;
}

/** The servers that the user has added. The database has what may be shown of each, and the secrets have the rest. */
export class Registry {
  readonly #db: Database;
  readonly #secrets: Secrets;
  readonly #gate: Gate;
  readonly #queue = pLimit(1);

  constructor(db: Database, secrets: Secrets, gate: Gate) {
    this.#db = db;
    this.#secrets = secrets;
    this.#gate = gate;
  }

  all(): StoredServer[] {
    return this.#db.all<Row>(`${SELECT} ORDER BY name, project`).map(fromRow);
  }

  get(id: string): StoredServer {
    const server = this.all().find((each) => each.id === id);
    if (!server) throw new Failure('not_found', `There is no MCP server ${id}. "guesthouse mcp list" lists them.`);
    return server;
  }

  /** Enabled or not. A project's own server hides one of the same name that all tasks have. */
  of(task: string): StoredServer[] {
    return this.#ofProject(this.#projectOf(task));
  }

  inForce(task: string): StoredServer[] {
    return this.of(task).filter(({ enabled }) => enabled);
  }

  async unseal({ revision }: StoredServer): Promise<Sealed> {
    const text = await this.#secrets.get(secretName(revision));
    if (!text) throw new Failure('not_found', 'its definition is no longer with the stored keys. Add it again.');
    return JSON.parse(text);
  }

  /** Without a task, the latest that any has heard. */
  memoryOf(server: StoredServer, task?: string): Memory {
    const sql = `SELECT catalog, problem, checked_at AS checkedAt FROM mcp_catalogs
      WHERE server = ?1 AND (?2 IS NULL OR heard_in = ?2) ORDER BY checked_at DESC LIMIT 1`;
    const place = task ? this.#heardIn(server, task) : null;
    const row = this.#db.get<Omit<Memory, 'catalog'> & { catalog: string | null }>(sql, server.id, place);
    return { problem: null, checkedAt: null, ...row, catalog: JSON.parse(row?.catalog ?? 'null') };
  }

  /** A problem leaves the tools as they were last heard. */
  remember(server: StoredServer, task: string | null, news: Catalog | string): void {
    const [catalog, problem] = typeof news === 'string' ? [null, news] : [JSON.stringify(news), null];
    this.#db.run(
      `INSERT INTO mcp_catalogs SELECT id, ?, ?, ?, ? FROM mcp_servers WHERE id = ? AND revision = ?
       ON CONFLICT DO UPDATE SET catalog = ifnull(excluded.catalog, catalog), problem = excluded.problem, checked_at = excluded.checked_at`,
      ...[this.#heardIn(server, task), catalog, problem, Date.now(), server.id, server.revision],
    );
    this.#db.emit({ type: 'mcp/updated' });
  }

  view(stored: StoredServer, task?: string): Server {
    const { revision: _revision, ...server } = stored;
    const { catalog, ...memory } = this.memoryOf(stored, task);
    const tools = catalog?.tools.map(({ name, description }) => ({ name, description })) ?? null;
    return { ...server, ...memory, tools, notes: catalog?.notes ?? [] };
  }

  /** Saves all of them or none. */
  save(servers: readonly NewServer[], task: string | undefined, replace: boolean, actor: string): Promise<Saved[]> {
    return this.#changing(async (revisions) => {
      const project = task === undefined ? null : this.#projectOf(task);
      const plans: (NewServer & { old?: StoredServer; revision: string })[] = [];
      for (const server of servers) {
        checkName(server.name);
        checkDefinition(server.sealed.definition);
        const old = this.all().find((each) => each.name === server.name && each.project === project);
        const before = old && (await this.unseal(old).catch(() => null));
        const isSame =
          old && isDeepStrictEqual(before?.definition, JSON.parse(JSON.stringify(server.sealed.definition)));
        if (old && !isSame && !replace)
          throw new Failure('name_taken', `There is a different server named ${old.name} already. Nothing was added.`);
        plans.push({ ...server, old, revision: isSame ? old.revision : newId('d') });
      }
      if (this.all().length + plans.filter(({ old }) => !old).length > MCP_LIMITS.servers)
        throw new Failure('usage', `There can be ${MCP_LIMITS.servers} MCP servers. Remove one first.`);
      for (const { revision, sealed } of plans) {
        revisions.push(revision);
        await this.#secrets.set(secretName(revision), JSON.stringify(sealed));
      }
      return this.#commit(() => plans.map((plan) => this.#put(plan, project, actor)));
    });
  }

  setEnabled(id: string, enabled: boolean, actor: string): void {
    const server = this.get(id);
    if (server.enabled === enabled) return;
    this.#commit(() => {
      this.#db.run('UPDATE mcp_servers SET enabled = ? WHERE id = ?', Number(enabled), id);
      this.#record(enabled ? 'enabled' : 'disabled', server, actor);
    });
  }

  /** Returns the patterns of the rules that went with it. */
  remove(id: string, actor: string): Promise<string[]> {
    return this.#changing(async () => {
      const server = this.get(id);
      return this.#commit(() => {
        this.#db.run('DELETE FROM mcp_servers WHERE id = ?', id);
        this.#record('removed', server, actor);
        return this.#revokeFor(server, actor);
      });
    });
  }

  /** For tasks that move to another project because their folders changed. With `bring`, their servers go along. */
  follow(from: string, to: string, bring: boolean): void {
    this.#commit(() => {
      const sql =
        'INSERT OR IGNORE INTO mcp_servers SELECT ?, name, ?, enabled, revision, outline FROM mcp_servers WHERE id = ?';
      for (const { id, project } of this.all()) if (bring && project === from) this.#db.run(sql, newId('s'), to, id);
      const cameAlong = ({ task, project }: Rule): boolean =>
        task ? project !== to && this.#projectOf(task) === to : bring && project === to;
      const now = this.#ofProject(to).map(({ revision }) => revision);
      for (const { name, revision } of this.#ofProject(from))
        if (!now.includes(revision)) this.#revoke(name, cameAlong, GATE);
    });
  }

  #ofProject(project: string): StoredServer[] {
    const servers = this.all().filter((server) => server.project === null || server.project === project);
    return [...new Map(servers.map((server) => [server.name, server])).values()];
  }

  #projectOf(task: string): string {
    const row = this.#db.get<{ project: string }>('SELECT project FROM tasks WHERE id = ? AND trash IS NULL', task);
    if (!row) throw new Failure('not_found', `There is no task ${task}. "guesthouse tasks" lists them.`);
    return row.project;
  }

  /** What comes out of a sandbox may be that agent's own words, so it is never told to the agent of another project. */
  #heardIn({ remote }: StoredServer, task: string | null): string {
    if (remote) return '';
    const sql =
      "SELECT iif(paths = '[]', tasks.id, project) AS place FROM tasks JOIN projects ON projects.id = project WHERE tasks.id = ?";
    return this.#db.get<{ place: string }>(sql, task)?.place ?? 'gone';
  }

  #put(plan: NewServer & { old?: StoredServer; revision: string }, project: string | null, actor: string): Saved {
    const { name, sealed, enabled, old, revision } = plan;
    const warnings = warningsOf(sealed.definition);
    if (old?.revision === revision) return { server: this.view(old), change: 'unchanged', warnings, revoked: [] };
    const hadNamesake = this.all().some((server) => server.name === name);
    const id = newId('s');
    if (old) this.#db.run('DELETE FROM mcp_servers WHERE id = ?', old.id);
    const outline = JSON.stringify(outlineOf(name, sealed));
    this.#db.run(
      'INSERT INTO mcp_servers VALUES (?, ?, ?, ?, ?, ?)',
      id,
      name,
      project,
      Number(enabled),
      revision,
      outline,
    );
    const [server, change] = [this.get(id), old ? 'replaced' : 'added'] as const;
    this.#record(change, server, actor);
    return { server: this.view(server), change, warnings, revoked: hadNamesake ? this.#revokeFor(server, actor) : [] };
  }

  /** A yes to one server is none to the next that has its name. */
  #revoke(name: string, within: (rule: Rule) => boolean, actor: string): string[] {
    const isAbout = (pattern: string): boolean =>
      pattern.startsWith(prefixOf(name)) || [`mcp__${name}*`, `mcp__${name}_*`].includes(pattern);
    const rules = this.#gate.rules
      .list()
      .filter((rule) => rule.effect === 'allow' && rule.kind === 'tool' && isAbout(rule.pattern) && within(rule));
    for (const { id } of rules) this.#gate.rules.revoke(id, actor);
    return rules.map(({ pattern }) => pattern);
  }

  #revokeFor({ name, project }: StoredServer, actor: string): string[] {
    const overlaps = (rule: Rule): boolean =>
      project === null || rule.project === null || (rule.task ? this.#projectOf(rule.task) : rule.project) === project;
    return this.#revoke(name, overlaps, actor);
  }

  /** Makes a change, and withdraws the calls that were meant for a server as it was before. */
  #commit<T>(change: () => T): T {
    return this.#gate.changePolicy(() => {
      const result = change();
      for (const action of this.#gate.actions.open()) {
        const { subject, state, task } = action;
        if (subject?.class !== 'server' || state === 'running') continue;
        if (!this.inForce(task).some(({ revision }) => revision === subject.revision))
          this.#gate.abandon(action, 'cancelled', CHANGED);
      }
      this.#db.emit({ type: 'mcp/updated' });
      return result;
    });
  }

  /** One change at a time. Afterwards, whether it failed or not, no secret is left that no server uses. */
  #changing<T>(change: (revisions: string[]) => Promise<T>): Promise<T> {
    return this.#queue(async () => {
      const revisions = this.all().map(({ revision }) => revision);
      try {
        return await change(revisions);
      } finally {
        const used = this.all().map(({ revision }) => revision);
        for (const revision of revisions)
          if (!used.includes(revision)) await this.#secrets.set(secretName(revision), '');
      }
    });
  }

  #record(change: string, { id, name, remote, where, project }: StoredServer, actor: string): void {
    const detail = { change, id, name, remote, where, project };
    this.#gate.audit.append({ task: null, action: null, event: 'server', actor, tool: null, detail });
  }
}
