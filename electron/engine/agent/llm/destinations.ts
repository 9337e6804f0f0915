import { Failure } from '../../../protocol/failure.ts';
import { getProvider, type ModelVariables, type Provider, type ServerChoice } from '../../../protocol/models.ts';
import type { TaskServer } from '../../../protocol/usage.ts';
import type { Database } from '../../store/database.ts';
import { getTaskDestination, setTaskDestination } from '../../store/tables/tasks.ts';
import type { AddressResolver, ServerLocation } from './addresses.ts';
import type { ModelServers } from './model-servers.ts';

/** The task has no model server that it may send to. The message already says how to move the task. */
export class NoModelServerError extends Failure {
  constructor(task: string, cause: string) {
    super('model_not_configured', `${cause}, so nothing was sent. ${describeHowToMove(task)}`);
  }
}

export function describeHowToMove(task: string): string {
  return `To move the task and its whole conversation, choose a server under the chat, or run "guesthouse model ${task} --server NAME" (or --url ADDRESS).`;
}

/**
 * Tracks which model server each task's conversation goes to. A task is given its URL once. After that only `set`
 * changes it, never a setting or a client's variable.
 */
export class Destinations {
  readonly #db: Database;
  readonly #servers: ModelServers;
  readonly #addresses: AddressResolver;

  constructor(db: Database, servers: ModelServers, addresses: AddressResolver) {
    this.#db = db;
    this.#servers = servers;
    this.#addresses = addresses;
  }

  view(task: string): TaskServer | null {
    const { url, server: id } = getTaskDestination(this.#db, task);
    if (url === null) return null;
    const server = this.#servers.findById(id);
    const state = server ? (server.url === url ? 'ready' : 'changed') : id === null ? 'ready' : 'removed';
    return { name: server?.name ?? null, url, state };
  }

  set(task: string, location: ServerLocation | null): void {
    setTaskDestination(this.#db, task, location?.url ?? null, location?.server?.id ?? null);
  }

  /** Returns a new task's location. If the provider has no key yet, it returns null and the first message decides. */
  forNewTask(provider: Provider, choice: ServerChoice, variables: ModelVariables): ServerLocation | null {
    const location = this.#addresses.locate(provider, choice, variables);
    if (!location || choice.server !== undefined) return location;
    const isDefaultUrl = location.url === this.#addresses.normalizeUrl(provider, '');
    return isDefaultUrl && !this.#addresses.isSetUp(location, variables) ? null : location;
  }

  /**
   * Returns the location for a change of model. The task keeps its own, unless the choice or the client names another.
   */
  forChoice(task: string, provider: Provider, choice: ServerChoice, variables: ModelVariables): ServerLocation | null {
    const own = this.#findStoredLocation(task);
    if (own?.provider === provider && choice.server === undefined) {
      const named =
        choice.url === undefined
          ? this.#addresses.urlFromVariable(provider, variables)
          : this.#addresses.normalizeUrl(provider, choice.url);
      if ((named ?? own.url) === own.url) return own;
    }
    return this.#addresses.locate(provider, choice, variables);
  }

  /** Returns the location of a task's next request. `isStored` is false if it has yet to be saved as the task's own. */
  forRequest(
    task: string,
    provider: Provider,
    variables: ModelVariables,
  ): { location: ServerLocation | null; isStored: boolean } {
    const [view, own] = [this.view(task), this.#findStoredLocation(task)];
    if (view?.state === 'removed')
      throw new NoModelServerError(task, `This task's model server, at ${view.url}, has been removed`);
    if (view?.state === 'changed')
      throw new NoModelServerError(
        task,
        `This task was given the server "${view.name}" at ${view.url}, which now has another address`,
      );
    if (getTaskDestination(this.#db, task).unsure)
      return { location: this.#guessLegacyLocation(task, provider, own, variables), isStored: false };
    return { location: own ?? this.#addresses.locate(provider, {}, variables), isStored: own !== null };
  }

  /** Whether a client's environment variables hold anything that the task can use. */
  isServedBy(task: string, variables: ModelVariables): boolean {
    const own = this.#findStoredLocation(task);
    if (!own || getTaskDestination(this.#db, task).unsure) return Object.keys(variables).length > 0;
    if (this.#addresses.keyFromVariable(own, variables)) return true;
    // A workspace id alone must not take the place of another client's variables, which may hold the key.
    return (
      this.#addresses.keySource(own, {}) === 'stored' && this.#addresses.workspaceFromVariable(own, variables) !== ''
    );
  }

  /**
   * Guesses the server of a task from before servers were recorded. Such a task used the URL variable if it was set,
   * and otherwise the stored URL. If either is possible, this throws so that the user chooses.
   */
  #guessLegacyLocation(
    task: string,
    provider: Provider,
    own: ServerLocation | null,
    variables: ModelVariables,
  ): ServerLocation | null {
    const given = this.#addresses.urlFromVariable(provider, variables);
    if (own && (given ?? own.url) === own.url) return own;
    const unknown = 'An earlier version of Guesthouse kept no record of which model server this task used';
    if (given === null) throw new NoModelServerError(task, unknown);
    // Choosing any model used to store the provider's default URL, so that URL alone does not show that it was used.
    if (own?.server && (own.url !== this.#addresses.normalizeUrl(provider, '') || this.#servers.hasKey(own.server)))
      throw new NoModelServerError(task, `${unknown}. It may be ${own.url} or ${given}`);
    return this.#addresses.locate(provider, {}, variables);
  }

  /** Returns the task's stored location, or null if it has none that it may still send to. */
  #findStoredLocation(task: string): ServerLocation | null {
    const { model, url, server } = getTaskDestination(this.#db, task);
    const provider = getProvider(model);
    if (!provider || url === null || this.view(task)?.state !== 'ready') return null;
    return { provider, url, server: this.#servers.findById(server) };
  }
}
