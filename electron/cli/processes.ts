import type { Command } from 'commander';
import { runInSandbox } from '../client/process.ts';
import { engine } from './connection.ts';
import { addJobCommands } from './jobs.ts';
import { asJson } from './output.ts';
import { Passage } from './passage.ts';
import { addShellCommands } from './shell.ts';

/** Runs a command in a task's sandbox with this process's standard streams, and adopts its exit status. */
async function exec(task: string, argv: string[]): Promise<void> {
  const relay = new Passage();
  const status = await runInSandbox(await engine(), {
    task,
    argv,
    onScreen: (['stdout', 'stderr'] as const).filter((stream) => process[stream].isTTY && !asJson),
    input: process.stdin,
    onOutput: (stream, bytes) => new Promise<void>((resolve) => relay.write(stream, bytes, resolve)),
  }).finally(() => process.stdin.destroy());
  relay.finish(status);
}

export function addProcessCommands(program: Command): void {
  program
    .command('exec <task> <program...>')
    .usage('<task> -- <program> [args...]')
    .description("run your own command in a task's sandbox")
    .action(exec);

  addShellCommands(program);
  addJobCommands(program);
}
