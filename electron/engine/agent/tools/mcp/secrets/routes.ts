import { Failure } from '../../../../../protocol/failure.ts';
import type { Gate } from '../../../../gate/gate.ts';
import { Routes, toRouteSecretName } from '../../../../network/routes/routes.ts';
import { listOrphanedServerRoutes, listRoutesByRevision, listTaskRoutes } from '../../../../network/routes/table.ts';
import { type Database, newId } from '../../../../store/database.ts';
import type { Secrets } from '../../../../store/secrets/secrets.ts';
import type { StdioDefinition } from './find.ts';
import { buildLaunchCommand, groupStandIns } from './launch.ts';
import type { SecretPlan } from './plan.ts';

/** A route whose secret is in the keychain, but which has no database row yet. */
export interface PreparedRoute {
  id: string;
  upstream: string;
  readOnly: boolean;
}

/**
 * Manages the routes that keep MCP servers' secrets out of the sandbox: the server gets a stand-in, and the route swaps
 * in the real secret. Each route belongs to one revision of a definition, and is deleted with it.
 */
export class SecretRoutes {
  readonly #db: Database;
  readonly #secrets: Secrets;
  readonly #gate: Gate;
  readonly #routes: Routes;
  /** The ids of routes that have a secret in the keychain, but may have no database row. */
  readonly #maybeOrphaned = new Set<string>();

  constructor(db: Database, secrets: Secrets, gate: Gate) {
    this.#db = db;
    this.#secrets = secrets;
    this.#gate = gate;
    this.#routes = new Routes({ db, secrets, gate });
  }

  /** Throws if the user has named a route that does not exist. */
  check(plan: SecretPlan | null): void {
    for (const secret of plan?.secrets ?? []) {
      const wanted = secret.fate === 'route' ? secret.route : undefined;
      if (wanted !== undefined && !this.#routes.list().some(({ name, server }) => name === wanted && server === null))
        throw new Failure('not_found', `There is no such route for ${secret.name}. "guesthouse routes" lists them.`);
    }
  }

  /** Stores the routes' secrets. This waits for the keychain, so it must happen before the transaction. */
  async prepare(plan: SecretPlan | null): Promise<PreparedRoute[]> {
    const prepared: PreparedRoute[] = [];
    for (const [upstream, standIns] of plan ? groupStandIns(plan) : []) {
      const id = newId('c');
      this.#maybeOrphaned.add(id);
      await this.#secrets.set(toRouteSecretName(id), JSON.stringify(standIns));
      // A recreated route to an upstream stays read-only, until the user makes it writable.
      prepared.push({ id, upstream, readOnly: this.#gate.audit.wasServerRouteReadOnly(upstream) });
    }
    return prepared;
  }

  /** Call this in the transaction that stores the server. */
  add(prepared: readonly PreparedRoute[], server: { name: string; revision: string }, actor: string): void {
    for (const route of prepared) this.#routes.addForServer(route, server, actor);
  }

  /**
   * Ends the routes of servers that are gone, hidden or turned off. Call this in the transaction that changes servers.
   */
  removeStale(actor: string): void {
    for (const route of listOrphanedServerRoutes(this.#db)) {
      this.#maybeOrphaned.add(route.id);
      this.#routes.deleteAndRevoke(route, actor);
    }
    this.#routes.revokeStalePermissions(actor);
    this.#db.emit({ type: 'routes/updated' });
  }

  /** Deletes the keychain entries that no route uses. */
  async deleteOrphanedSecrets(): Promise<void> {
    for (const id of this.#maybeOrphaned) {
      if (!this.#routes.list().some((route) => route.id === id)) await this.#secrets.set(toRouteSecretName(id), '');
      this.#maybeOrphaned.delete(id);
    }
  }

  buildCommand(plan: SecretPlan, revision: string, task: string | null): StdioDefinition {
    const users = task === null ? [] : listTaskRoutes(this.#db, task).filter(({ server }) => server === null);
    return buildLaunchCommand(plan, listRoutesByRevision(this.#db, revision), users);
  }
}
