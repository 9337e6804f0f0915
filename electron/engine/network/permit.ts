import type { ActionState } from '../../protocol/gate.ts';
import { MAIN_AGENT } from '../../protocol/task.ts';
import type { StoredAction } from '../gate/actions.ts';
import { GATE, type Gate } from '../gate/gate.ts';
import type { Subject } from '../gate/subject.ts';
import { verdict } from '../gate/verdict/verdict.ts';
import type { Target } from './guard.ts';

/** A guest could otherwise bury the panel in cards, or the log in entries. */
const MOST_WAITING = 20;
const MOST_ACTIONS = 2000;

export const UNDECIDED = 'The user has not decided yet. It will work once they approve.';

type NetworkSubject = Extract<Subject, { class: 'network' }>;

export type Standing = { allowed: true } | { allowed: false; reason: string; waitsFor?: string };

const TOO_MANY: Standing = { allowed: false, reason: 'This task has asked for too many hosts.' };

/** Whether one task may reach a host: by the rules and the mode, or else by what a person decided for this task. */
export class Permits {
  /** As `host:port`. One approval covers them all. */
  packageSources: readonly string[] = [];
  readonly #gate: Gate;
  readonly #task: string;
  readonly #mostActions: number;

  constructor(gate: Gate, task: string, mostActions = MOST_ACTIONS) {
    this.#gate = gate;
    this.#task = task;
    this.#mostActions = mostActions;
  }

  /** Null when the gate has yet to be asked. */
  standing(target: Target): Standing | null {
    const subject = this.#subjectOf(target);
    const judged = verdict(subject, this.#gate.policy(this.#task));
    const all = this.#gate.actions.ofKind(this.#task, 'network');
    const earlier = all.filter((action) => covers(action, subject));
    const has = (state: ActionState): boolean => earlier.some((action) => action.state === state);
    const isFull = all.length >= this.#mostActions;
    // What a rule or the mode decides is written down once for each host, and no host is reached without an entry.
    if (judged.effect === 'allow') {
      if (has('done')) return { allowed: true };
      return isFull ? TOO_MANY : null;
    }
    if (judged.effect === 'deny') return has('denied') || isFull ? { allowed: false, reason: judged.reason } : null;

    const asked = earlier.findLast((action) => action.decidedBy !== GATE);
    if (asked?.state === 'done') return { allowed: true };
    if (asked?.state === 'rejected')
      return { allowed: false, reason: `The user said no.${asked.reason ? ` Their reason: ${asked.reason}` : ''}` };
    if (asked?.state === 'pending')
      return {
        allowed: false,
        waitsFor: asked.id,
        reason: UNDECIDED,
      };
    return isFull || all.filter(({ state }) => state === 'pending').length >= MOST_WAITING ? TOO_MANY : null;
  }

  /** Puts a host before the gate, unless that has happened meanwhile. */
  propose(target: Target, command: string | null): Standing {
    const subject = this.#subjectOf(target);
    if (!this.standing(target)) {
      const args = {
        host: target.host,
        port: target.port,
        ...(target.route && {
          route: target.route.name,
          upstream: target.route.upstream,
          ...(target.route.readOnly && { access: 'read only' }),
        }),
        command: command ?? '(not known)',
        ...(subject.packageSource && { packageSources: this.packageSources }),
      };
      const proposal = { task: this.#task, agent: MAIN_AGENT, agentName: MAIN_AGENT, message: null, preview: null };
      this.#gate.propose({ ...proposal, kind: 'network', tool: 'network', arguments: args, subject });
    }
    return this.standing(target) ?? { allowed: false, reason: 'The gate gave no answer.' };
  }

  #subjectOf({ host, port, route }: Target): NetworkSubject {
    if (route) return { class: 'network', host, port, packageSource: false, route: { id: route.id, name: route.name } };
    const packageSource = this.packageSources.includes(`${host}:${port}`);
    return { class: 'network', host, port, packageSource, ...(packageSource && { together: this.packageSources }) };
  }
}

/** A person's decision on one package source is one on all that its card listed. A route and its host are decided apart. */
function covers({ subject, decidedBy }: StoredAction, { host, port, route }: NetworkSubject): boolean {
  if (subject?.class !== 'network' || subject.route?.id !== route?.id) return false;
  return (
    (subject.host === host && subject.port === port) ||
    (decidedBy !== GATE && Boolean(subject.together?.includes(`${host}:${port}`)))
  );
}
