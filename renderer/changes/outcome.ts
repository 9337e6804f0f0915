import type { ApplyResult, HeldPath } from '../../electron/protocol/changes.ts';
import { plural } from '../../electron/protocol/format.ts';

/** The result of something that the user did, such as an apply, a discard or an undo. */
export interface Outcome {
  summary: string;
  held: HeldPath[];
  /** Says what happened to the held paths, such as "not restored". The default is "held back". */
  heldStatus?: string;
  /** The id of the trash entry whose restoration reverses the operation. */
  entry?: string;
  /** Whether this was an incomplete undo that can be tried again. */
  canRetryUndo?: boolean;
}

export function toUndoOutcome({ applied, held }: ApplyResult): Outcome {
  const took = `Took ${plural(applied.length, 'change')} back out of your folder.`;
  if (held.length === 0) return { summary: took, held };
  const summary = applied.length > 0 ? `Only partly undone. ${took}` : 'Nothing was undone.';
  return { summary, held, heldStatus: 'not undone', canRetryUndo: true };
}
