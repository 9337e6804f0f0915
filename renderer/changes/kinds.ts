import { type LucideIcon, SquareArrowRight, SquareDot, SquareMinus, SquarePlus } from 'lucide-react';
import type { Change, ChangeKind } from '../../electron/protocol/changes.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';

const CHANGE_KINDS: Record<ChangeKind, { words: string; tone: string; icon: LucideIcon }> = {
  added: { words: 'Added', tone: 'good', icon: SquarePlus },
  modified: { words: 'Modified', tone: 'accent', icon: SquareDot },
  renamed: { words: 'Renamed', tone: 'accent', icon: SquareArrowRight },
  deleted: { words: 'Deleted', tone: 'bad', icon: SquareMinus },
};

export type NamedChange = Pick<Change, 'name' | 'kind' | 'from' | 'movedFrom' | 'movedTo'>;

/** The ends of a move are not shown as an unrelated deletion and addition. */
export function getKindLabels({ kind, movedFrom, movedTo }: NamedChange): (typeof CHANGE_KINDS)[ChangeKind] {
  if (kind === 'deleted' && movedTo) return { ...CHANGE_KINDS.renamed, words: 'Moved away' };
  if (kind === 'added' && movedFrom) return { ...CHANGE_KINDS.renamed, words: 'Moved here' };
  return CHANGE_KINDS[kind];
}

/** Gives a change's kind for a list of names, such as "renamed, was a.txt". */
export function describeKind(change: NamedChange): string {
  const words = getKindLabels(change).words.toLowerCase();
  return change.from === undefined ? words : `${words}, was ${escapeLine(change.from)}`;
}
