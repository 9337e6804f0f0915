import type { Access, ActionState, Verdict } from '../../protocol/gate.ts';
import { MAIN_AGENT } from '../../protocol/task.ts';
import type { StoredAction } from '../gate/actions.ts';
import type { Gate } from '../gate/gate.ts';
import { type Grant, targetKey, targetsOf } from '../gate/grants.ts';
import type { NetworkSubject } from '../gate/subject.ts';
import { verdict } from '../gate/verdict/verdict.ts';
import type { Target } from './guard.ts';

/** Without these limits, a guest could flood the user with approvals and the audit log with entries. */
const MOST_WAITING = 20;
const MOST_ACTIONS = 2000;

export const UNDECIDED = 'The user has not decided yet. It will work once they approve.';

export type Standing = { allowed: true } | { allowed: false; reason: string; waitsFor?: string };

const TOO_MANY: Standing = { allowed: false, reason: 'This task has asked for too many hosts.' };

/** What decides on a host now: a person's one-time decision if `grant` is set, and otherwise the verdict. */
export interface Ruling {
  verdict: Verdict;
  grant: Grant | null;
}

/**
 * A grant overrides the mode and the ask rules that it answered. A refusal overrides every ask rule. Other rules win.
 */
function outranks(grant: Grant, { effect, source, rules }: Verdict): boolean {
  if (source === 'mode') return true;
  if (effect !== 'ask') return false;
  return grant.effect === 'deny' || rules.every((rule) => grant.askRules.includes(rule));
}

function isAbout({ subject, state }: StoredAction, wanted: NetworkSubject): boolean {
  if (subject?.class !== 'network') return false;
  return (state === 'pending' ? targetsOf(subject) : [targetKey(subject)]).includes(targetKey(wanted));
}

/** Decides whether one task may reach a host, from the rules, the mode and the person's decisions for this task. */
export class Permits {
  readonly #gate: Gate;
  readonly #task: string;
  readonly #mostActions: number;
  #packageSources: readonly string[] | null = null;

  constructor(gate: Gate, task: string, mostActions = MOST_ACTIONS) {
    this.#gate = gate;
    this.#task = task;
    this.#mostActions = mostActions;
  }

  /**
   * The package sources as `host:port`, which one approval covers together. Until a sandbox has started, they come from
   * the latest action that listed them.
   */
  get packageSources(): readonly string[] {
    this.#packageSources ??=
      this.#actions()
        .flatMap(({ subject }) => (subject?.class === 'network' && subject.together ? [subject.together] : []))
        .at(-1) ?? [];
    return this.#packageSources;
  }

  set packageSources(sources: readonly string[]) {
    this.#packageSources = sources;
  }

  ruling(target: Target): Ruling {
    const subject = this.#subjectOf(target);
    const judged = verdict(subject, this.#gate.policy(this.#task));
    const grant = this.#gate.grants.covering(this.#task, subject);
    return { verdict: judged, grant: grant && outranks(grant, judged) ? grant : null };
  }

  /** Describes a target's current access for display, without proposing an action. */
  access(target: Target): Access {
    const { verdict: judged, grant } = this.ruling(target);
    if (grant?.effect === 'allow') return { state: 'allowed', reason: 'You approved it for this task.' };
    if (grant) return { state: 'refused', reason: 'You rejected it for this task.' };
    if (judged.effect !== 'ask')
      return { state: judged.effect === 'allow' ? 'allowed' : 'refused', reason: judged.reason };
    const waits = this.#gate.actions.open(this.#task).some((action) => isAbout(action, this.#subjectOf(target)));
    return { state: waits ? 'waiting' : 'asks', reason: judged.reason };
  }

  /** Returns whether a connection may be made now, or null if the target must first be proposed to the gate. */
  standing(target: Target): Standing | null {
    const { verdict: judged, grant } = this.ruling(target);
    if (grant?.effect === 'allow') return { allowed: true };
    if (grant)
      return { allowed: false, reason: `The user said no.${grant.reason ? ` Their reason: ${grant.reason}` : ''}` };

    const [all, subject] = [this.#actions(), this.#subjectOf(target)];
    const find = (state: ActionState): StoredAction | undefined =>
      all.find((action) => action.state === state && isAbout(action, subject));
    const isFull = all.length >= this.#mostActions;
    // A decision by a rule or the mode is recorded once per host, and no host is reached without such a record.
    if (judged.effect === 'allow') {
      if (find('done')) return { allowed: true };
      return isFull ? TOO_MANY : null;
    }
    if (judged.effect === 'deny') return find('denied') || isFull ? { allowed: false, reason: judged.reason } : null;
    const card = find('pending');
    if (card) return { allowed: false, waitsFor: card.id, reason: UNDECIDED };
    return isFull || all.filter(({ state }) => state === 'pending').length >= MOST_WAITING ? TOO_MANY : null;
  }

  /** Proposes a host to the gate, unless another connection has done so in the meantime. */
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
          ...(target.route.server && { server: target.route.server }),
        }),
        command: command ?? '(not known)',
        ...(subject.packageSource && { packageSources: this.packageSources }),
      };
      const proposal = { task: this.#task, agent: MAIN_AGENT, agentName: MAIN_AGENT, message: null, preview: null };
      this.#gate.propose({ ...proposal, kind: 'network', tool: 'network', arguments: args, subject });
    }
    return this.standing(target) ?? { allowed: false, reason: 'The gate gave no answer.' };
  }

  #actions(): StoredAction[] {
    return this.#gate.actions.ofKind(this.#task, 'network');
  }

  #subjectOf({ host, port, route }: Target): NetworkSubject {
    if (route) return { class: 'network', host, port, packageSource: false, route: { id: route.id, name: route.name } };
    const packageSource = this.packageSources.includes(`${host}:${port}`);
    return { class: 'network', host, port, packageSource, ...(packageSource && { together: this.packageSources }) };
  }
}
