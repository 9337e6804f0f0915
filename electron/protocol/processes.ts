import * as z from 'zod';
import { LIMITS } from './limits.ts';
import { method, None, OfTask } from './method.ts';
import { Job, Terminal } from './running.ts';
import { Id } from './task.ts';

export const LARGEST_SCREEN = { cols: 1000, rows: 500 } as const;

const OfProcess = z.object({ process: Id });
const OfTerminal = OfTask.extend({ terminal: z.int().min(1) });
const OfView = z.object({ view: Id });
const OfJob = OfTask.extend({ job: z.int().min(1) });
const Size = z.object({
  cols: z.int().min(2).max(LARGEST_SCREEN.cols),
  rows: z.int().min(1).max(LARGEST_SCREEN.rows),
});

export const processMethods = {
  /**
   * The user's own command in the sandbox. The client picks the id. Returns once the process runs, which may take a
   * boot. It ends with the connection.
   */
  'process/open': method(
    OfProcess.extend({
      task: Id,
      argv: z.array(z.string().max(LIMITS.command)).min(1),
      /** The streams that go to a real terminal, and so are filtered as a terminal's output is. */
      onScreen: z.array(z.enum(['stdout', 'stderr'])).optional(),
    }),
    None,
  ),
  /** Base64; null closes the input. Returns when there is room for more. */
  'process/write': method(OfProcess.extend({ data: z.string().nullable() }), None),
  'process/acknowledge': method(OfProcess.extend({ bytes: z.int().min(0) }), None),

  /** A new shell, which belongs to the task and outlives the connection. Returns while it is still starting. */
  'terminal/open': method(OfTask.extend(Size.shape), Terminal),
  /** A new shell below the output of one that has ended. */
  'terminal/restart': method(OfTerminal, None),
  /** Ends the shell with all that it started, and forgets its output. */
  'terminal/close': method(OfTerminal, None),
  /**
   * Sends the screen and its scrollback, then what follows. The client picks the view's id. A view that is slow misses
   * output and is sent the screen anew, unless it is `lossless`: then the terminal waits for it. With `hangsUp`, the
   * terminal is closed if the connection ends before the view is detached.
   */
  'terminal/attach': method(
    OfTerminal.extend({ view: Id, lossless: z.boolean().optional(), hangsUp: z.boolean().optional(), ...Size.shape }),
    None,
  ),
  'terminal/detach': method(OfView, None),
  /** Sends the screen and its scrollback again. */
  'terminal/replay': method(OfView, None),
  /** Base64. Returns when there is room for more. */
  'terminal/write': method(OfView.extend({ data: z.base64() }), None),
  /** For the oldest `terminal/output` that has had none. */
  'terminal/acknowledge': method(OfView, None),
  /** A terminal has the size of the view that was last resized or typed in. */
  'terminal/resize': method(OfView.extend(Size.shape), None),

  /** Output from `from` on, which is the `next` of an earlier answer. With `wait`, returns once there is news. */
  'job/read': method(
    OfJob.extend({ from: z.int().min(0).optional(), wait: z.boolean().optional() }),
    z.object({ job: Job, output: z.string(), missed: z.number(), next: z.number() }),
  ),
  /** Returns once it has ended with all that it started. */
  'job/stop': method(OfJob, Job),
};
