import type { ReactElement } from 'react';
import { capitalised } from '../../kit/words.ts';

const TONES: Record<string, string> = { added: 'good', removed: 'bad', moved: 'accent' };

/** In words, since a colour alone does not reach everyone. */
export function FateTag({ fate }: { fate: string }): ReactElement | null {
  return TONES[fate] ? <span className={`tag ${TONES[fate]}`}>{capitalised(fate)}</span> : null;
}
