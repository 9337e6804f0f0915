import { Failure } from '../../protocol/failure.ts';
import { type ModelVariables, type Provider, providerOf, type ServerChoice } from '../../protocol/models.ts';
import type { TaskServer } from '../../protocol/usage.ts';
import type { Database } from '../store/database.ts';
import { getTaskDestination, setTaskDestination } from '../store/tables/tasks.ts';
import type { Addresses, Place } from './addresses.ts';
import type { ModelServers } from './model-servers.ts';

/** The task has no model server that it may send to. The message already says how to move the task. */
export class Stranded extends Failure {
  constructor(task: string, cause: string) {
    super('model_not_configured', `${cause}, so nothing was sent. ${howToMove(task)}`);
  }
}

export function howToMove(task: string): string {
  return `To move the task and its whole conversation, choose a server under the chat, or run "guesthouse model ${task} --server NAME" (or --url ADDRESS).`;
}

/**
 * Tracks which model server each task's conversation goes to. A task is given its URL once. After that only `set`
 * changes it, never a setting or a client's variable.
 */
export class Destinations {
  readonly #db: Database;
  readonly #servers: ModelServers;
  readonly #addresses: Addresses;

  constructor(db: Database, servers: ModelServers, addresses: Addresses) {
    this.#db = db;
    this.#servers = servers;
    this.#addresses = addresses;
  }

  view(task: string): TaskServer | null {
    const { url, server: id } = getTaskDestination(this.#db, task);
    if (url === null) return null;
    const server = this.#servers.withId(id);
    const state = server ? (server.url === url ? 'ready' : 'changed') : id === null ? 'ready' : 'removed';
    return { name: server?.name ?? null, url, state };
  }

  set(task: string, place: Place | null): void {
    setTaskDestination(this.#db, task, place?.url ?? null, place?.server?.id ?? null);
  }

  /** Returns a new task's location. If the provider has no key yet, it returns null and the first message decides. */
  forNewTask(provider: Provider, choice: ServerChoice, variables: ModelVariables): Place | null {
    const place = this.#addresses.locate(provider, choice, variables);
    if (!place || choice.server !== undefined) return place;
    const isUsual = place.url === this.#addresses.checked(provider, '');
    return isUsual && !this.#addresses.isSetUp(place, variables) ? null : place;
  }

  /**
   * Returns the location for a change of model. The task keeps its own, unless the choice or the client names another.
   */
  forChoice(task: string, provider: Provider, choice: ServerChoice, variables: ModelVariables): Place | null {
    const own = this.#own(task);
    if (own?.provider === provider && choice.server === undefined) {
      const named =
        choice.url === undefined
          ? this.#addresses.given(provider, variables)
          : this.#addresses.checked(provider, choice.url);
      if ((named ?? own.url) === own.url) return own;
    }
    return this.#addresses.locate(provider, choice, variables);
  }

  /** Returns the location of a task's next request. `isStored` is false if it has yet to be saved as the task's own. */
  forRequest(task: string, provider: Provider, variables: ModelVariables): { place: Place | null; isSettled: boolean } {
    const [view, own] = [this.view(task), this.#own(task)];
    if (view?.state === 'removed')
      throw new Stranded(task, `This task's model server, at ${view.url}, has been removed`);
    if (view?.state === 'changed')
      throw new Stranded(
        task,
        `This task was given the server "${view.name}" at ${view.url}, which now has another address`,
      );
    if (getTaskDestination(this.#db, task).unsure)
      return { place: this.#inherited(task, provider, own, variables), isSettled: false };
    return { place: own ?? this.#addresses.locate(provider, {}, variables), isSettled: own !== null };
  }

  /** Whether a client's environment variables hold anything that the task can use. */
  isServedBy(task: string, variables: ModelVariables): boolean {
    const own = this.#own(task);
    if (!own || getTaskDestination(this.#db, task).unsure) return Object.keys(variables).length > 0;
    return this.#addresses.keyFromVariable(own, variables) !== '';
  }

  /**
   * Guesses the server of a task from before servers were recorded. Such a task used the URL variable if it was set,
   * and otherwise the stored URL. If either is possible, this throws so that the user chooses.
   */
  #inherited(task: string, provider: Provider, own: Place | null, variables: ModelVariables): Place | null {
    const given = this.#addresses.given(provider, variables);
    if (own && (given ?? own.url) === own.url) return own;
    const unknown = 'An earlier version of Guesthouse kept no record of which model server this task used';
    if (given === null) throw new Stranded(task, unknown);
    // Choosing any model used to store the provider's default URL, so that URL alone does not show that it was used.
    if (own?.server && (own.url !== this.#addresses.checked(provider, '') || this.#servers.hasKey(own.server)))
      throw new Stranded(task, `${unknown}. It may be ${own.url} or ${given}`);
    return this.#addresses.locate(provider, {}, variables);
  }

  /** Returns the task's stored location, or null if it has none that it may still send to. */
  #own(task: string): Place | null {
    const { model, url, server } = getTaskDestination(this.#db, task);
    const provider = providerOf(model);
    if (!provider || url === null || this.view(task)?.state !== 'ready') return null;
    return { provider, url, server: this.#servers.withId(server) };
  }
}
