import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { Failure } from '../../../protocol/failure.ts';
import type { Rule } from '../../../protocol/gate.ts';
import {
  MCP_LIMITS,
  type Saved,
  type SecretChoices,
  type Server,
  type ServerDefinition,
  type ServerOutline,
} from '../../../protocol/mcp.ts';
import { GATE, type Gate } from '../../gate/gate.ts';
import { prefixOf } from '../../gate/verdict/naming.ts';
import { type Database, newId } from '../../store/database.ts';
import type { Secrets } from '../../store/secrets.ts';
import { describeScope, findProjectPaths } from '../../store/tables/projects.ts';
import { findTaskProject, getTask } from '../../store/tables/tasks.ts';
import type { Catalog } from './catalog.ts';
import { checkDefinition, checkName, outlineOf, planOf, type Sealed, seal, warningsOf } from './definition.ts';
import { Carriers, type NewCarrier } from './secrets/carriers.ts';
import { withholding } from './secrets/launch.ts';
import { checkChoices, NO_CHOICES } from './secrets/plan.ts';

export const CHANGED = 'Not run: its MCP server was changed, turned off or removed after the call was made.';

export interface StoredServer extends ServerOutline, Pick<Server, 'id' | 'project' | 'scope' | 'enabled'> {
  /** An id that changes with each new definition. It also names the keychain entry that holds the definition. */
  revision: string;
}

/** The tools that a server last listed, and the problem that it last had. */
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

interface Planned extends NewServer {
  old?: StoredServer;
  revision: string;
  carriers: NewCarrier[];
}

type Row = Pick<StoredServer, 'id' | 'project' | 'revision'> & {
  enabled: number;
  outline: string;
  paths: string | null;
};

const SELECT = `SELECT mcp_servers.id, project, enabled, revision, outline, paths
  FROM mcp_servers LEFT JOIN projects ON projects.id = project`;

function fromRow({ outline, paths, enabled, ...row }: Row): StoredServer {
  const scope = describeScope(paths);
  const { secrets = [], ...shown }: ServerOutline = JSON.parse(outline);
  return { ...row, ...shown, secrets, scope, enabled: enabled === 1 };
}

function secretName(revision: string): string {
  return `mcp/${revision}`;
}

/**
 * Stores the MCP servers that the user has added. The database holds what may be shown, and the keychain the full
 * definition.
 */
export class Registry {
  readonly #db: Database;
  readonly #secrets: Secrets;
  readonly #gate: Gate;
  readonly #carriers: Carriers;
  readonly #queue = pLimit(1);

  constructor(db: Database, secrets: Secrets, gate: Gate) {
    this.#db = db;
    this.#secrets = secrets;
    this.#gate = gate;
    this.#carriers = new Carriers(db, secrets, gate);
  }

  all(): StoredServer[] {
    return this.#db.all<Row>(`${SELECT} ORDER BY name, project`).map(fromRow);
  }

  get(id: string): StoredServer {
    const server = this.all().find((each) => each.id === id);
    if (!server) throw new Failure('not_found', `There is no MCP server ${id}. "guesthouse mcp list" lists them.`);
    return server;
  }

  /** Returns a task's servers, enabled or not. A project's server hides a global server of the same name. */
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

  /**
   * Also returns the definition to launch, in which a command has only the secrets that the user let into the sandbox.
   */
  async open(server: StoredServer, task: string | null): Promise<{ sealed: Sealed; definition: ServerDefinition }> {
    await this.upgrade();
    const sealed = await this.unseal(server);
    const plan = planOf(sealed);
    return { sealed, definition: plan ? this.#carriers.commandFor(plan, server.revision, task) : sealed.definition };
  }

  /** Without a task, this returns the latest status that any task has seen. */
  memoryOf(server: StoredServer, task?: string): Memory {
    const sql = `SELECT catalog, problem, checked_at AS checkedAt FROM mcp_catalogs
      WHERE server = ?1 AND (?2 IS NULL OR heard_in = ?2) ORDER BY checked_at DESC LIMIT 1`;
    const place = task ? this.#heardIn(server, task) : null;
    const row = this.#db.get<Omit<Memory, 'catalog'> & { catalog: string | null }>(sql, server.id, place);
    return { problem: null, checkedAt: null, ...row, catalog: JSON.parse(row?.catalog ?? 'null') };
  }

  /** Saves a server's catalog, or its problem if `news` is a string. A problem leaves the last catalog in place. */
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
    return {
      ...server,
      ...memory,
      problem: withholding(server.secrets) ?? memory.problem,
      tools,
      notes: catalog?.notes ?? [],
    };
  }

