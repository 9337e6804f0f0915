import type { ReactElement } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import type { TrashEntry } from '../../electron/protocol/trash.ts';
import { call } from '../engine/connection.ts';
import { ConfirmDialog } from '../ui/Dialog.tsx';
import { ShowMoreList } from '../ui/ShowMoreList.tsx';
import { formatEntryName, formatEntryTask } from './TrashRow.tsx';

interface Props {
  /**
   * The entries as the user saw them, so that confirming never deletes what reached the trash after the dialog opened.
   */
  entries: readonly TrashEntry[];
  onDeleted(): void;
  onClose(): void;
}

export function DeleteForGoodDialog({ entries, onDeleted, onClose }: Props): ReactElement {
  const remove = (): Promise<void> =>
    call('trash/empty', { ids: entries.map(({ id }) => id), yes: true }).then(onDeleted);
  return (
    <ConfirmDialog
      title={`Delete ${plural(entries.length, 'item')} for good?`}
      verb="Delete for good"
      onConfirm={remove}
      onClose={onClose}
    >
      <p>
        This cannot be undone. Your folders are not touched.
        {entries.some(({ kind }) => kind === 'rewind') && ' Other rewound turns that build on these go with them.'}
      </p>
      <ShowMoreList items={entries} step={20}>
        {(shown) => (
          <ul className="bullets trash-names">
            {shown.map((entry) => (
              <li key={entry.id}>
                {formatEntryName(entry)}{' '}
                <span className="small muted">
                  {entry.kind === 'task'
                    ? 'with its chat, changes, undo data and sandbox'
                    : `of the task “${formatEntryTask(entry)}”`}
                </span>
              </li>
            ))}
          </ul>
        )}
      </ShowMoreList>
    </ConfirmDialog>
  );
}
