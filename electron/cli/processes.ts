import { spawnSync } from 'node:child_process';
import type { Command } from 'commander';
import type { Notification } from '../protocol/events.ts';
import { Failure } from '../protocol/failure.ts';
import { asJson, engine, print } from './shared.ts';

const ID = 'cli';
/** With --json the output is one value, so it has to fit in memory. */
const MOST_KEPT = 64 * 1024 * 1024;

/** Runs a process in a task's sandbox on this one's streams, and takes on its exit status. */
async function attach(task: string, argv: string[] | undefined): Promise<void> {
  const { peer, closed } = await engine();
  const { stdin, stdout } = process;
  const ignore = (): void => {};
  const size = (): { cols: number; rows: number } => ({ cols: stdout.columns || 80, rows: stdout.rows || 24 });
  const kept = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  let keptBytes = 0;

  peer.on('process/output', ({ stream, data }) => {
    const bytes = Buffer.from(data, 'base64');
    const acknowledge = (): void =>
      void peer.call('process/acknowledge', { process: ID, bytes: bytes.length }).catch(ignore);
    if (!asJson) return void process[stream].write(bytes, acknowledge);
    keptBytes += bytes.length;
    if (keptBytes <= MOST_KEPT) kept[stream].push(bytes);
    acknowledge();
  });
  const exit = new Promise<Notification<'process/exit'>>((resolve) => {
    peer.on('process/exit', resolve);
    void closed.then(() =>
      resolve({ process: ID, status: null, error: 'The connection to the Guesthouse engine was lost.' }),
    );
  });
  await peer.call('process/open', { process: ID, task, argv, terminal: argv ? undefined : size() });

  if (!argv && stdin.isTTY) {
    stdin.setRawMode(true);
    // Node's raw mode still turns a line feed into two characters, which would misplace a full-screen program's cursor.
    spawnSync('stty', ['-opost'], { stdio: ['inherit', 'ignore', 'ignore'] });
  }
  if (!argv) stdout.on('resize', () => void peer.call('process/resize', { process: ID, ...size() }).catch(ignore));
  const forward = async (): Promise<void> => {
    for await (const chunk of stdin) await peer.call('process/write', { process: ID, data: chunk.toString('base64') });
    // A terminal has no end of input but Ctrl-D.
    await peer.call('process/write', { process: ID, data: argv ? null : btoa('\x04') });
  };
  forward().catch(ignore);

  const { status, error } = await exit;
  if (!argv && stdin.isTTY) stdin.setRawMode(false);
  stdin.destroy();
  if (status === null) throw new Failure('sandbox_lost', error ?? 'The sandbox stopped.');
  const text = (stream: keyof typeof kept): string => Buffer.concat(kept[stream]).toString();
  print({ status, stdout: text('stdout'), stderr: text('stderr'), truncated: keptBytes > MOST_KEPT }, '');
  process.exitCode = status;
}

export function addProcessCommands(program: Command): void {
  program
    .command('exec <task> <program...>')
    .usage('<task> -- <program> [args...]')
    .description("run your own command in a task's sandbox")
    .action(attach);

  program
    .command('shell <task>')
    .description("open a terminal in a task's sandbox")
    .action((task: string) => attach(task, undefined));
}
