import type { ApplyResult, Held } from '../../electron/protocol/changes.ts';
import { count } from '../kit/words.ts';

/** What came of an act of the user's. */
export interface Outcome {
  summary: string;
  held: Held[];
  /** What became of the held paths. */
  fate?: string;
  /** The entry of the trash that takes the act back. */
  entry?: string;
  /** It was an undo that has more to do. */
  undoAgain?: boolean;
}

export function undoOutcome({ applied, held }: ApplyResult): Outcome {
  const took = `Took ${count(applied.length, 'change')} back out of your folder.`;
  if (held.length === 0) return { summary: took, held };
  const summary = applied.length > 0 ? `Only partly undone. ${took}` : 'Nothing was undone.';
  return { summary, held, fate: 'not put back', undoAgain: true };
}
