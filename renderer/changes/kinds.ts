import { type LucideIcon, SquareArrowRight, SquareDot, SquareMinus, SquarePlus } from 'lucide-react';
import type { ChangeKind } from '../../electron/protocol/changes.ts';

export const CHANGE_KINDS: Record<ChangeKind, { words: string; tone: string; icon: LucideIcon }> = {
  added: { words: 'Added', tone: 'good', icon: SquarePlus },
  modified: { words: 'Modified', tone: 'accent', icon: SquareDot },
  renamed: { words: 'Renamed', tone: 'accent', icon: SquareArrowRight },
  deleted: { words: 'Deleted', tone: 'bad', icon: SquareMinus },
};
