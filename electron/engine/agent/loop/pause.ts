import type { FailureCode } from '../../../protocol/failure.ts';
import type { StoredAction } from '../../gate/actions.ts';
import { type Gate, TurnPostponed } from '../../gate/gate.ts';
import type { Chat } from '../history/chat.ts';
import { clipToTokens } from '../llm/tokens.ts';

/**
 * Limits on the report about an unfinished subagent: its latest calls, tokens for each call, and tokens for its last
 * message.
 */
const REPORT_LIMITS = { calls: 40, call: 60, words: 1000 };

/**
 * Thrown to pause a turn between two steps. The gate treats it like any suspension, so a delegation stays `running`,
 * and the next turn resumes the subagent where it was.
 */
export class TurnPause extends TurnPostponed {
  readonly code: Extract<
    FailureCode,
    'step_limit' | 'token_limit' | 'cost_limit' | 'price_unknown' | 'repeated_failure'
  >;

  constructor(code: TurnPause['code'], cause: string, advice = 'Continue it, or send a message.') {
    super(`${cause}, so the turn was paused. ${advice}`);
    this.code = code;
  }
}

/** Whether a call is a running delegation, which is the kind of call that a pause leaves open. */
export function isRunningDelegation({ tool, state }: Pick<StoredAction, 'tool' | 'state'>): boolean {
  return tool === 'delegate' && state === 'running';
}

const ENDINGS = {
  stopped: 'The subagent was paused before it finished, and was not continued.',
  unknown: 'Outcome unknown: Guesthouse was cut off while the subagent worked. It was not run again.',
};

/** Says how far an unfinished subagent had come, so that its work need not be done again. */
export function describeProgress(gate: Gate, chat: Chat, { task, id }: StoredAction): string {
  const words = chat.thread(task, id).findLast(({ role, text }) => role !== 'user' && text.trim());
  const calls = gate.actions
    .listByAgent(task, id)
    .slice(-REPORT_LIMITS.calls)
    .map(
      ({ tool, arguments: args, state }) =>
        `${state}: ${tool} ${clipToTokens(JSON.stringify(args), REPORT_LIMITS.call)}`,
    );
  return [
    'What it changed is still in the sandbox.',
    ...(words ? [`Its last words: ${clipToTokens(words.text, REPORT_LIMITS.words)}`] : []),
    ...(calls.length > 0 ? ['Its latest calls:', ...calls] : []),
  ].join('\n');
}

/** Ends the delegations that a pause or a crash left open before a position. Each result says how far its subagent had come. */
export async function endDelegations(
  gate: Gate,
  chat: Chat,
  task: string,
  before = Infinity,
  state: keyof typeof ENDINGS = 'stopped',
): Promise<void> {
  const open = gate.actions.listOpen(task).filter((action) => isRunningDelegation(action) && action.position < before);
  for (const action of open.reverse())
    await gate.runStarted(action, {
      run: async () => ({ state, output: `${ENDINGS[state]} ${describeProgress(gate, chat, action)}` }),
    });
}
