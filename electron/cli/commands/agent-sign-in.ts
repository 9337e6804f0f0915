import type { Command } from 'commander';
import { runTerminal } from './shell.ts';

export function addAgentSignInCommand(agents: Command): void {
  agents
    .command('sign-in <task>')
    .description("run the vendor's own sign-in in a task's sandbox, which then holds your token")
    .action((task: string) => runTerminal(task, { method: 'agent/signIn' }));
}
