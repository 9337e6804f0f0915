import { isVendorAgent } from '../../../protocol/agents.ts';
import { Failure } from '../../../protocol/failure.ts';
import { getSignInCommand } from '../../agent/acp/sign-in/commands.ts';
import type { TerminalSize } from '../../sandbox/sandbox.ts';
import { getTask } from '../../store/tables/tasks.ts';
import type { Terminal } from '../processes/terminals/terminal.ts';
import type { Services } from '../services.ts';
import type { Task } from '../task.ts';

/** Opens a terminal that runs the vendor's own sign-in. A custom agent's is unknown, so that gets a shell. */
export function openSignIn(
  { db, chat, agentPrograms }: Pick<Services, 'db' | 'chat' | 'agentPrograms'>,
  { id, machine, processes }: Task,
  size: TerminalSize,
): Terminal {
  const { agent } = getTask(db, id);
  if (!agent?.subscription)
    throw new Failure('usage', 'This task uses no subscription. Make a new task with an agent and a subscription.');
  const { name } = agent;
  if (!isVendorAgent(name)) return processes.terminals.open(size);
  return processes.terminals.open(size, async (sandbox, signal) => {
    try {
      const programs = await agentPrograms.provide(name, sandbox, {
        signal,
        onProgress: (step) => machine.showProgress(step),
        onNotice: (text) => chat.addNotice(id, 'notice', text),
      });
      return getSignInCommand(name, programs);
    } finally {
      machine.showProgress(null);
    }
  });
}
