import * as z from 'zod';

const MB = 1024 * 1024;

/** Of one task. */
export const RUNNING_LIMITS = {
  terminals: 12,
  scrollbackLines: 10_000,
  jobs: 32,
  endedJobs: 20,
  /** Characters at the end of a job's output that the host keeps. */
  jobOutput: 200_000,
  /** Bytes of one command's long output that stay in the sandbox. `read_file` opens a file of this size. */
  keptOutput: 16 * MB,
  keptOutputs: 20,
} as const;

export const Terminal = z.object({
  number: z.int(),
  state: z.enum(['starting', 'running', 'ended']),
  /** The newest program that runs in it besides the shell, as the sandbox names it. */
  program: z.string().nullable(),
  /** Once it has ended: either the shell's exit status, or why there is none. */
  status: z.number().nullable(),
  reason: z.string().nullable(),
});
export type Terminal = z.infer<typeof Terminal>;

export const Job = z.object({
  number: z.int(),
  /** Its start only. `job/read` gives the whole. */
  command: z.string(),
  /** `job`: the agent asked for one. `agent` and `user`: a command of theirs ended and left it running. */
  origin: z.enum(['job', 'agent', 'user']),
  /** `lost`: its sandbox went away under it. */
  state: z.enum(['running', 'exited', 'stopped', 'lost']),
  /** Null for what a command left running, whose status nobody waits for. */
  status: z.number().nullable(),
  /** Why it was stopped or lost. */
  reason: z.string().nullable(),
  /** Some of its processes, as the sandbox names them. */
  programs: z.array(z.string()),
  startedAt: z.number(),
});
export type Job = z.infer<typeof Job>;

/** How a job stands, in the same sentence for people and for the model. */
export function standingOf({ number, state, status, reason }: Job): string {
  if (state === 'running') return `Job ${number} is running.`;
  if (state === 'exited') return `Job ${number} ended${status === null ? '' : ` with status ${status}`}.`;
  return `Job ${number} was ${state === 'lost' ? 'cut off' : 'stopped'}. ${reason}`;
}

/** Whether stopping a task's sandbox would end more than an idle shell. */
export function hasWorkRunning({ jobs, terminals }: { jobs: Job[]; terminals: Terminal[] }): boolean {
  return jobs.some(({ state }) => state === 'running') || terminals.some(({ program }) => program !== null);
}

/** Takes back each mode that a program can set and leave behind, but for the alternate screen. */
export const PLAIN_MODES = [
  '\x1b[?2026l\x1b7\x1b[r\x1b[?6l\x1b8\x1b[0m\x1b[4l\x1b(B\x0f\x1b>\x1b[0 q\x1b[?7h\x1b[?25h',
  ...[1, 9, 45, 1000, 1002, 1003, 1004, 1006, 2004].map((mode) => `\x1b[?${mode}l`),
].join('');

/** What a viewer is sent. It is whole characters and whole escape sequences, and asks the viewer nothing. */
export const TerminalOutput = z.object({
  view: z.string(),
  /** `more` follows what came before. The others start from a cleared screen: with the scrollback, or without. */
  kind: z.enum(['more', 'history', 'screen']),
  text: z.string(),
});
export type TerminalOutput = z.infer<typeof TerminalOutput>;

export const terminalNotifications = {
  /** Each wants a `terminal/acknowledge` once it is drawn. */
  'terminal/output': TerminalOutput,
  /** After the last output of a shell. */
  'terminal/end': z.object({ view: z.string(), status: z.number().nullable(), reason: z.string().nullable() }),
};
