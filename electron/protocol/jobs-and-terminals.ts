const MB = 1024 * 1024;

/** These limits hold for each task. */
export const PROCESS_LIMITS = {
  terminals: 12,
  scrollbackLines: 10_000,
  jobs: 32,
  endedJobs: 20,
  /** The host keeps this many characters from the end of a job's output. */
  jobOutput: 200_000,
  /** This many bytes of one command's long output stay in the sandbox. `read_file` can open a file of this size. */
  keptOutput: 16 * MB,
  keptOutputs: 20,
} as const;

export interface Terminal {
  number: number;
  state: 'starting' | 'running' | 'ended';
  /** This is the newest program that runs in the terminal besides the shell, as the sandbox names it. */
  program: string | null;
  /** An ended terminal has either the shell's exit status or a `reason` why there is none. */
  status: number | null;
  reason: string | null;
}

export interface Job {
  number: number;
  /** This is only the start of the command. `job/read` returns all of it. */
  command: string;
  /**
   * `job` means that the agent asked for a job. `agent` and `user` mean that their command ended and left processes
   * running.
   */
  origin: 'job' | 'agent' | 'user';
  /** A job is `lost` when its sandbox stopped while it ran. */
  state: 'running' | 'exited' | 'stopped' | 'lost';
  /** The status is null for processes that a command left running, since nobody waits for them. */
  status: number | null;
  /** This says why the job was stopped or lost. */
  reason: string | null;
  /** These are some of the job's processes, as the sandbox names them. */
  programs: string[];
  startedAt: number;
}

/** Describes a job's state in one sentence, for both people and the model. */
export function describeJobState({ number, state, status, reason }: Job): string {
  if (state === 'running') return `Job ${number} is running.`;
  if (state === 'exited') return `Job ${number} ended${status === null ? '' : ` with status ${status}`}.`;
  return `Job ${number} was ${state === 'lost' ? 'cut off' : 'stopped'}. ${reason}`;
}

/** These escape sequences reset every terminal mode that a program can leave behind, except the alternate screen. */
export const RESET_TERMINAL_MODES = [
  '\x1b[?2026l\x1b7\x1b[r\x1b[?6l\x1b8\x1b[0m\x1b[4l\x1b(B\x0f\x1b>\x1b[0 q\x1b[?7h\x1b[?25h',
  ...[1, 9, 45, 1000, 1002, 1003, 1004, 1006, 2004].map((mode) => `\x1b[?${mode}l`),
].join('');

/**
 * The text holds only whole characters and whole escape sequences, and no query that the viewer's terminal would
 * answer.
 */
export interface TerminalOutput {
  view: string;
  /**
   * `more` continues the earlier output. `history` and `screen` start from a cleared screen, with and without the
   * scrollback.
   */
  kind: 'more' | 'history' | 'screen';
  text: string;
}

export interface TerminalNotifications {
  /** The client answers each of these with a `terminal/acknowledge` once it has drawn it. */
  'terminal/output': TerminalOutput;
  /** This follows the last output of a shell. */
  'terminal/end': { view: string; status: number | null; reason: string | null };
}
