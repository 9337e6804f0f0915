import type { Access, ActionState, Verdict } from '../../protocol/gate.ts';
import { MAIN_AGENT } from '../../protocol/task.ts';
import type { StoredAction } from '../gate/actions.ts';
import type { Gate } from '../gate/gate.ts';
import { type Grant, targetKey, targetsOf } from '../gate/grants.ts';
import type { NetworkSubject } from '../gate/subject.ts';
import { verdict } from '../gate/verdict/verdict.ts';
import type { Target } from './guard.ts';

/** A guest could otherwise bury the panel in cards, or the log in entries. */
const MOST_WAITING = 20;
const MOST_ACTIONS = 2000;

export const UNDECIDED = 'The user has not decided yet. It will work once they approve.';

export type Standing = { allowed: true } | { allowed: false; reason: string; waitsFor?: string };

const TOO_MANY: Standing = { allowed: false, reason: 'This task has asked for too many hosts.' };

/** What decides on a host now: a person's click if there is a `grant`, and otherwise the verdict. */
export interface Ruling {
  verdict: Verdict;
  grant: Grant | null;
}

/** A click comes before the mode, and before the ask rules that it answered. Every other rule comes before the click. */
function outranks(grant: Grant, { effect, source, rules }: Verdict): boolean {
  if (source === 'mode') return true;
  if (effect !== 'ask') return false;
  return grant.effect === 'deny' || rules.every((rule) => grant.askRules.includes(rule));
}

function isAbout({ subject, state }: StoredAction, wanted: NetworkSubject): boolean {
  if (subject?.class !== 'network') return false;
  return (state === 'pending' ? targetsOf(subject) : [targetKey(subject)]).includes(targetKey(wanted));
}

/** Whether one task may reach a host: by the rules and the mode, or by what a person decided for this task. */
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

  /** As `host:port`. One approval covers them all. Until a sandbox has started, they are those of the latest action. */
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

  /** The ruling in words for people. It raises no card. */
  access(target: Target): Access {
    const { verdict: judged, grant } = this.ruling(target);
    if (grant?.effect === 'allow') return { state: 'allowed', reason: 'You approved it for this task.' };
    if (grant) return { state: 'refused', reason: 'You rejected it for this task.' };
    if (judged.effect !== 'ask')
      return { state: judged.effect === 'allow' ? 'allowed' : 'refused', reason: judged.reason };
    const waits = this.#gate.actions.open(this.#task).some((action) => isAbout(action, this.#subjectOf(target)));
    return { state: waits ? 'waiting' : 'asks', reason: judged.reason };
  }

  /** Null when the gate has yet to be asked. */
  standing(target: Target): Standing | null {
    const { verdict: judged, grant } = this.ruling(target);
    if (grant?.effect === 'allow') return { allowed: true };
    if (grant)
      return { allowed: false, reason: `The user said no.${grant.reason ? ` Their reason: ${grant.reason}` : ''}` };

    const [all, subject] = [this.#actions(), this.#subjectOf(target)];
    const find = (state: ActionState): StoredAction | undefined =>
      all.find((action) => action.state === state && isAbout(action, subject));
    const isFull = all.length >= this.#mostActions;
    // What a rule or the mode decides is written down once for each host, and no host is reached without an entry.
    if (judged.effect === 'allow') {
      if (find('done')) return { allowed: true };
      return isFull ? TOO_MANY : null;
    }
    if (judged.effect === 'deny') return find('denied') || isFull ? { allowed: false, reason: judged.reason } : null;
    const card = find('pending');
    if (card) return { allowed: false, waitsFor: card.id, reason: UNDECIDED };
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
