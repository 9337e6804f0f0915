import type { Database } from '../store/database.ts';
import { getTask } from '../store/tables/tasks.ts';
import type { AcpRunner } from './acp/runner.ts';
import type { BuiltInAgent } from './built-in.ts';
import type { AgentRunner } from './runner.ts';

/** Hands each task's turns to the agent that was chosen for it. */
export function selectRunnerByTask(db: Database, builtIn: BuiltInAgent, acp: AcpRunner): AgentRunner {
  const select = (task: string): BuiltInAgent | AcpRunner => (getTask(db, task).agent ? acp : builtIn);
  return {
    check: (request, signal) => select(request.task).check(request, signal),
    run: (turn, signal) => select(turn.task).run(turn, signal),
    // An ACP agent is sent /compact as an ordinary message, and the built-in agent has no process to end.
    compact: (turn, signal) => builtIn.compact(turn, signal),
    release: (task) => acp.release(task),
  };
}
