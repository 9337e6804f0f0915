import type { z } from 'zod';
import { LIMITS } from '../../../protocol/limits.ts';
import { PROPOSE_PLAN, ProposedPlanArguments } from '../../../protocol/plans-and-questions.ts';
import { isCompactCommand } from '../../../protocol/slash-commands.ts';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import type { StoredAction } from '../../gate/actions.ts';
import { type ActionOutcome, GATE_ACTOR } from '../../gate/gate.ts';
import { findOpenPlan, setPlanning } from '../../gate/planning.ts';
import type { Subject } from '../../gate/subject.ts';
import type { EngineTool } from '../tools/tool.ts';
import type { LoopServices } from './services.ts';

type PlannerServices = Pick<LoopServices, 'db' | 'chat' | 'gate'>;

const SUBJECT: Subject = { class: 'plan', tool: PROPOSE_PLAN };

/**
 * Ends a task's planning. A plan is an approval, so it survives a crash like any other. It takes effect when its call
 * runs and not at the decision, so subagents that were started before it can only read to their end.
 */
export class Planner {
  readonly tool: EngineTool<z.infer<typeof ProposedPlanArguments>> = {
    name: PROPOSE_PLAN,
    description:
      'Only while Plan first is on: gives the user your whole plan, and waits until they accept it or send it back.',
    parameters: ProposedPlanArguments,
    inspect: async () => ({ subject: SUBJECT }),
    answer: async ({ plan }, { action }) => this.#beginWork(plan, action),
  };
  readonly #services: PlannerServices;
  readonly #task: string;

  constructor(services: PlannerServices, task: string) {
    this.#services = services;
    this.#task = task;
  }

  /** Says why this agent may not propose a plan now, or returns null. */
  findRefusal(agent: string): string | null {
    const { chat, gate } = this.#services;
    if (agent !== MAIN_AGENT) return 'Only the main agent proposes a plan. End with your report instead.';
    if (!gate.getPolicy(this.#task).planning) return 'Plan first is off, so no plan is needed. Do the work.';
    if (findOpenPlan(gate, this.#task)) return 'A plan has been proposed already.';
    // The model is never sent a /compact message, so one that is queued is no reason to plan again.
    const hasUnread = chat.list(this.#task).some(({ state, text }) => state === 'queued' && !isCompactCommand(text));
    return hasUnread ? 'The user has written meanwhile. Read that, and propose the plan again.' : null;
  }

  /** Proposes the text of a final reply, for a model that has not called the tool. Returns whether a plan now waits. */
  proposeLastReply(agent: string): boolean {
    const { chat, gate } = this.#services;
    const task = this.#task;
    if (this.findRefusal(agent)) return false;
    const reply = chat.thread(task, agent).findLast(({ role }) => role === 'assistant' || role === 'user');
    const plan = reply?.role === 'assistant' ? reply.text.trim().slice(0, LIMITS.plan).toWellFormed() : '';
    if (!plan) return false;
    // The action belongs to no message, so the model is never sent a call that it did not make.
    const origin = { task, agent, agentName: MAIN_AGENT, message: null, preview: null };
    gate.propose({ ...origin, kind: 'tool', tool: PROPOSE_PLAN, arguments: { plan }, subject: SUBJECT });
    return true;
  }

  /** The accepted text becomes a message of the user's, since a summary quotes those and only paraphrases a result. */
  #beginWork(proposed: string, { reason: edited, decidedBy }: StoredAction): ActionOutcome {
    const { db, chat } = this.#services;
    const plan = edited ?? proposed;
    const request = plan === proposed ? 'Carry out this plan:' : 'Carry out my edited plan, in place of yours:';
    db.transaction(() => {
      setPlanning(this.#services, this.#task, false, decidedBy ?? GATE_ACTOR);
      chat.addPrompt(this.#task, MAIN_AGENT, `${request}\n\n${plan}`, 'queued');
    });
    return {
      state: 'done',
      output: "Accepted, and Plan first is off. Follow the plan as the user's next message gives it.",
    };
  }
}
