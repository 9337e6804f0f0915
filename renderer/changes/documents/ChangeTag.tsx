import type { ReactElement } from 'react';
import { capitalise } from '../../ui/format.ts';

const TONES: Record<string, string> = { added: 'good', removed: 'bad', moved: 'accent' };

/** Says in words that something was added, removed or moved, since not everyone can tell the colours apart. */
export function ChangeTag({ fate }: { fate: string }): ReactElement | null {
  return TONES[fate] ? <span className={`tag ${TONES[fate]}`}>{capitalise(fate)}</span> : null;
}
