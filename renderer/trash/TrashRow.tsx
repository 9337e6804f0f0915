import { FileDiff, Folder, GitMerge, History, type LucideIcon, MessageSquare, Trash2 } from 'lucide-react';
import type { ReactElement } from 'react';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import type { TrashEntry, TrashKind } from '../../electron/protocol/trash.ts';
import { Button } from '../ui/Button.tsx';
import { formatDateTime, formatDay, formatTaskTitle } from '../ui/format.ts';

const KINDS: Record<TrashKind, { icon: LucideIcon; words: string }> = {
  rewind: { icon: History, words: 'Rewound' },
  discard: { icon: FileDiff, words: 'Discarded' },
  conflict: { icon: GitMerge, words: 'Conflict resolved' },
  folder: { icon: Folder, words: 'Folder removed' },
  task: { icon: MessageSquare, words: 'Task removed' },
};

/** The titles of tasks and rewinds quote the user, so they are shown as prose. Other titles hold file names. */
export function formatEntryName(entry: TrashEntry): string {
  return entry.kind === 'task' || entry.kind === 'rewind' ? formatTaskTitle(entry) : escapeLine(entry.title);
}

export function formatEntryTask({ taskTitle }: TrashEntry): string {
  return formatTaskTitle({ title: taskTitle });
}

interface Props {
  entry: TrashEntry;
  disabled: boolean;
  onRestore(): void;
  onDelete(): void;
}

export function TrashRow({ entry, disabled, onRestore, onDelete }: Props): ReactElement {
  const { icon: Icon, words } = KINDS[entry.kind];
  const name = formatEntryName(entry);
  return (
    <li className="trash-entry">
      <Icon className="muted" />
      <div className="grow">
        <p>{name}</p>
        {entry.kind !== 'task' && <p className="clip small muted">Task: {formatEntryTask(entry)}</p>}
        <p className="trash-times row wrap small muted">
          <span>
            {words} {formatDateTime(entry.createdAt)}
          </span>
          <span>Expires {formatDay(entry.expiresAt)}</span>
        </p>
      </div>
      <Button aria-label={`Restore ${name}`} singleClick disabled={disabled} onClick={onRestore}>
        {entry.kind === 'rewind' ? 'Restore…' : 'Restore'}
      </Button>
      <Button
        variant="quiet"
        icon={Trash2}
        label={`Delete for good: ${name}`}
        singleClick
        disabled={disabled}
        onClick={onDelete}
      />
    </li>
  );
}
