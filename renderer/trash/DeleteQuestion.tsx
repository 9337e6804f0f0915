import type { ReactElement } from 'react';
import type { TrashEntry } from '../../electron/protocol/trash.ts';
import { call } from '../engine/connection.ts';
import { Capped } from '../kit/Capped.tsx';
import { Confirm } from '../kit/Dialog.tsx';
import { count } from '../kit/words.ts';
import { nameOf, taskOf } from './TrashRow.tsx';

interface Props {
  /**
   * The entries as the user saw them, so that confirming never deletes what reached the trash after the dialog opened.
   */
  entries: readonly TrashEntry[];
  onDeleted(): void;
  onClose(): void;
}

export function DeleteQuestion({ entries, onDeleted, onClose }: Props): ReactElement {
  const remove = (): Promise<void> =>
    call('trash/empty', { ids: entries.map(({ id }) => id), yes: true }).then(onDeleted);
  return (
    <Confirm
      title={`Delete ${count(entries.length, 'item')} for good?`}
      verb="Delete for good"
      onConfirm={remove}
      onClose={onClose}
    >
      <p>
        This cannot be undone. Your folders are not touched.
        {entries.some(({ kind }) => kind === 'rewind') && ' Other rewound turns that build on these go with them.'}
      </p>
      <Capped items={entries} step={20}>
        {(shown) => (
          <ul className="bullets trash-names">
            {shown.map((entry) => (
              <li key={entry.id}>
                {nameOf(entry)}{' '}
                <span className="small muted">
                  {entry.kind === 'task'
                    ? 'with its chat, changes, undo data and sandbox'
                    : `of the task “${taskOf(entry)}”`}
                </span>
              </li>
            ))}
          </ul>
        )}
      </Capped>
    </Confirm>
  );
}
