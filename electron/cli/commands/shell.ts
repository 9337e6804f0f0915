// biome-ignore-all lint/suspicious/noControlCharactersInRegex: terminal output contains escape sequences

import { spawnSync } from 'node:child_process';
import type { Command } from 'commander';
import { CONNECTION_LOST } from '../../client/process.ts';
import { Failure } from '../../protocol/failure.ts';
import { RESET_TERMINAL_MODES, type Terminal, type TerminalOutput } from '../../protocol/jobs-and-terminals.ts';
import { MAX_TERMINAL_SIZE } from '../../protocol/processes.ts';
import { parseWholeNumber } from '../arguments.ts';
import { call, getSession, readTask } from '../connection.ts';
import { print, printNote, printTable, wantsJson } from '../output.ts';
import { DetachKeyFilter } from '../terminal/detach-keys.ts';
import { OutputRelay } from '../terminal/output-relay.ts';
import { showProgressOnTerminal } from '../terminal/progress.ts';

const VIEW_ID = 'cli';
/**
 * Hyperlinks are removed, since the user's terminal would open one without asking, and might not show where it leads.
 */
const HYPERLINK_SEQUENCES = /\x1b\]8;;[^\x1b]*\x1b\\/g;
const SCREEN_SWITCHES = /\x1b(\[\?(47|1047|1049)[hl]|c)/g;

type ShellEnd = { status: number | null; reason: string | null } | 'detached';

/**
 * Handles the rejection of a call that fails only when the process or the connection is gone, which is reported
 * elsewhere.
 */
function ignore(): void {}

function getTerminalSize(): { cols: number; rows: number } {
  const { columns, rows } = process.stdout;
  return {
    cols: Math.max(2, Math.min(columns || 80, MAX_TERMINAL_SIZE.cols)),
    rows: Math.min(rows || 24, MAX_TERMINAL_SIZE.rows),
  };
}

/** Tracks the state of the user's terminal while it shows a sandbox terminal, so that it can be restored. */
class UserTerminal {
  #isOnAlternateScreen = false;

  /**
   * The engine answers programs' cursor queries from its own screen, so a redraw has to start at the top, as that
   * screen does.
   */
  draw({ kind, text }: TerminalOutput): string {
    const cleared = kind === 'more' ? '' : `${this.restore()}${'\r\n'.repeat(getTerminalSize().rows)}\x1b[H`;
    const last = text.match(SCREEN_SWITCHES)?.at(-1);
    if (last) this.#isOnAlternateScreen = last.endsWith('h');
    return cleared + text;
  }

  restore(): string {
    const leave = this.#isOnAlternateScreen ? '\x1b[?1049l' : '';
    this.#isOnAlternateScreen = false;
    return leave + RESET_TERMINAL_MODES;
  }
}

function enterRawMode(): void {
  process.stdin.setRawMode(true);
  // Node's raw mode still turns a line feed into two characters, which would misplace a full-screen program's cursor.
  spawnSync('stty', ['-opost'], { stdio: ['inherit', 'ignore', 'ignore'] });
}

/** Shows one of a task's terminals until it ends: the one with the number `attach`, or else a new one. */
export async function runTerminal(
  task: string,
  { attach, method = 'terminal/open' }: { attach?: number; method?: 'terminal/open' | 'agent/signIn' },
): Promise<void> {
  const { peer, closed } = await getSession();
  const { stdin, stdout } = process;
  const display = stdout.isTTY && !wantsJson ? new UserTerminal() : null;
  const relay = new OutputRelay();
  const ownsTerminal = attach === undefined;
  const endProgress = await showProgressOnTerminal(task);
  const terminal = attach ?? (await peer.call(method, { task, ...getTerminalSize() })).number;

  let end: (ending: ShellEnd) => void = ignore;
  const ended = new Promise<ShellEnd>((resolve) => {
    end = resolve;
  });
  const stopDrawing = peer.on('terminal/output', (output) => {
    endProgress();
    const text = (display?.draw(output) ?? output.text).replace(HYPERLINK_SEQUENCES, '');
    relay.write('stdout', Buffer.from(text), () => peer.call('terminal/acknowledge', { view: VIEW_ID }).catch(ignore));
  });
  peer.on('terminal/end', end);
  void closed.then(() => end({ status: null, reason: CONNECTION_LOST }));
  if (stdin.isTTY) enterRawMode();
  await peer
    .call('terminal/attach', {
      task,
      terminal,
      view: VIEW_ID,
      lossless: !display,
      hangsUp: ownsTerminal,
      ...getTerminalSize(),
    })
    .catch((error) => {
      endProgress();
      if (stdin.isTTY) stdin.setRawMode(false);
      throw error;
    });

  if (display) process.once('SIGTERM', () => end({ status: 143, reason: null }));
  stdout.on('resize', () => void peer.call('terminal/resize', { view: VIEW_ID, ...getTerminalSize() }).catch(ignore));
  const write = (keys: Buffer): Promise<unknown> =>
    peer.call('terminal/write', { view: VIEW_ID, data: keys.toString('base64') });
  const detachFilter = new DetachKeyFilter();
  const forwardKeys = (typed: Buffer): void => {
    const { keys, detaches } = detachFilter.push(typed);
    // The write is not awaited, so that detaching works while the sandbox starts or takes no input.
    write(keys).catch(ignore);
    if (detaches) end('detached');
  };
  const forwardStream = async (): Promise<void> => {
    for await (const chunk of stdin) await write(chunk);
    // Ctrl-D is the only way to signal the end of input to a terminal.
    await write(Buffer.from('\x04'));
  };
  if (stdin.isTTY)
    stdin
      .on('data', forwardKeys)
      .on('error', ignore)
      .once('close', () => end({ status: 129, reason: null }));
  else forwardStream().catch(ignore);

  const ending = await ended;
  stopDrawing();
  if (display) stdout.write(display.restore());
  if (stdin.isTTY) stdin.setRawMode(false);
  stdin.destroy();
  if (ending === 'detached') {
    await peer.call('terminal/detach', { view: VIEW_ID });
    printNote(`\nThe shell goes on. Return to it with "guesthouse shell ${task} --attach ${terminal}".`);
    return relay.finish(0);
  }
  if (ownsTerminal) await peer.call('terminal/close', { task, terminal }).catch(ignore);
  if (ending.status === null) throw new Failure('sandbox_lost', ending.reason ?? 'The sandbox stopped.');
  relay.finish(ending.status);
}

function describeTerminal({ state, program, status, reason }: Terminal): string {
  if (state === 'ended') return reason ?? `status ${status}`;
  return program ?? '';
}

export function addShellCommands(program: Command): void {
  program
    .command('shell <task>')
    .description('open a terminal in a task\'s sandbox; Enter, then "~.", leaves it running')
    .option('--attach <number>', 'join one of its terminals instead', parseWholeNumber)
    .action(runTerminal);

  const terminals = program.command('terminals').description("list or close a task's terminals");
  terminals
    .command('list <task>', { isDefault: true })
    .description('list them')
    .action(async (task: string) => {
      const list = (await readTask(task)).terminals;
      printTable(list, 'No terminal is open.', (terminal) => [
        String(terminal.number),
        terminal.state,
        describeTerminal(terminal),
      ]);
    });
  terminals
    .command('close')
    .argument('<task>')
    .argument('<number>', 'the terminal', parseWholeNumber)
    .description('end a shell with all that it started')
    .action(async (task: string, terminal: number) => {
      await call('terminal/close', { task, terminal });
      print({ terminal }, `Closed terminal ${terminal}.`);
    });
}