  /** Saves all of the servers or none. */
  async save(
    servers: readonly NewServer[],
    task: string | undefined,
    replace: boolean,
    actor: string,
  ): Promise<Saved[]> {
    await this.upgrade();
    for (const { name, sealed } of servers) {
      checkName(name);
      checkDefinition(sealed.definition);
      this.#checkChoices(sealed);
      const refusal = withholding(outlineOf(name, sealed).secrets);
      if (refusal) throw new Failure('usage', `${name} was not added. ${refusal}`);
    }
    return this.#changing((revisions) =>
      this.#store(servers, task === undefined ? null : this.#projectOf(task), replace, actor, revisions),
    );
  }

  /** Changes how the named secrets are handled. The user's earlier choices for those in `withdrawn` are dropped. */
  async choose(id: string, news: SecretChoices, withdrawn: readonly string[], actor: string): Promise<Saved> {
    await this.upgrade();
    return this.#changing(async (revisions) => {
      const server = this.get(id);
      const { definition, filled, known, choices: old = NO_CHOICES } = await this.unseal(server);
      const stays = (name: string): boolean =>
        ![...withdrawn, ...news.expose, ...Object.keys(news.routes)].includes(name);
      const routes = {
        ...Object.fromEntries(Object.entries(old.routes).filter(([name]) => stays(name))),
        ...news.routes,
      };
      this.#checkChoices({ definition, filled, choices: news });
      const sealed = seal(definition, filled, { expose: [...old.expose.filter(stays), ...news.expose], routes }, known);
      return (await this.#store([{ ...server, sealed }], server.project, true, actor, revisions))[0] as Saved;
    });
  }

  /**
   * Looks for secrets in commands that were stored before routes could carry secrets. This reads the keychain, so it
   * runs only when servers are first needed. A server that cannot be read now cannot start either, and is tried again.
   */
  async upgrade(): Promise<void> {
    const next = (): StoredServer[] =>
      this.#db.all<Row>(`${SELECT} WHERE NOT outline ->> '$.remote' AND outline -> '$.secrets' IS NULL`).map(fromRow);
    for (const { id } of next()) {
      await this.#changing(async (revisions) => {
        const server = next().find((each) => each.id === id);
        if (!server) return;
        const { definition, filled } = await this.unseal(server);
        const sealed = seal(definition, filled);
        if (sealed.wasBridge)
          return void (await this.#store([{ ...server, sealed }], server.project, true, GATE, revisions));
        // The server keeps its revision, and so its rules, since it only loses access to its secrets.
        const carriers = await this.#carriers.prepare(planOf(sealed));
        const outline = JSON.stringify(outlineOf(server.name, sealed));
        this.#commit(GATE, () => {
          this.#db.run('UPDATE mcp_servers SET outline = ? WHERE revision = ?', outline, server.revision);
          this.#carriers.add(carriers, server, GATE);
        });
      }).catch((error) => {
        if (!(error instanceof Failure)) throw error;
      });
    }
  }

  setEnabled(id: string, enabled: boolean, actor: string): void {
    const server = this.get(id);
    if (server.enabled === enabled) return;
    this.#commit(actor, () => {
      this.#db.run('UPDATE mcp_servers SET enabled = ? WHERE id = ?', Number(enabled), id);
      this.#record(enabled ? 'enabled' : 'disabled', server, actor);
    });
  }

  /** Returns the patterns of the rules that were revoked with the server. */
  remove(id: string, actor: string): Promise<string[]> {
    return this.#changing(async () => {
      const server = this.get(id);
      return this.#commit(actor, () => {
        this.#db.run('DELETE FROM mcp_servers WHERE id = ?', id);
        this.#record('removed', server, actor);
        return this.#revokeFor(server, actor);
      });
    });
  }

  /**
   * Call this when tasks move to another project because their folders changed. With `bring`, the servers are copied
   * too. Allow rules are revoked where a name now means a different server.
   */
  follow(from: string, to: string, bring: boolean): void {
    this.#commit(GATE, () => {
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
    return getTask(this.#db, task).project;
  }

  /**
   * Returns the key under which a server's status is cached. The output of a server in the sandbox may be written by
   * that task's agent, so it is never shared with another project.
   */
  #heardIn({ remote }: StoredServer, task: string | null): string {
    if (remote) return '';
    const project = task === null ? null : findTaskProject(this.#db, task);
    if (task === null || project === null) return 'gone';
    return findProjectPaths(this.#db, project)?.length === 0 ? task : project;
  }

  #checkChoices(sealed: Sealed): void {
    checkChoices(sealed.definition.type === 'stdio' ? sealed.definition : null, sealed.choices);
    this.#carriers.check(planOf(sealed));
  }

  async #store(
    servers: readonly NewServer[],
    project: string | null,
    replace: boolean,
    actor: string,
    revisions: string[],
  ): Promise<Saved[]> {
    const plans: Planned[] = [];
    for (const server of servers) {
      const old = this.all().find((each) => each.name === server.name && each.project === project);
      const before = old && (await this.unseal(old).catch(() => null));
      const now: Sealed = JSON.parse(JSON.stringify(server.sealed));
      const isSame = old && isDeepStrictEqual(before?.definition, now.definition);
      if (old && !isSame && !replace)
        throw new Failure('name_taken', `There is a different server named ${old.name} already. Nothing was added.`);
      const revision = isSame && isDeepStrictEqual(before?.choices, now.choices) ? old.revision : newId('d');
      plans.push({ ...server, old, revision, carriers: [] });
    }
    if (this.all().length + plans.filter(({ old }) => !old).length > MCP_LIMITS.servers)
      throw new Failure('usage', `There can be ${MCP_LIMITS.servers} MCP servers. Remove one first.`);
    for (const plan of plans) {
      revisions.push(plan.revision);
      await this.#secrets.set(secretName(plan.revision), JSON.stringify(plan.sealed));
      if (plan.revision !== plan.old?.revision) plan.carriers = await this.#carriers.prepare(planOf(plan.sealed));
    }
    return this.#commit(actor, () => plans.map((plan) => this.#put(plan, project, actor)));
  }

  #put(plan: Planned, project: string | null, actor: string): Saved {
    const { name, sealed, enabled, old, revision, carriers } = plan;
    const warnings = warningsOf(sealed);
    if (old?.revision === revision) return { server: this.view(old), change: 'unchanged', warnings, revoked: [] };
    const hadNamesake = this.all().some((server) => server.name === name);
    const id = newId('s');
    if (old) this.#db.run('DELETE FROM mcp_servers WHERE id = ?', old.id);
    this.#carriers.settle(actor);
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
    this.#carriers.add(carriers, server, actor);
    return { server: this.view(server), change, warnings, revoked: hadNamesake ? this.#revokeFor(server, actor) : [] };
  }

  /** Revokes a server's allow rules, so that another server with the same name does not inherit them. */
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

  /** Makes a change in one transaction, and cancels the waiting calls to servers that it changed or removed. */
  #commit<T>(actor: string, change: () => T): T {
    return this.#gate.changePolicy(() => {
      const result = change();
      this.#carriers.settle(actor);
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

  /** Runs one change at a time. Afterwards, even if the change failed, the secrets that no server uses are deleted. */
  #changing<T>(change: (revisions: string[]) => Promise<T>): Promise<T> {
    return this.#queue(async () => {
      const revisions = this.all().map(({ revision }) => revision);
      try {
        return await change(revisions);
      } finally {
        const used = this.all().map(({ revision }) => revision);
        for (const revision of revisions)
          if (!used.includes(revision)) await this.#secrets.set(secretName(revision), '');
        await this.#carriers.tidy();
      }
    });
  }

  #record(change: string, { id, name, remote, where, project, secrets }: StoredServer, actor: string): void {
    const exposed = secrets.filter(({ fate }) => fate === 'exposed').map((secret) => secret.name);
    const detail = { change, id, name, remote, where, project, ...(exposed.length > 0 && { exposed }) };
    this.#gate.audit.append({ task: null, action: null, event: 'server', actor, tool: null, detail });
  }
}
