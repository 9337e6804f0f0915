import type { Command } from 'commander';
import type { Notification } from '../protocol/events.ts';
import { Failure } from '../protocol/failure.ts';
import { addJobCommands } from './jobs.ts';
import { CONNECTION_LOST, ignore, Passage } from './passage.ts';
import { asJson, engine } from './shared.ts';
import { addShellCommands } from './shell.ts';

const ID = 'cli';

/** Runs a command in a task's sandbox with this process's standard streams, and adopts its exit status. */
async function exec(task: string, argv: string[]): Promise<void> {
  const { peer, closed } = await engine();
  const passage = new Passage();

  peer.on('process/output', ({ stream, data }) => {
    const bytes = Buffer.from(data, 'base64');
    passage.write(stream, bytes, () =>
      peer.call('process/acknowledge', { process: ID, bytes: bytes.length }).catch(ignore),
    );
  });
  const exit = new Promise<Notification<'process/exit'>>((resolve) => {
    peer.on('process/exit', resolve);
    void closed.then(() => resolve({ process: ID, status: null, error: CONNECTION_LOST }));
  });
  const onScreen = (['stdout', 'stderr'] as const).filter((stream) => process[stream].isTTY && !asJson);
  await peer.call('process/open', { process: ID, task, argv, onScreen });

  const forward = async (): Promise<void> => {
    for await (const chunk of process.stdin)
      await peer.call('process/write', { process: ID, data: chunk.toString('base64') });
    await peer.call('process/write', { process: ID, data: null });
  };
  forward().catch(ignore);

  const { status, error } = await exit;
  process.stdin.destroy();
  if (status === null) throw new Failure('sandbox_lost', error ?? 'The sandbox stopped.');
  passage.finish(status);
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
