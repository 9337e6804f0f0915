import { z } from 'zod';
import { LIMITS } from './limits.ts';
import { method, None } from './method.ts';
import { Id } from './task.ts';

const OfProcess = z.object({ process: Id });
const Size = z.object({ cols: z.int().min(1).max(2000), rows: z.int().min(1).max(2000) });

export const processMethods = {
  /**
   * The user's own command in the sandbox, or without `argv` a shell. The client picks the id. Returns once the
   * process runs, which may take a boot. It ends with the connection.
   */
  'process/open': method(
    z.object({
      process: Id,
      task: Id,
      argv: z.array(z.string().max(LIMITS.command)).min(1).optional(),
      terminal: Size.optional(),
    }),
    None,
  ),
  /** Base64; null closes the input. Returns when there is room for more. */
  'process/write': method(OfProcess.extend({ data: z.string().nullable() }), None),
  'process/acknowledge': method(OfProcess.extend({ bytes: z.int().min(0) }), None),
  'process/resize': method(OfProcess.extend(Size.shape), None),
  'process/close': method(OfProcess, None),
};
