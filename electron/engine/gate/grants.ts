import { type Database, newId } from '../store/database.ts';
import { ActionReader, type StoredAction } from './actions.ts';
import type { Audit } from './audit.ts';
import type { NetworkSubject, RuleTerms } from './subject.ts';

/** What a person decided on one network card. It holds for that card's task until it is revoked. */
export interface Grant {
  id: string;
  task: string;
  action: string;
  effect: 'allow' | 'deny';
  kind: 'host' | 'packages' | 'route';
  /** Each `host:port` that the card listed, or the id of its route. */
  targets: string[];
  /** The ask rules that were in force when it was decided. Any other one comes before it. */
  askRules: string[];
  /** Its hosts, or the name of its route. */
  label: string;
  reason: string | null;
  decidedBy: string;
}

type Row = Omit<Grant, 'targets' | 'askRules' | 'label'> & { targets: string; askRules: string; route: string | null };

const SELECT = `SELECT grants.id, task, action, effect, kind, targets, ask_rules AS askRules, reason,
  decided_by AS decidedBy, routes.name AS route
  FROM grants JOIN tasks ON tasks.id = task LEFT JOIN routes ON routes.id = targets ->> 0`;

function toGrant({ route, ...row }: Row): Grant {
  const targets: string[] = JSON.parse(row.targets);
  return { ...row, targets, askRules: JSON.parse(row.askRules), label: route ?? targets.join(', ') };
}

/** What a grant must list to cover a subject. A route and its host are decided apart. */
export function targetKey({ host, port, route }: NetworkSubject): string {
  return route?.id ?? `${host}:${port}`;
}

/** All that a decision on this card covers. */
export function targetsOf(subject: NetworkSubject): readonly string[] {
  return subject.together ?? [targetKey(subject)];
}

/** The one record of one-click decisions. The chat's cards are history, so no rewind or restore brings a decision back. */
export class Grants {
  readonly #db: Database;
  readonly #audit: Audit;
  readonly #tell: (task: string, text: string) => void;

  constructor(db: Database, audit: Audit, tell: (task: string, text: string) => void) {
    this.#db = db;
    this.#audit = audit;
    this.#tell = tell;
  }

  /** Those of all tasks that are not in the trash. */
  list(): Grant[] {
    return this.#db.all<Row>(`${SELECT} WHERE tasks.trash IS NULL ORDER BY grants.rowid`).map(toGrant);
  }

  ofTask(task: string): Grant[] {
    return this.#db.all<Row>(`${SELECT} WHERE task = ? ORDER BY grants.rowid`, task).map(toGrant);
  }

  /** Also those of tasks in the trash. */
  ofRoute(route: string): Grant[] {
    return this.#db.all<Row>(`${SELECT} WHERE targets ->> 0 = ? ORDER BY grants.rowid`, route).map(toGrant);
  }

  /** For a route that has got a new id. */
  retarget(from: string, to: string): void {
    this.#db.run('UPDATE grants SET targets = json_array(?) WHERE targets ->> 0 = ?', to, from);
  }

  covering(task: string, subject: NetworkSubject): Grant | undefined {
    return this.ofTask(task).findLast(({ targets }) => targets.includes(targetKey(subject)));
  }

  /** Ends the earlier decisions on anything that a card lists, so that none lingers behind the new one. */
  supersede(task: string, subject: NetworkSubject, actor: string): void {
    for (const grant of this.ofTask(task)) {
      if (targetsOf(subject).some((target) => grant.targets.includes(target))) this.#delete(grant, 'superseded', actor);
    }
  }

  add(card: StoredAction, subject: NetworkSubject, inForce: readonly RuleTerms[]): void {
    const effect = card.state === 'rejected' ? 'deny' : 'allow';
    const kind = subject.route ? 'route' : subject.together ? 'packages' : 'host';
    const askRules = inForce.filter((rule) => rule.effect === 'ask').map(({ id }) => id);
    this.#db.run(
      'INSERT INTO grants VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)',
      ...[newId('g'), card.task, card.id, effect, kind, JSON.stringify(targetsOf(subject)), JSON.stringify(askRules)],
      ...[card.reason, card.decidedBy, Date.now()],
    );
    this.#db.emit({ type: 'permissions/updated' });
  }

  /** `why` is a sentence, for a revocation that follows from something else. */
  revoke(grant: Grant, actor: string, why?: string): void {
    const what = { host: '', packages: 'the package sources ', route: 'the route ' }[grant.kind] + grant.label;
    const words = grant.effect === 'allow' ? `approval of ${what} is revoked` : `refusal of ${what} is taken back`;
    this.#db.transaction(() => {
      this.#delete(grant, 'revoked', actor, why);
      this.#tell(grant.task, `Your ${words}. ${why ?? ''}`.trim());
    });
  }

  /** Ends the approvals whose cards a rewind has taken out of the chat. Refusals stay. */
  endRewound(task: string, actor: string): void {
    for (const grant of this.ofTask(task)) {
      const isInChat = new ActionReader(this.#db).isInChat(grant.action, task);
      if (grant.effect === 'allow' && !isInChat) this.#delete(grant, 'revoked', actor, 'The task was rewound.');
    }
  }

  #delete(grant: Grant, change: string, actor: string, why?: string): void {
    const { id, task, action, effect, kind, label: target } = grant;
    this.#db.run('DELETE FROM grants WHERE id = ?', id);
    const detail = { change, id, effect, kind, target, ...(why && { why }) };
    this.#audit.append({ task, action, event: 'permission', actor, tool: null, detail });
    this.#db.emit({ type: 'permissions/updated' });
  }
}
