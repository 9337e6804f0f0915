import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { Failure } from '../../../../protocol/failure.ts';
import type { Rule } from '../../../../protocol/gate.ts';
import {
  MCP_LIMITS,
  type McpServer,
  type SavedMcpServer,
  type SecretChoices,
  type ServerDefinition,
} from '../../../../protocol/mcp.ts';
import { GATE_ACTOR, type Gate } from '../../../gate/gate.ts';
import { type Database, newId } from '../../../store/database.ts';
import type { Secrets } from '../../../store/secrets/secrets.ts';
import { getTask } from '../../../store/tables/tasks.ts';
import {
  checkDefinition,
  checkServerName,
  getSecretPlan,
  listWarnings,
  outlineServer,
  type StoredDefinition,
  toStoredDefinition,
} from './definition.ts';
import { findSecrets } from './secrets/find.ts';
import { describeWithheldSecrets } from './secrets/launch.ts';
import { checkSecretChoices, NO_SECRET_CHOICES } from './secrets/plan.ts';
import { type PreparedRoute, SecretRoutes } from './secrets/routes.ts';
import { revokeRulesForName, revokeRulesOfServer } from './server-rules.ts';
import { buildServerView } from './server-view.ts';
import { SignInStore } from './sign-in/store.ts';
import { McpStatusCache } from './status-cache.ts';
import {
  addServer,
  copyServer,
  deleteServer,
  listOldCommands,
  listServers,
  type StoredMcpServer,
  setServerEnabled,
  setServerOutline,
} from './stored-servers.ts';

export const SERVER_CHANGED_MESSAGE =
  'Not run: its MCP server was changed, turned off or removed after the call was made.';

export interface NewServer {
  name: string;
  stored: StoredDefinition;
  enabled: boolean;
}

interface PlannedServer extends NewServer {
  old?: StoredMcpServer;
  revision: string;
  routes: PreparedRoute[];
}

function secretName(revision: string): string {
  return `mcp/${revision}`;
}

/**
 * Stores the MCP servers that the user has added. The database holds what may be shown, and the keychain the full
 * definition.
 */
export class McpRegistry {
  readonly statuses: McpStatusCache;
  readonly signIns: SignInStore;
  readonly #db: Database;
  readonly #secrets: Secrets;
  readonly #gate: Gate;
  readonly #secretRoutes: SecretRoutes;
  readonly #queue = pLimit(1);

  constructor(db: Database, secrets: Secrets, gate: Gate, ownPorts: Set<number> = new Set()) {
    this.#db = db;
    this.#secrets = secrets;
    this.#gate = gate;
    this.statuses = new McpStatusCache(db);
    this.signIns = new SignInStore(secrets, ownPorts);
    this.#secretRoutes = new SecretRoutes(db, secrets, gate);
  }

