import { Failure } from '../../../../protocol/failure.ts';
import type { Gate } from '../../../gate/gate.ts';
import { Routes, secretNameOf } from '../../../network/routes/routes.ts';
import { listOrphanedServerRoutes, routesOf, routesOfRevision } from '../../../network/routes/table.ts';
import { type Database, newId } from '../../../store/database.ts';
import type { Secrets } from '../../../store/secrets.ts';
import type { Command } from './find.ts';
import { commandToLaunch, standInsOf } from './launch.ts';
import type { Plan } from './plan.ts';

/** A route whose secret is in the keychain, but which has no database row yet. */
export interface NewCarrier {
  id: string;
  upstream: string;
  readOnly: boolean;
}

/**
 * Manages the routes that keep MCP servers' secrets out of the sandbox: the server gets a stand-in, and the route swaps
 * in the real secret. Each route belongs to one revision of a definition, and is deleted with it.
 */
export class Carriers {
  readonly #db: Database;
  readonly #secrets: Secrets;
  readonly #gate: Gate;
  readonly #routes: Routes;
  /** The ids of routes that have a secret in the keychain, but may have no database row. */
  readonly #doubtful = new Set<string>();

  constructor(db: Database, secrets: Secrets, gate: Gate) {
    this.#db = db;
    this.#secrets = secrets;
    this.#gate = gate;
    this.#routes = new Routes({ db, secrets, gate });
  }

  /** Throws if the user has named a route that does not exist. */
  check(plan: Plan | null): void {
    for (const secret of plan?.secrets ?? []) {
      const wanted = secret.fate === 'route' ? secret.route : undefined;
      if (wanted !== undefined && !this.#routes.list().some(({ name, server }) => name === wanted && server === null))
        throw new Failure('not_found', `There is no such route for ${secret.name}. "guesthouse routes" lists them.`);
    }
  }

  /** Stores the routes' secrets. This waits for the keychain, so it must happen before the transaction. */
  async prepare(plan: Plan | null): Promise<NewCarrier[]> {
    const prepared: NewCarrier[] = [];
    for (const [upstream, standIns] of plan ? standInsOf(plan) : []) {
      const id = newId('c');
      this.#doubtful.add(id);
      await this.#secrets.set(secretNameOf(id), JSON.stringify(standIns));
      // A recreated route to an upstream stays read-only, until the user makes it writable.
      prepared.push({ id, upstream, readOnly: this.#gate.audit.wasServerRouteReadOnly(upstream) });
    }
    return prepared;
  }

  /** Call this in the transaction that stores the server. */
  add(prepared: readonly NewCarrier[], server: { name: string; revision: string }, actor: string): void {
    for (const route of prepared) this.#routes.addForServer(route, server, actor);
  }

  /**
   * Ends the routes of servers that are gone, hidden or turned off. Call this in the transaction that changes servers.
   */
  settle(actor: string): void {
    for (const route of listOrphanedServerRoutes(this.#db)) {
      this.#doubtful.add(route.id);
      this.#routes.delete(route, actor);
    }
    this.#routes.settle(actor);
    this.#db.emit({ type: 'routes/updated' });
  }

  /** Deletes the keychain entries that no route uses. */
  async tidy(): Promise<void> {
    for (const id of this.#doubtful) {
      if (!this.#routes.list().some((route) => route.id === id)) await this.#secrets.set(secretNameOf(id), '');
      this.#doubtful.delete(id);
    }
  }

  commandFor(plan: Plan, revision: string, task: string | null): Command {
    const users = task === null ? [] : routesOf(this.#db, task).filter(({ server }) => server === null);
    return commandToLaunch(plan, routesOfRevision(this.#db, revision), users);
  }
}
