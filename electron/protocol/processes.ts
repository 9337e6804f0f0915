import * as z from 'zod';
import { accepts, type Empty, Flag, OfTask } from './define-method.ts';
import type { Job, Terminal } from './jobs-and-terminals.ts';
import { LIMITS } from './limits.ts';
import { Id } from './task.ts';

export const MAX_TERMINAL_SIZE = { cols: 1000, rows: 500 } as const;

const OfProcess = z.object({ process: Id });
const OfTerminal = OfTask.extend({ terminal: z.int().min(1) });
const OfView = z.object({ view: Id });
const OfJob = OfTask.extend({ job: z.int().min(1) });
export const TerminalSize = z.object({
  cols: z.int().min(2).max(MAX_TERMINAL_SIZE.cols),
  rows: z.int().min(1).max(MAX_TERMINAL_SIZE.rows),
});

export const processMethods = {
  /**
   * Starts the user's own command in the sandbox, under an id that the client picks. Returns once the process runs,
   * which may take a boot. The process ends with the connection.
   */
  'process/open': accepts(
    OfProcess.extend({
      task: Id,
      argv: z.array(z.string().max(LIMITS.command)).min(1),
      /** These streams go to a real terminal, so the engine filters them as it does a terminal's output. */
      onScreen: z.array(z.enum(['stdout', 'stderr'])).optional(),
    }),
  ).returns<Empty>(),
  /** `data` is base64, and null closes the input. Returns when the process can take more. */
  'process/write': accepts(OfProcess.extend({ data: z.string().nullable() })).returns<Empty>(),
  'process/acknowledge': accepts(OfProcess.extend({ bytes: z.int().min(0) })).returns<Empty>(),

  /**
   * Opens a shell, which belongs to the task and outlives the connection. Returns while the shell is still starting.
   */
  'terminal/open': accepts(OfTask.extend(TerminalSize.shape)).returns<Terminal>(),
  /** Starts a new shell below the output of one that has ended. */
  'terminal/restart': accepts(OfTerminal).returns<Empty>(),
  /** Ends the shell and every process that it started, and drops its output. */
  'terminal/close': accepts(OfTerminal).returns<Empty>(),
  /**
   * Sends the screen and its scrollback, and then all further output, to a view whose id the client picks. A slow view
   * skips output and is sent the screen again, unless it is `lossless`, in which case the terminal waits for it. With
   * `hangsUp`, the terminal is closed if the connection ends before the view is detached.
   */
  'terminal/attach': accepts(
    OfTerminal.extend({ view: Id, lossless: Flag, hangsUp: Flag, ...TerminalSize.shape }),
  ).returns<Empty>(),
  'terminal/detach': accepts(OfView).returns<Empty>(),
  /** Sends the screen and its scrollback again. */
  'terminal/replay': accepts(OfView).returns<Empty>(),
  /** `data` is base64. Returns when the terminal can take more. */
  'terminal/write': accepts(OfView.extend({ data: z.base64() })).returns<Empty>(),
  /** Acknowledges the oldest `terminal/output` that is not yet acknowledged. */
  'terminal/acknowledge': accepts(OfView).returns<Empty>(),
  /** A terminal has the size of the view that was last resized or typed in. */
  'terminal/resize': accepts(OfView.extend(TerminalSize.shape)).returns<Empty>(),

  /**
   * Returns the output after `from`, which is the `next` of an earlier answer. With `wait`, it waits for new output or
   * the job's end.
   */
  'job/read': accepts(OfJob.extend({ from: z.int().min(0).optional(), wait: Flag })).returns<{
    job: Job;
    output: string;
    missed: number;
    next: number;
  }>(),
  /** Returns once the job and every process that it started have ended. */
  'job/stop': accepts(OfJob).returns<Job>(),
};
