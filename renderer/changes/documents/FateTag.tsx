import type { ReactElement } from 'react';
import { capitalised } from '../../kit/words.ts';

const TONES: Record<string, string> = { added: 'good', removed: 'bad', moved: 'accent' };

/** Says in words that something was added, removed or moved, since not everyone can tell the colours apart. */
export function FateTag({ fate }: { fate: string }): ReactElement | null {
  return TONES[fate] ? <span className={`tag ${TONES[fate]}`}>{capitalised(fate)}</span> : null;
}
