import type { ModelVariables } from '../../../protocol/models.ts';
import { isInTurn } from '../../store/tables/tasks.ts';
import type { Services } from '../services.ts';

/**
 * Chooses whose model variables, such as API keys, a task's turn uses. Normally they are those of the client that sent
 * the message. They are never stored, so after a restart the turn uses those of the client that answers its approval.
 * During a turn, variables that have nothing for the task's model server never replace others.
 */
export class TurnCredentials {
  variables: ModelVariables = {};
  readonly #services: Pick<Services, 'db' | 'models'>;
  readonly #task: string;
  #hasSender = false;

  constructor(services: Pick<Services, 'db' | 'models'>, task: string) {
    this.#services = services;
    this.#task = task;
  }

  /** For a client that sends a message or continues the task. */
  takeFromSender(variables: ModelVariables): void {
    if (!isInTurn(this.#services.db, this.#task) || this.#areUsable(variables)) this.variables = variables;
    this.#hasSender = true;
  }

  /** For any other client, whose variables count only while there are no usable ones from a sender. */
  takeAsFallback(variables: ModelVariables): void {
    if (this.#areUsable(variables) && !(this.#hasSender && this.#areUsable(this.variables))) this.variables = variables;
  }

  #areUsable(variables: ModelVariables): boolean {
    return this.#services.models.destinations.isServedBy(this.#task, variables);
  }
}
