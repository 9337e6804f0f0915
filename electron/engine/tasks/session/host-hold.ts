import { setImmediate } from 'node:timers/promises';
import type { StoredAction } from '../../gate/actions.ts';
import { deleteHostWait, listHostWaits } from '../../store/tables/host-waits.ts';
import type { Services } from '../services.ts';

type HoldServices = Pick<Services, 'db' | 'chat' | 'gate'>;

const WITHDRAWN = 'Not decided: the turn that needed it ended first.';

function describeTarget({ arguments: args }: StoredAction): string {
  if (args.route) return `the route ${args.route}`;
  if (args.packageSources) return 'the package sources';
  return Array.isArray(args.hosts) ? args.hosts.join(', ') : `${args.host}:${args.port}`;
}

function describeAnswer(card: StoredAction): string {
  const target = describeTarget(card);
  if (card.state === 'done') return `The user has now allowed ${target}. Try again whatever failed without it.`;
  if (card.state === 'cancelled') return `The card for ${target} was withdrawn. Trying again asks the user again.`;
  const why = card.state === 'denied' ? card.verdict.reason : card.reason && `The user's reason: ${card.reason}`;
  return [`Access to ${target} was refused.`, why, 'Do not try it again, and say what you could not do without it.']
    .filter(Boolean)
    .join(' ');
}

/**
 * Holds up an agent whose connection gave up before its host was decided. Otherwise the agent would go on without the
 * host, and could finish with a wrong or empty result. The waits are in the database, so they survive a restart.
 */
export class HostHold {
  readonly #services: HoldServices;
  readonly #task: string;
  readonly #onChange: () => void;
  /** The agents that are inside `waitForAnswers`. */
  readonly #held = new Set<string>();

  constructor(services: HoldServices, task: string, onChange: () => void) {
    this.#services = services;
    this.#task = task;
    this.#onChange = onChange;
  }

  /** Whether a card that some agent has needed is undecided. */
  get hasPending(): boolean {
    return this.#list().some(({ isPending }) => isPending);
  }

  /** Whether a card has been decided, and its agent has not been told yet. */
  get hasAnswer(): boolean {
    return this.#list().some(({ isPending }) => !isPending);
  }

  isHolding(agent: string): boolean {
    return this.#held.has(agent) && this.#list(agent).some(({ isPending }) => isPending);
  }

  /** Waits until the hosts that an agent has needed are decided, and tells it. Returns whether there was anything to tell. */
  async waitForAnswers(agent: string, signal: AbortSignal): Promise<boolean> {
    const { db, chat, gate } = this.#services;
    if (this.#list(agent).length === 0) return false;
    this.#held.add(agent);
    this.#onChange();
    await db.waitUntil(() => !this.isHolding(agent) || undefined, signal).finally(() => this.#held.delete(agent));
    // A connection that still waited takes its answer itself, and deletes its wait.
    await setImmediate();
    const answered = this.#list(agent).filter(({ isPending }) => !isPending);
    if (answered.length === 0) return false;
    db.transaction(() => {
      chat.tellAgent(
        this.#task,
        agent,
        answered.map(({ action }) => describeAnswer(gate.actions.get(action))).join('\n'),
      );
      for (const wait of answered) deleteHostWait(db, wait);
    });
    return true;
  }

  /** Forgets the waits of a turn that ends. With `withdrawsCards`, nobody is asked about their hosts any more. */
  release({ withdrawsCards }: { withdrawsCards: boolean }): void {
    const { db, gate } = this.#services;
    db.transaction(() => {
      for (const wait of this.#list()) {
        deleteHostWait(db, wait);
        if (withdrawsCards) gate.abandon(gate.actions.get(wait.action), 'cancelled', WITHDRAWN);
      }
    });
  }

  #list(agent?: string): ReturnType<typeof listHostWaits> {
    return listHostWaits(this.#services.db, this.#task).filter((wait) => agent === undefined || wait.agent === agent);
  }
}
