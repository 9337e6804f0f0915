import './trash.css';
import { Trash2 } from 'lucide-react';
import { type ReactElement, useEffect, useRef, useState } from 'react';
import type { Restored, TrashEntry } from '../../electron/protocol/trash.ts';
import { toast } from '../app/Toast.tsx';
import { showTask, useView } from '../app/view.ts';
import { call } from '../engine/connection.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { useNews } from '../engine/useNews.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../kit/Button.tsx';
import { Callout, Trouble } from '../kit/Callout.tsx';
import { Capped } from '../kit/Capped.tsx';
import { Confirm } from '../kit/Dialog.tsx';
import { Empty } from '../kit/Empty.tsx';
import { Spinner } from '../kit/Spinner.tsx';
import { DeleteQuestion } from './DeleteQuestion.tsx';
import { RestoredNote } from './RestoredNote.tsx';
import { TrashRow, taskOf } from './TrashRow.tsx';
import { KEPT } from './words.ts';

export function TrashPage(): ReactElement {
  const { data: entries, error } = useQuery('trash/list', {}, useNews('trash/updated'));
  const restoring = useAttempt(toast);
  const [outcome, setOutcome] = useState<Restored | 'deleted' | null>(null);
  const [rewind, setRewind] = useState<TrashEntry | null>(null);
  const [deleting, setDeleting] = useState<TrashEntry[] | null>(null);
  const report = useRef<HTMLDivElement>(null);
  const isAsking = rewind !== null || deleting !== null;

  // The report takes the focus, because the focused row is gone and may have been far down the list.
  useEffect(() => {
    if ((outcome || restoring.error) && !isAsking) report.current?.focus();
  }, [outcome, restoring.error, isAsking]);

  async function restore({ id }: TrashEntry): Promise<void> {
    setOutcome(null);
    const result = await call('trash/restore', { id });
    if (result.kind !== 'task') setOutcome(result);
    else if (useView.getState().page === 'trash') showTask(result.task);
  }

  return (
    <>
      <header className="bar">
        <h1 className="grow clip">Trash</h1>
        {restoring.busy && <Spinner />}
        <Button disabled={!entries?.length || restoring.busy} onClick={() => setDeleting(entries)}>
          Empty the trash…
        </Button>
      </header>
      <div className="page">
        <div className="stack loose">
          <p className="muted">
            What you rewind, discard or remove is kept here {KEPT}. Restoring never changes your own folders, and
            whatever it replaces comes here.
          </p>
          {(outcome || restoring.error || error) && (
            <div ref={report} className="trash-report stack" tabIndex={-1}>
              <Trouble error={restoring.error ?? error} />
              {outcome === 'deleted' && <Callout tone="good">Deleted for good.</Callout>}
              {outcome && outcome !== 'deleted' && <RestoredNote result={outcome} />}
            </div>
          )}
          {entries?.length === 0 && (
            <div className="panel">
              <Empty icon={Trash2} title="The trash is empty">
                There is nothing to restore.
              </Empty>
            </div>
          )}
          {entries && entries.length > 0 && (
            <Capped items={entries} step={50}>
              {(shown) => (
                <ul className="plain-list panel" aria-label="Trash">
                  {shown.map((entry) => (
                    <TrashRow
                      key={entry.id}
                      entry={entry}
                      disabled={restoring.busy}
                      onRestore={() =>
                        entry.kind === 'rewind' ? setRewind(entry) : restoring.run(() => restore(entry))
                      }
                      onDelete={() => setDeleting([entry])}
                    />
                  ))}
                </ul>
              )}
            </Capped>
          )}
        </div>
      </div>
      {rewind && (
        <Confirm
          title="Restore these turns?"
          verb="Restore"
          variant="primary"
          onConfirm={() => restore(rewind)}
          onClose={() => setRewind(null)}
        >
          <p>
            The task “{taskOf(rewind)}” gets this part of its chat back, with the changes that were made in it. What the
            task has done in its place goes to the trash, and a turn that is under way is stopped first.
          </p>
          <Callout>Your real folder does not change.</Callout>
        </Confirm>
      )}
      {deleting && (
        <DeleteQuestion entries={deleting} onDeleted={() => setOutcome('deleted')} onClose={() => setDeleting(null)} />
      )}
    </>
  );
}
