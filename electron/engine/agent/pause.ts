import type { FailureCode } from '../../protocol/failure.ts';
import type { StoredAction } from '../gate/actions.ts';
import { type Gate, Suspension } from '../gate/gate.ts';
import type { Chat } from './chat.ts';
import { clip } from './tokens.ts';

/**
 * Limits on the report about an unfinished subagent: its latest calls, tokens for each call, and tokens for its last
 * message.
 */
const ACCOUNT = { calls: 40, call: 60, words: 1000 };

/**
 * Thrown to pause a turn between two steps. The gate treats it like any suspension, so a delegation stays `running`,
 * and the next turn resumes the subagent where it was.
 */
export class Pause extends Suspension {
  readonly code: Extract<FailureCode, 'step_limit' | 'token_limit' | 'repeated_failure'>;

  constructor(code: Pause['code'], cause: string) {
    super(`${cause}, so the turn was paused. Continue it, or send a message.`);
    this.code = code;
  }
}

/** Whether a call is a running delegation, which is the kind of call that a pause leaves open. */
export function isDelegating({ tool, state }: Pick<StoredAction, 'tool' | 'state'>): boolean {
  return tool === 'delegate' && state === 'running';
}

function accountOf(gate: Gate, chat: Chat, { task, id }: StoredAction): string {
  const words = chat.thread(task, id).findLast(({ role, text }) => role !== 'user' && text.trim());
  const calls = gate.actions
    .ofAgent(task, id)
    .slice(-ACCOUNT.calls)
    .map(({ tool, arguments: args, state }) => `${state}: ${tool} ${clip(JSON.stringify(args), ACCOUNT.call)}`);
  return [
    'The subagent was paused before it finished, and was not continued. What it changed is still in the sandbox.',
    ...(words ? [`Its last words: ${clip(words.text, ACCOUNT.words)}`] : []),
    ...(calls.length > 0 ? ['Its latest calls:', ...calls] : []),
  ].join('\n');
}

/** Ends the delegations that a pause left open before a position. Each result says how far its subagent had come. */
export async function endDelegations(gate: Gate, chat: Chat, task: string, before = Infinity): Promise<void> {
  const open = gate.actions.open(task).filter((action) => isDelegating(action) && action.position < before);
  for (const action of open.reverse())
    await gate.finish(action, { run: async () => ({ state: 'stopped', output: accountOf(gate, chat, action) }) });
}