  all(): StoredMcpServer[] {
    return listServers(this.#db);
  }

  get(id: string): StoredMcpServer {
    const server = this.all().find((each) => each.id === id);
    if (!server) throw new Failure('not_found', `There is no MCP server ${id}. "guesthouse mcp list" lists them.`);
    return server;
  }

  /** Returns a task's servers, enabled or not. A project's server hides a global server of the same name. */
  listForTask(task: string): StoredMcpServer[] {
    return this.#listForProject(this.#getProject(task));
  }

  listEnabled(task: string): StoredMcpServer[] {
    return this.listForTask(task).filter(({ enabled }) => enabled);
  }

  async readDefinition({ revision }: StoredMcpServer): Promise<StoredDefinition> {
    const text = await this.#secrets.get(secretName(revision));
    if (!text) throw new Failure('not_found', 'its definition is no longer with the stored keys. Add it again.');
    return JSON.parse(text);
  }

  /**
   * Also returns the definition to launch, in which a command has only the secrets that the user let into the sandbox.
   */
  async prepareLaunch(
    server: StoredMcpServer,
    task: string | null,
  ): Promise<{ stored: StoredDefinition; definition: ServerDefinition }> {
    await this.upgradeOldCommands();
    const stored = await this.readDefinition(server);
    const plan = getSecretPlan(stored);
    return {
      stored,
      definition: plan ? this.#secretRoutes.buildCommand(plan, server.revision, task) : stored.definition,
    };
  }

  view(stored: StoredMcpServer, task?: string): McpServer {
    return buildServerView(stored, this.statuses.get(stored, task), this.signIns.getTokens(stored.revision).exist);
  }

  /** Logs a change of account, and drops what the server has told the earlier one. */
  recordSignIn(server: StoredMcpServer, change: 'signed in' | 'signed out', actor: string): void {
    this.#commit(actor, () => {
      this.statuses.clear(server);
      this.#audit(change, server, actor);
    });
  }

  /** Saves all of the servers or none. */
  async save(
    servers: readonly NewServer[],
    task: string | undefined,
    replace: boolean,
    actor: string,
  ): Promise<SavedMcpServer[]> {
    await this.upgradeOldCommands();
    for (const { name, stored } of servers) {
      checkServerName(name);
      checkDefinition(stored.definition);
      this.#checkChoices(stored);
      const refusal = describeWithheldSecrets(outlineServer(name, stored).secrets);
      if (refusal) throw new Failure('usage', `${name} was not added. ${refusal}`);
    }
    return this.#enqueueChange((revisions) =>
      this.#store(servers, task === undefined ? null : this.#getProject(task), replace, actor, revisions),
    );
  }

  /** Changes how the named secrets are handled. The user's earlier choices for those in `withdrawn` are dropped. */
  async chooseSecretHandling(
    id: string,
    news: SecretChoices,
    withdrawn: readonly string[],
    actor: string,
  ): Promise<SavedMcpServer> {
    await this.upgradeOldCommands();
    return this.#enqueueChange(async (revisions) => {
      const server = this.get(id);
      const { definition, filled, known, choices: old = NO_SECRET_CHOICES } = await this.readDefinition(server);
      const stays = (name: string): boolean =>
        ![...withdrawn, ...news.expose, ...Object.keys(news.routes)].includes(name);
      const routes = {
        ...Object.fromEntries(Object.entries(old.routes).filter(([name]) => stays(name))),
        ...news.routes,
      };
      this.#checkChoices({ definition, filled, choices: news });
      const stored = toStoredDefinition(
        definition,
        filled,
        { expose: [...old.expose.filter(stays), ...news.expose], routes },
        known,
      );
      return (await this.#store([{ ...server, stored }], server.project, true, actor, revisions))[0] as SavedMcpServer;
    });
  }

  /**
   * Looks for secrets in commands that were stored before routes could carry secrets. This reads the keychain, so it
   * runs only when servers are first needed. A server that cannot be read now cannot start either, and is tried again.
   */
  async upgradeOldCommands(): Promise<void> {
    for (const { id } of listOldCommands(this.#db)) {
      await this.#enqueueChange(async (revisions) => {
        const server = listOldCommands(this.#db).find((each) => each.id === id);
        if (!server) return;
        const { definition, filled } = await this.readDefinition(server);
        // An mcp-remote without a secret has always run in the sandbox, and does not leave it unasked.
        const hasSecret = definition.type === 'stdio' && findSecrets(definition).length > 0;
        const stored: StoredDefinition = hasSecret ? toStoredDefinition(definition, filled) : { definition, filled };
        if (stored.wasBridge)
          return void (await this.#store([{ ...server, stored }], server.project, true, GATE_ACTOR, revisions));
        // The server keeps its revision, and so its rules, since it only loses access to its secrets.
        const routes = await this.#secretRoutes.prepare(getSecretPlan(stored));
        this.#commit(GATE_ACTOR, () => {
          setServerOutline(this.#db, server.revision, outlineServer(server.name, stored));
          this.#secretRoutes.add(routes, server, GATE_ACTOR);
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
      setServerEnabled(this.#db, id, enabled);
      this.#audit(enabled ? 'enabled' : 'disabled', server, actor);
    });
  }

  /** Returns the patterns of the rules that were revoked with the server. */
  remove(id: string, actor: string): Promise<string[]> {
    return this.#enqueueChange(async () => {
      const server = this.get(id);
      return this.#commit(actor, () => {
        deleteServer(this.#db, id);
        this.#audit('removed', server, actor);
        return revokeRulesOfServer(this.#db, this.#gate, server, actor);
      });
    });
  }

  /**
   * Call this when tasks move to another project because their folders changed. With `bring`, the servers are copied
   * too. Allow rules are revoked where a name now means a different server.
   */
  followProjectChange(from: string, to: string, bring: boolean): void {
    this.#commit(GATE_ACTOR, () => {
      for (const { id, project } of this.all()) if (bring && project === from) copyServer(this.#db, id, to);
      const cameAlong = ({ task, project }: Rule): boolean =>
        task ? project !== to && this.#getProject(task) === to : bring && project === to;
      const now = this.#listForProject(to).map(({ revision }) => revision);
      for (const { name, revision } of this.#listForProject(from))
        if (!now.includes(revision)) revokeRulesForName(this.#gate, name, cameAlong, GATE_ACTOR);
    });
  }

  #listForProject(project: string): StoredMcpServer[] {
    const servers = this.all().filter((server) => server.project === null || server.project === project);
    return [...new Map(servers.map((server) => [server.name, server])).values()];
  }

  #getProject(task: string): string {
    return getTask(this.#db, task).project;
  }

  #checkChoices(stored: StoredDefinition): void {
    checkSecretChoices(stored.definition.type === 'stdio' ? stored.definition : null, stored.choices);
    this.#secretRoutes.check(getSecretPlan(stored));
  }

  async #store(
    servers: readonly NewServer[],
    project: string | null,
    replace: boolean,
    actor: string,
    revisions: string[],
  ): Promise<SavedMcpServer[]> {
    const plans: PlannedServer[] = [];
    for (const server of servers) {
      const old = this.all().find((each) => each.name === server.name && each.project === project);
      const before = old && (await this.readDefinition(old).catch(() => null));
      const now: StoredDefinition = JSON.parse(JSON.stringify(server.stored));
      const isSame = old && isDeepStrictEqual(before?.definition, now.definition);
      if (old && !isSame && !replace)
        throw new Failure('name_taken', `There is a different server named ${old.name} already. Nothing was added.`);
      const revision = isSame && isDeepStrictEqual(before?.choices, now.choices) ? old.revision : newId('d');
      plans.push({ ...server, old, revision, routes: [] });
    }
    if (this.all().length + plans.filter(({ old }) => !old).length > MCP_LIMITS.servers)
      throw new Failure('usage', `There can be ${MCP_LIMITS.servers} MCP servers. Remove one first.`);
    for (const plan of plans) {
      revisions.push(plan.revision);
      await this.#secrets.set(secretName(plan.revision), JSON.stringify(plan.stored));
      if (plan.revision !== plan.old?.revision)
        plan.routes = await this.#secretRoutes.prepare(getSecretPlan(plan.stored));
    }
    return this.#commit(actor, () => plans.map((plan) => this.#writeServer(plan, project, actor)));
  }

  #writeServer(plan: PlannedServer, project: string | null, actor: string): SavedMcpServer {
    const { name, stored, enabled, old, revision, routes } = plan;
    const warnings = listWarnings(stored);
    if (old?.revision === revision) return { server: this.view(old), change: 'unchanged', warnings, revoked: [] };
    const hadNamesake = this.all().some((server) => server.name === name);
    if (old) deleteServer(this.#db, old.id);
    this.#secretRoutes.removeStale(actor);
    const id = addServer(this.#db, { project, enabled, revision }, outlineServer(name, stored));
    const [server, change] = [this.get(id), old ? 'replaced' : 'added'] as const;
    this.#audit(change, server, actor);
    this.#secretRoutes.add(routes, server, actor);
    return {
      server: this.view(server),
      change,
      warnings,
      revoked: hadNamesake ? revokeRulesOfServer(this.#db, this.#gate, server, actor) : [],
    };
  }

  /** Makes a change in one transaction, and cancels the waiting calls to servers that it changed or removed. */
  #commit<T>(actor: string, change: () => T): T {
    return this.#gate.changePolicy(() => {
      const result = change();
      this.#secretRoutes.removeStale(actor);
      for (const action of this.#gate.actions.listOpen()) {
        const { subject, state, task } = action;
        if (subject?.class !== 'server' || state === 'running') continue;
        if (!this.listEnabled(task).some(({ revision }) => revision === subject.revision))
          this.#gate.abandon(action, 'cancelled', SERVER_CHANGED_MESSAGE);
      }
      this.#db.emit({ type: 'mcp/updated' });
      return result;
    });
  }

  /** Runs one change at a time. Afterwards, even if the change failed, the secrets that no server uses are deleted. */
  #enqueueChange<T>(change: (revisions: string[]) => Promise<T>): Promise<T> {
    return this.#queue(async () => {
      const revisions = this.all().map(({ revision }) => revision);
      try {
        return await change(revisions);
      } finally {
        const used = this.all().map(({ revision }) => revision);
        for (const revision of revisions.filter((each) => !used.includes(each))) {
          await this.signIns.forget(revision);
          await this.#secrets.set(secretName(revision), '');
        }
        await this.#secretRoutes.deleteOrphanedSecrets();
      }
    });
  }

  #audit(change: string, { id, name, remote, where, project, secrets }: StoredMcpServer, actor: string): void {
    const exposed = secrets.filter(({ fate }) => fate === 'exposed').map((secret) => secret.name);
    const detail = { change, id, name, remote, where, project, ...(exposed.length > 0 && { exposed }) };
    this.#gate.audit.append({ task: null, action: null, event: 'server', actor, tool: null, detail });
  }
}
