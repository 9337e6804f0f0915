import './trash.css';
import { Trash2 } from 'lucide-react';
import { type ReactElement, useEffect, useRef, useState } from 'react';
import { failedWith } from '../../electron/protocol/failure.ts';
import type { TrashEntry, TrashRestoreResult } from '../../electron/protocol/trash.ts';
import { toast } from '../app/Toast.tsx';
import { showTask, useView } from '../app/view.ts';
import { call } from '../engine/connection.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { ConfirmDialog } from '../ui/Dialog.tsx';
import { EmptyState } from '../ui/EmptyState.tsx';
import { LossWarning } from '../ui/ImpactPreview.tsx';
import { ShowMoreList } from '../ui/ShowMoreList.tsx';
import { Spinner } from '../ui/Spinner.tsx';
import { DeleteForGoodDialog } from './DeleteForGoodDialog.tsx';
import { RestoredNote } from './RestoredNote.tsx';
import { TRASH_RETENTION } from './retention.ts';
import { formatEntryTask, TrashRow } from './TrashRow.tsx';

export function TrashPage(): ReactElement {
  const { data: entries, error } = useQuery('trash/list', {}, useEventCount('trash/updated'));
  const restoring = useMutation(toast);
  const [outcome, setOutcome] = useState<TrashRestoreResult | 'deleted' | null>(null);
  const [rewind, setRewind] = useState<TrashEntry | null>(null);
  const [deleting, setDeleting] = useState<TrashEntry[] | null>(null);
  const report = useRef<HTMLDivElement>(null);
  const [question, setQuestion] = useState<{ entry: TrashEntry; message: string } | null>(null);
  const isAsking = rewind !== null || question !== null || deleting !== null;

  // The report takes the focus, because the focused row is gone and may have been far down the list.
  useEffect(() => {
    if ((outcome || restoring.error) && !isAsking) report.current?.focus();
  }, [outcome, restoring.error, isAsking]);

  async function restore(entry: TrashEntry, yes = false): Promise<void> {
    setOutcome(null);
    const result = await call('trash/restore', { id: entry.id, yes }).catch((error: unknown) => {
      if (entry.kind !== 'folder' || !failedWith(error, 'changes_would_be_lost')) throw error;
      setQuestion({ entry, message: error.message });
    });
    if (!result) return;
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
            What you rewind, discard or remove is kept here {TRASH_RETENTION}. Restoring never changes your own folders,
            and whatever it replaces comes here.
          </p>
          {(outcome || restoring.error || error) && (
            <div ref={report} className="trash-report stack" tabIndex={-1}>
              <ErrorNote error={restoring.error ?? error} />
              {outcome === 'deleted' && <Callout tone="good">Deleted for good.</Callout>}
              {outcome && outcome !== 'deleted' && <RestoredNote result={outcome} />}
            </div>
          )}
          {entries?.length === 0 && (
            <div className="panel">
              <EmptyState icon={Trash2} title="The trash is empty">
                There is nothing to restore.
              </EmptyState>
            </div>
          )}
          {entries && entries.length > 0 && (
            <ShowMoreList items={entries} step={50}>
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
            </ShowMoreList>
          )}
        </div>
      </div>
      {question && (
        <ConfirmDialog
          title="Copy this folder to another machine?"
          verb="Restore"
          variant="primary"
          onConfirm={() => restore(question.entry, true)}
          onClose={() => setQuestion(null)}
        >
          <LossWarning message={question.message} />
        </ConfirmDialog>
      )}
      {rewind && (
        <ConfirmDialog
          title="Restore these turns?"
          verb="Restore"
          variant="primary"
          onConfirm={() => restore(rewind)}
          onClose={() => setRewind(null)}
        >
          <p>
            The task “{formatEntryTask(rewind)}” gets this part of its chat back, with the changes that were made in it.
            What the task has done in its place goes to the trash, and a turn that is under way is stopped first.
          </p>
          <Callout>Your real folder does not change.</Callout>
        </ConfirmDialog>
      )}
      {deleting && (
        <DeleteForGoodDialog
          entries={deleting}
          onDeleted={() => setOutcome('deleted')}
          onClose={() => setDeleting(null)}
        />
      )}
    </>
  );
}
