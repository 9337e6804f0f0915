import { MAIN_AGENT } from '../../protocol/task.ts';
import type { Gate } from '../gate/gate.ts';
import { isUsersCommand } from '../sandbox/command-labels.ts';
import type { Database } from '../store/database.ts';
import { addHostWait, deleteHostWait, type HostWait } from '../store/tables/host-waits.ts';
import { isInTurn } from '../store/tables/tasks.ts';

export interface CardWaitOptions {
  task: string;
  db: Database;
  gate: Gate;
  /** How long a connection waits for a person to decide on it. */
  approvalTimeoutMs: number;
  onWaiting(): void;
}

/**
 * The connections of one task that wait for a decision on a card. Each wait during a turn is saved before it begins, and
 * stays saved if the connection gives up or the engine ends. The turn then waits in the connection's place.
 */
export class CardWaits {
  readonly #options: CardWaitOptions;
  readonly #waiting = new Set<{ action: string }>();
  /** The cards on which a connection has given up. */
  readonly #missed = new Set<string>();

  constructor(options: CardWaitOptions) {
    this.#options = options;
  }

  get isAnyWaiting(): boolean {
    return [...this.#waiting].some(({ action }) => this.#options.gate.actions.isPending(action));
  }

  /** Resolves when the card is decided, the time is up, or the client has hung up. */
  async waitFor(action: string, hungUp: AbortSignal): Promise<void> {
    const { db, gate, approvalTimeoutMs, onWaiting } = this.#options;
    // A wait that is saved already is an earlier connection's, and stays.
    const saved = this.#listWaits(action).filter((wait) => addHostWait(db, wait));
    const waiter = { action };
    this.#waiting.add(waiter);
    onWaiting();
    const giveUp = new AbortController();
    const timer = setTimeout(() => giveUp.abort(), approvalTimeoutMs);
    const isDecided = await db
      .waitUntil(() => !gate.actions.isPending(action) || undefined, AbortSignal.any([hungUp, giveUp.signal]))
      .catch(() => false);
    clearTimeout(timer);
    this.#waiting.delete(waiter);
    if (!isDecided) this.#missed.add(action);
    if (!this.#missed.has(action)) for (const wait of saved) deleteHostWait(db, wait);
    onWaiting();
  }

  /**
   * The sandbox is not trusted to say whose connection it is, so it counts for every agent that has a call running. With
   * no such call, it is a job's or an ACP agent's, unless the user's own command raised the card.
   */
  #listWaits(action: string): HostWait[] {
    const { db, gate, task } = this.#options;
    if (!isInTurn(db, task)) return [];
    const running = gate.actions
      .listOpenCalls(task)
      .filter(({ state, tool }) => state === 'running' && tool !== 'delegate');
    if (running.length > 0) return running.map(({ agent }) => ({ action, agent }));
    return isUsersCommand(String(gate.actions.get(action).arguments.command)) ? [] : [{ action, agent: MAIN_AGENT }];
  }
}
