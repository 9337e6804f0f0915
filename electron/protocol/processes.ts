import * as z from 'zod';
import { defineMethod, Empty, OfTask } from './define-method.ts';
import { Job, Terminal } from './jobs-and-terminals.ts';
import { LIMITS } from './limits.ts';
import { Id } from './task.ts';

export const MAX_TERMINAL_SIZE = { cols: 1000, rows: 500 } as const;

const OfProcess = z.object({ process: Id });
const OfTerminal = OfTask.extend({ terminal: z.int().min(1) });
const OfView = z.object({ view: Id });
const OfJob = OfTask.extend({ job: z.int().min(1) });
const Size = z.object({
  cols: z.int().min(2).max(MAX_TERMINAL_SIZE.cols),
  rows: z.int().min(1).max(MAX_TERMINAL_SIZE.rows),
});

export const processMethods = {
  /**
   * Starts the user's own command in the sandbox, under an id that the client picks. Returns once the process runs,
   * which may take a boot. The process ends with the connection.
   */
  'process/open': defineMethod(
    OfProcess.extend({
      task: Id,
      argv: z.array(z.string().max(LIMITS.command)).min(1),
      /** These streams go to a real terminal, so the engine filters them as it does a terminal's output. */
      onScreen: z.array(z.enum(['stdout', 'stderr'])).optional(),
    }),
    Empty,
  ),
  /** `data` is base64, and null closes the input. Returns when the process can take more. */
  'process/write': defineMethod(OfProcess.extend({ data: z.string().nullable() }), Empty),
  'process/acknowledge': defineMethod(OfProcess.extend({ bytes: z.int().min(0) }), Empty),

  /**
   * Opens a shell, which belongs to the task and outlives the connection. Returns while the shell is still starting.
   */
  'terminal/open': defineMethod(OfTask.extend(Size.shape), Terminal),
  /** Starts a new shell below the output of one that has ended. */
  'terminal/restart': defineMethod(OfTerminal, Empty),
  /** Ends the shell and every process that it started, and drops its output. */
  'terminal/close': defineMethod(OfTerminal, Empty),
  /**
   * Sends the screen and its scrollback, and then all further output, to a view whose id the client picks. A slow view
   * skips output and is sent the screen again, unless it is `lossless`, in which case the terminal waits for it. With
   * `hangsUp`, the terminal is closed if the connection ends before the view is detached.
   */
  'terminal/attach': defineMethod(
    OfTerminal.extend({ view: Id, lossless: z.boolean().optional(), hangsUp: z.boolean().optional(), ...Size.shape }),
    Empty,
  ),
  'terminal/detach': defineMethod(OfView, Empty),
  /** Sends the screen and its scrollback again. */
  'terminal/replay': defineMethod(OfView, Empty),
  /** `data` is base64. Returns when the terminal can take more. */
  'terminal/write': defineMethod(OfView.extend({ data: z.base64() }), Empty),
  /** Acknowledges the oldest `terminal/output` that is not yet acknowledged. */
  'terminal/acknowledge': defineMethod(OfView, Empty),
  /** A terminal has the size of the view that was last resized or typed in. */
  'terminal/resize': defineMethod(OfView.extend(Size.shape), Empty),

  /**
   * Returns the output after `from`, which is the `next` of an earlier answer. With `wait`, it waits for new output or
   * the job's end.
   */
  'job/read': defineMethod(
    OfJob.extend({ from: z.int().min(0).optional(), wait: z.boolean().optional() }),
    z.object({ job: Job, output: z.string(), missed: z.number(), next: z.number() }),
  ),
  /** Returns once the job and every process that it started have ended. */
  'job/stop': defineMethod(OfJob, Job),
};
